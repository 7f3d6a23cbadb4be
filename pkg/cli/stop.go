package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

func newStopCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: i18n.T("Stop the cluster and keep its data"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.target().Stop(cmd.Context())
			if err == nil {
				a.ui.Success("Cluster %s is stopped.", a.profileName)
			}
			return err
		},
	}
}
