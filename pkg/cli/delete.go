package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/lifecycle"
	"github.com/dozekube/dozekube/pkg/internal/profile"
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
				existed, err := a.deleteProfile(cmd.Context(), name, force)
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

// deleteProfile also copes with a damaged profile, and with a start that was killed before it saved one.
func (a *app) deleteProfile(ctx context.Context, name string, force bool) (existed bool, err error) {
	lock, err := profile.Acquire(ctx, a.dirs, name, a.ui)
	if err != nil {
		return false, err
	}
	defer lock.Release()

	p, err := lock.Load()
	existed = !fault.Is(err, fault.NoProfile)
	if fault.Is(err, fault.NewerFormat) {
		return true, err
	}
	intact := err == nil
	if !intact {
		p = profile.Salvage(a.dirs, name)
	}

	err = nil
	var id string
	if p != nil {
		id = p.ID
		c := a.newCluster(p)
		defer c.Close()
		if force {
			a.abandonOnFailure(c)
		}
		err = lifecycle.Delete(ctx, c)
	}
	if !intact && err == nil {
		err = container.RemoveOrphans(ctx, a.dirs, name)
	}
	if err != nil {
		if !force || ctx.Err() != nil {
			return existed, fault.Driver.Wrap(err, "cannot delete %s", name).
				Next("Run the command again when its machines answer, or give them up with: dozekube delete -p %s --force", name)
		}
		a.ui.Warn("something may be left of %s: %v", name, err)
	}
	// With no profile, a context of this name belongs to another home.
	if existed {
		if err := kubeconfig.Remove(name, id); err != nil {
			a.ui.Warn("something may be left of %s: %v", name, err)
		}
	}
	return existed, lock.Remove()
}
