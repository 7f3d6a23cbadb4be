package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/lifecycle"
)

func newStopCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: i18n.T("Stop the cluster and keep its data"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.inTurn(cmd.Context(), lifecycle.Stop)
			if err == nil {
				a.ui.Success("Cluster %s is stopped.", a.profileName)
			}
			return err
		},
	}
}
