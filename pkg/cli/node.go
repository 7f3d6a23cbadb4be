package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/drain"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/lifecycle"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/value"
)

func nodeCommands(a *app) []*cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: i18n.T("Add, list and delete the cluster's nodes")}
	cmd.AddCommand(newNodeAddCmd(a), newNodeListCmd(a), newNodeDeleteCmd(a))
	return []*cobra.Command{cmd}
}

func newNodeAddCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add",
		Short:   i18n.T("Add a worker to the running cluster"),
		Example: "  dozekube node add\n  dozekube node add --ssh-ip-address 192.168.1.21 --ssh-user dev",
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.addNode(cmd) },
	}
	addSSHFlags(cmd)
	return cmd
}

func (a *app) addNode(cmd *cobra.Command) error {
	ctx := cmd.Context()
	c, lock, err := a.changeCluster(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer c.Close()
	p := c.Profile
	login, err := workerLogin(a, cmd, p)
	if err != nil {
		return err
	}
	if err := c.RequireAPI(ctx); err != nil {
		return err
	}
	name, err := enrol(p, login)
	if err != nil {
		return err
	}
	if err := a.converge(ctx, p, lock); err != nil {
		return err
	}
	a.ui.Success("Node %s is ready.", name)
	return nil
}

// enrol puts a worker into the profile under the first free number. A machine that
// is a worker already stays the node it is, so that a failed `node add` can be run again.
func enrol(p *profile.Profile, login profile.Login) (name string, err error) {
	for i := range p.Nodes {
		n := &p.Nodes[i]
		if login.Address != "" && n.Role == profile.Worker && n.SSH.Address == login.Address && n.SSH.Port == login.Port {
			n.SSH.User, n.SSH.Key = login.User, login.Key
			return n.Name, nil
		}
	}
	for index := 1; index < maxNodes; index++ {
		if !slices.ContainsFunc(p.Nodes, func(n profile.Node) bool { return n.Index == index }) {
			p.Nodes = append(p.Nodes, profile.Node{Name: p.NodeName(index), Role: profile.Worker, Index: index, SSH: login})
			return p.NodeName(index), nil
		}
	}
	return "", fault.BadValue.New("a cluster can have at most %d nodes", maxNodes)
}

// nodeRow is one node in `node list -o json`. Fields are only ever added.
type nodeRow struct {
	Name string
	Role profile.Role
	IP   string
	Host driver.State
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
		c, err := a.openCluster(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		nodes := make([]nodeRow, len(c.Nodes))
		_ = c.EachNode(func(n *cluster.Node) error {
			state, err := c.Driver.State(cmd.Context(), n.Node)
			if err != nil {
				state = driver.Unreachable
			}
			nodes[slices.Index(c.Nodes, n)] = nodeRow{n.Name, n.Role, n.IP, state}
			return nil
		})
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		if output.JSON {
			return a.ui.JSON(nodes)
		}
		var rows [][]string
		for _, n := range nodes {
			rows = append(rows, []string{n.Name, n.IP, string(n.Role), string(n.Host)})
		}
		a.ui.Table([]string{i18n.T("NAME"), "IP", i18n.T("ROLE"), i18n.T("STATUS")}, rows)
		return nil
	}
	return cmd
}

type nodeDeleteOptions struct {
	name    string
	force   bool
	timeout time.Duration
}

func newNodeDeleteCmd(a *app) *cobra.Command {
	var opts nodeDeleteOptions
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   i18n.T("Drain a worker and delete it"),
		Example: "  dozekube node delete m02",
		Args:    exactArgs(1),
	}
	cmd.Flags().BoolVar(&opts.force, "force", false, i18n.T("Do not wait for the pods, and forget a machine that cannot be reached"))
	timeout := cmd.Flags().String("timeout", "5m", i18n.T("How long to wait for the pods to leave"))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if opts.timeout, err = value.ParseDuration(*timeout); err != nil {
			return fault.BadValue.Wrap(err, "%s", "--timeout")
		}
		opts.name = args[0]
		return a.deleteNode(cmd.Context(), opts)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 && a.prepare(cmd) == nil {
			if p, err := profile.Load(a.dirs, a.profileName); err == nil {
				for _, n := range p.Nodes[1:] {
					names = append(names, n.Name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func (a *app) deleteNode(ctx context.Context, opts nodeDeleteOptions) error {
	c, lock, err := a.changeCluster(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer c.Close()
	n, err := c.Node(opts.name)
	if err != nil {
		return err
	}
	name := n.Name
	if n.Role == profile.ControlPlane {
		return fault.Usage.New("node %s is the control plane", name).Next("Delete the whole cluster with: dozekube delete")
	}
	if err := c.RequireAPI(ctx); err != nil {
		return err
	}
	_, down := n.Conn(ctx)
	// An engine can remove a dead container. A host that does not answer would keep its files and credentials.
	if down != nil && !fault.Is(down, fault.NotRunning) && c.Profile.Driver == profile.SSH && !opts.force {
		return fault.Node.Wrap(down, "node %s", name).Next("If the machine is gone for good, add --force.")
	}
	release, err := c.Reachable(ctx).KeepAwake(ctx)
	defer release()
	if err != nil {
		return err
	}
	client, err := c.Kube()
	if err != nil {
		return err
	}
	if down == nil && !opts.force {
		if err := a.ui.Step("Draining node %s", name).End(drain.Evict(ctx, client, name, opts.timeout)); err != nil {
			return err
		}
	}
	if opts.force {
		a.abandonOnFailure(c)
	}
	if err := lifecycle.RemoveNode(ctx, c, n, func() error { return lock.Save(c.Profile) }); err != nil {
		return err
	}
	// Kubernetes would clear away the rest of the node's pods only after about a minute.
	if err := drain.Discard(ctx, client, name); err != nil {
		return err
	}
	if err := a.converge(ctx, c.Profile, lock); err != nil {
		return err
	}
	a.ui.Success("Deleted node %s.", name)
	return nil
}
