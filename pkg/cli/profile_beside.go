package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// followFileBeside turns to the profile of the working folder's cluster file, if the selected one does not exist.
// Only the file's name for it is read, and only a cluster that exists is chosen.
func (a *app) followFileBeside(cmd *cobra.Command, selectedBy spec.Source) {
	command := strings.TrimPrefix(cmd.CommandPath(), "dozekube ")
	if selectedBy.Explicit() || !a.takesSelectedProfile(cmd, command) || a.hasProfile(a.profileName) {
		return
	}
	// Snapshots outlive their cluster.
	if slices.Contains([]string{"snapshot list", "snapshot delete", "snapshot export"}, command) {
		if saved, _ := a.target().Snapshots().List(a.profileName); len(saved) > 0 {
			return
		}
	}
	u := a.ui
	if a.completing {
		u = ui.Discard()
	}
	switch name, err := clusterfile.NameBeside(); {
	case err != nil:
		u.Warn("%s", err)
	case name == "":
	case !a.hasProfile(name):
		u.Info("The cluster of %s does not exist yet. Create it with: dozekube start -f %[1]s", clusterfile.UsualName)
	case command == "delete": // A second delete must not hit another cluster.
		_ = a.eachProfile([]string{name}, func(string) error {
			u.Info("%s names cluster %s, which stays. Delete it with: dozekube delete", clusterfile.UsualName, name)
			return nil
		})
	default:
		a.profileName = name
		u.Info("Using profile %s, which %s names.", name, clusterfile.UsualName)
	}
}

// takesSelectedProfile is false for a command that works on no one profile, or that says itself which cluster it makes.
func (a *app) takesSelectedProfile(cmd *cobra.Command, command string) bool {
	given := func(flag string) bool {
		_, source := a.setting(cmd, flag)
		return source.Explicit()
	}
	switch command {
	case "profile":
		return cmd.Flags().NArg() == 0
	case "start":
		return !given(fileFlag) && !given("from-snapshot")
	case "addons add", "addons remove": // Besides the home's list, they change the version that the profile keeps.
		return true
	case "delete", "stop", "snapshot list":
		return cmd.Flag("all").Value.String() != "true"
	}
	return a.profileKnown && !slices.Contains(homeWide, command)
}

// hasProfile is true of a damaged one too.
func (a *app) hasProfile(name string) bool {
	_, err := profile.Load(a.dirs, name)
	return !fault.Is(err, fault.NoProfile)
}

// reachedFromHere reports whether commands in the working folder reach the profile in hand in place of the selected one.
func (a *app) reachedFromHere(selected string) bool {
	name, _ := clusterfile.NameBeside()
	return name == a.profileName && !a.hasProfile(selected) && os.Getenv(spec.Variable("profile"))+minikubeVariable("profile") == ""
}
