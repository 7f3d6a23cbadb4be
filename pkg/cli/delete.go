package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func newDeleteCmd(a *app) *cobra.Command {
	var all, force bool
	cmd := &cobra.Command{
		Use:   "delete",
		Short: i18n.T("Delete the cluster, its data and its profile"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			names := []string{a.profileName}
			if all {
				if cmd.Flag("profile").Changed {
					return fault.Usage.New("%s and %s cannot be used together", "--all", "--profile")
				}
				if names, err = profile.List(a.dirs); err != nil {
					return err
				}
			}
			var deleted []string
			var errs []error
			for _, name := range names {
				existed, err := cluster.Target{Env: a.env(), Name: name}.Delete(cmd.Context(), force)
				if errs = append(errs, err); err == nil && existed {
					deleted = append(deleted, name)
				}
			}
			// The failures are shown last, so that no success line follows one.
			for _, name := range deleted {
				a.ui.Success("Cluster %s is deleted.", name)
			}
			if err = errors.Join(errs...); err == nil && len(deleted) == 0 {
				a.ui.Info("There was nothing to delete.")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, i18n.T("Delete every profile"))
	cmd.Flags().BoolVar(&force, "force", false, i18n.T("Forget the profile even if its machines cannot be reached"))
	return cmd
}
