package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/throwaway"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

func newDeleteCmd(a *app) *cobra.Command {
	var all, force, purge bool
	cmd := &cobra.Command{
		Use:   "delete",
		Short: i18n.T("Delete the cluster, its data and its profile"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, going, err := a.chosenProfiles(cmd, all)
			if err != nil {
				return err
			}
			names = append(names, going...)
			if purge && !all {
				if err := a.refuseOtherProfiles(); err != nil {
					return err
				}
			}
			var deleted []string
			err = a.eachProfile(names, func(name string) error {
				existed, err := throwaway.Delete(cmd.Context(), a.target(), force)
				if err == nil && (existed || slices.Contains(going, name)) {
					deleted = append(deleted, name)
				}
				return err
			})
			// The failures are shown last, so that no success line follows one.
			_ = a.eachProfile(deleted, func(name string) error {
				a.ui.Success("Cluster %s is deleted.", name)
				a.tellOfSnapshots(purge)
				return nil
			})
			if err != nil {
				return err
			} else if purge {
				return a.purge(cmd.Context())
			} else if len(deleted) == 0 {
				a.ui.Info("There was nothing to delete.")
			}
			for _, name := range names {
				a.tellOfLeft(a.dirs.Profile(name))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, i18n.T("Delete every profile"))
	cmd.Flags().BoolVar(&force, "force", false, i18n.T("Forget the profile even if its machines cannot be reached"))
	cmd.Flags().BoolVar(&purge, "purge", false, i18n.T("Also remove the settings, addons, cached images and snapshots that dozekube wrote in the home"))
	return cmd
}

func (a *app) purge(ctx context.Context) error {
	if err := cluster.Purge(ctx, a.env()); err != nil {
		return err
	}
	a.tellOfLeft(a.dirs.Home)
	a.ui.Success("Removed what dozekube had written in %s. The downloads in %s stay, as other homes may use them.", a.dirs.Home, a.dirs.Cache)
	return nil
}

// tellOfLeft names what a removal has left in a folder.
func (a *app) tellOfLeft(dir string) {
	if left := home.Left(dir); left != nil {
		a.ui.Info("These stay in %s, since they hold what dozekube is not known to have written: %s", dir, strings.Join(left, ", "))
	}
}

// refuseOtherProfiles keeps --purge from taking the keys of clusters that stay.
func (a *app) refuseOtherProfiles() error {
	names, err := profile.List(a.dirs)
	for _, r := range runs.Open(a.dirs).List() { // A spare that waits for its turn has no profile yet.
		if !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	if others := slices.DeleteFunc(names, func(name string) bool { return name == a.profileName }); len(others) > 0 {
		return fault.Usage.New("--purge would also remove the profiles %s", strings.Join(others, ", ")).Next("To delete those too, run: dozekube delete --all --purge")
	}
	return err
}

// chosenProfiles is the one profile of the command, or with --all every one.
// It then ends the spares, and names apart the clusters that are being deleted in the background.
func (a *app) chosenProfiles(cmd *cobra.Command, all bool) (names, going []string, err error) {
	if !all {
		return []string{a.profileName}, nil, nil
	}
	if cmd.Flag("profile").Changed {
		return nil, nil, fault.Usage.New("%s and %s cannot be used together", "--all", "--profile")
	}
	if going, err = throwaway.EndSpares(cmd.Context(), a.env()); err != nil {
		return nil, nil, err
	}
	names, err = profile.List(a.dirs)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(going, name) }), going, err
}
