package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/nodes"
)

func newPauseCmd(a *app) *cobra.Command {
	var pods bool
	cmd := &cobra.Command{
		Use:   "pause",
		Short: i18n.T("Freeze Kubernetes until you unpause it"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := nodes.Pause(cmd.Context(), a.target(), pods)
			if err == nil {
				a.ui.Success("Cluster %s is paused. Resume it with: dozekube unpause", a.profileName)
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&pods, "all-namespaces", "A", false, i18n.T("Freeze all pods too"))
	return cmd
}

func newUnpauseCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unpause",
		Aliases: []string{"resume"},
		Short:   i18n.T("Resume a paused cluster"),
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := nodes.Unpause(cmd.Context(), a.target())
			if err == nil {
				a.ui.Success("Cluster %s is running.", a.profileName)
			}
			return err
		},
	}
	// minikube needs -A to thaw the pods. Here they always thaw, and the flag is taken for scripts' sake.
	cmd.Flags().BoolP("all-namespaces", "A", true, "")
	_ = cmd.Flags().MarkHidden("all-namespaces")
	return cmd
}
