package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/lifecycle"
)

func newPauseCmd(a *app) *cobra.Command {
	var pods bool
	cmd := &cobra.Command{
		Use:   "pause",
		Short: i18n.T("Freeze Kubernetes until you unpause it"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.inTurn(cmd.Context(), func(ctx context.Context, c *cluster.Cluster) error { return lifecycle.Pause(ctx, c, pods) })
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
		Use:   "unpause",
		Short: i18n.T("Resume a paused cluster"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.inTurn(cmd.Context(), lifecycle.Unpause)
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

// inTurn runs do on the cluster while no other command changes it.
func (a *app) inTurn(ctx context.Context, do func(context.Context, *cluster.Cluster) error) error {
	c, lock, err := a.changeCluster(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer c.Close()
	return do(ctx, c)
}
