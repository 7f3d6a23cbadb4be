package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/remote"
)

func newSSHCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ssh [-- COMMAND]",
		Short:   i18n.T("Open a shell on a node, or run a command there"),
		Example: "  dozekube ssh -- sudo crictl ps\n  dozekube ssh -n m02",
	}
	cmd.Flags().SetInterspersed(false)
	return onNode(a, cmd, func(_ *cluster.Node, conn driver.Conn, args []string) error {
		// As with ssh itself, the node's shell reads the words joined by spaces.
		err := conn.Shell(cmd.Context(), strings.Join(args, " "), a.stdin, a.stdout, a.stderr)
		if exit, ok := errors.AsType[*remote.ExitError](err); ok {
			return exitCode(exit.Code)
		}
		return err
	})
}

func newIPCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "ip", Short: i18n.T("Print a node's address"), Args: noArgs}
	return onNode(a, cmd, func(n *cluster.Node, _ driver.Conn, _ []string) error {
		_, err := fmt.Fprintln(a.stdout, n.IP)
		return err
	})
}

// onNode gives cmd the flag --node, and makes it run do on that node, which must be running.
func onNode(a *app, cmd *cobra.Command, do func(n *cluster.Node, conn driver.Conn, args []string) error) *cobra.Command {
	name := cmd.Flags().StringP("node", "n", "", i18n.T("Node to use (default: the first)"))
	_ = cmd.RegisterFlagCompletionFunc("node", func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		chosen, _ := a.setting(cmd, "profile")
		if p, err := profile.Load(a.dirs, chosen); err == nil {
			for _, n := range p.Nodes {
				names = append(names, n.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.openCluster(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		n, err := c.Node(*name)
		if err != nil {
			return err
		}
		conn, err := n.Conn(cmd.Context())
		if err != nil {
			return err
		}
		return do(n, conn, args)
	}
	return cmd
}
