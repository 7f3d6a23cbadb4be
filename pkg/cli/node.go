package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster/nodes"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func nodeCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: i18n.T("Add, list, start, stop and delete the cluster's nodes")}
	cmd.AddCommand(newNodeAddCmd(a), newNodeListCmd(a), newNodeStartCmd(a), newNodeStopCmd(a), newNodeDeleteCmd(a))
	return []*cobra.Command{cmd}
}

func newNodeAddCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add",
		Short:   i18n.T("Add a worker to the running cluster"),
		Example: "  dozekube node add\n  dozekube node add --ssh-ip-address 192.168.1.21 --ssh-user dev",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r := &settingReader{app: a, cmd: cmd}
			login := readLogin(r)
			if r.err != nil {
				return r.err
			}
			name, err := nodes.Add(cmd.Context(), a.target(), login)
			if err == nil {
				a.ui.Success("Node %s is ready.", name)
			}
			return err
		},
	}
	addSSHFlags(cmd)
	acceptFlags(cmd, "worker", "delete-on-failure")
	return cmd
}

func newNodeListCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   i18n.T("List the nodes, without waking the cluster"),
		Example: "  dozekube node list -o json",
		Args:    noArgs,
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		all, err := nodes.List(cmd.Context(), a.target())
		if err != nil {
			return err
		}
		if output.JSON {
			return a.ui.JSON(all)
		}
		var rows [][]string
		for _, n := range all {
			rows = append(rows, []string{n.Name, n.IP, string(n.Role), string(n.Host)})
		}
		a.ui.Table([]string{i18n.T("NAME"), "IP", i18n.T("ROLE"), i18n.T("STATUS")}, rows)
		return nil
	}
	return cmd
}

func newNodeDeleteCmd(a *app) *cobra.Command {
	var opts nodes.Deletion
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   i18n.T("Drain a worker and delete it"),
		Example: "  dozekube node delete m02",
		Args:    exactArgs(1),
	}
	cmd.Flags().BoolVar(&opts.Force, "force", false, i18n.T("Give up the node's volumes, do not wait for the pods, and forget a machine that cannot be reached"))
	timeout := cmd.Flags().String("timeout", "5m", i18n.T("How long to wait for the pods to leave"))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if opts.Timeout, err = value.ParseDuration(*timeout); err != nil {
			return fault.BadValue.Wrap(err, "%s", "--timeout")
		}
		opts.Name = args[0]
		name, err := nodes.Delete(cmd.Context(), a.target(), opts)
		if err == nil {
			a.ui.Success("Deleted node %s.", name)
		}
		return err
	}
	cmd.ValidArgsFunction = a.completeNodes(1)
	return cmd
}

func newNodeStartCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "start NAME",
		Short:             i18n.T("Start a node that was stopped"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeNodes(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := nodes.Start(cmd.Context(), a.target(), args[0])
			if err == nil {
				a.ui.Success("Node %s is ready.", name)
			}
			return err
		},
	}
	acceptFlags(cmd, "delete-on-failure")
	return cmd
}

func newNodeStopCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "stop NAME",
		Short:             i18n.T("Stop one node and keep its data"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeNodes(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := nodes.Stop(cmd.Context(), a.target(), args[0])
			if err == nil {
				a.ui.Success("Node %s is stopped.", name)
			}
			return err
		},
	}
}

// completeNodes offers the nodes from that index on.
func (a *app) completeNodes(first int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 && a.prepare(cmd) == nil {
			if p, err := profile.Load(a.dirs, a.profileName); err == nil {
				for _, n := range p.Nodes[first:] {
					names = append(names, n.Name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
