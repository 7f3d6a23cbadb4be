package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/nodes"
)

func newStopCmd(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "stop",
		Short: i18n.T("Stop the cluster and keep its data"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("cancel-scheduled").Value.String() == "true" { // None ever is.
				return nil
			}
			names, _, err := a.chosenProfiles(cmd, all)
			if err != nil {
				return err
			}
			var stopped []string
			err = a.eachProfile(names, func(name string) error {
				err := nodes.StopAll(cmd.Context(), a.target())
				if err == nil {
					stopped = append(stopped, name)
				}
				return err
			})
			for _, name := range stopped {
				a.ui.Success("Cluster %s is stopped.", name)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, i18n.T("Stop every profile"))
	acceptFlags(cmd, "keep-context-active", "cancel-scheduled")
	return cmd
}
