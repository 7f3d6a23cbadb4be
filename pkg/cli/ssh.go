package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func newSSHCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ssh [-- COMMAND]",
		Short:   i18n.T("Open a shell on a node, or run a command there"),
		Example: "  dozekube ssh -- sudo crictl ps\n  dozekube ssh -n m02",
	}
	cmd.Flags().SetInterspersed(false)
	node := nodeFlag(a, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// As with ssh itself, the node's shell reads the words joined by spaces.
		code, err := access.Shell(cmd.Context(), a.target(), *node, strings.Join(args, " "), a.calledAs == minikubeName, access.Streams{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr})
		if code != 0 {
			return exitCode(code)
		}
		return err
	}
	return cmd
}

func newIPCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "ip", Short: i18n.T("Print a node's address"), Args: noArgs}
	node := nodeFlag(a, cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ip, err := access.NodeIP(cmd.Context(), a.target(), *node)
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, ip)
		}
		return err
	}
	return cmd
}

// nodeFlag gives cmd the flag --node.
func nodeFlag(a *app, cmd *cobra.Command) *string {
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
	return name
}
