package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// leaveNoTrace are the commands that may be given a spare, besides those that ignore the profile.
var leaveNoTrace = []string{"addons list", "addons show", "delete", "doctor", "ip", "logs", "node list", "profile export", "ssh", "status", "usage"}

// refuseSpare keeps a spare clean for the run that takes it.
func (a *app) refuseSpare(cmd *cobra.Command) error {
	command := strings.TrimPrefix(cmd.CommandPath(), "dozekube ")
	if !runs.Open(a.dirs).IsSpare(a.profileName) || slices.Contains(leaveNoTrace, command) || slices.Contains(homeWide, command) {
		return nil
	}
	return isSpare(a.profileName)
}

func isSpare(name string) error {
	return fault.Usage.New("%s is a spare, which has to stay unused until a run takes it", name).Next("Use a cluster like it with: dozekube run -- COMMAND")
}

// withSpares marks the spares in a listing, and adds those that have no profile yet.
func (a *app) withSpares(listed []profileSummary) []profileSummary {
	for _, r := range runs.Open(a.dirs).List() {
		if r.State != runs.Spare {
			continue
		}
		i := slices.IndexFunc(listed, func(p profileSummary) bool { return p.Name == r.Name })
		if i < 0 {
			i, listed = len(listed), append(listed, profileSummary{Name: r.Name})
		}
		if listed[i].Spare, listed[i].Expires = true, r.Expires; !r.Made {
			listed[i].Status = "Starting"
		}
	}
	return listed
}

// isGoing holds for a run's cluster that is being deleted in the background.
func (a *app) isGoing(name string) bool {
	record, abandoned := runs.Open(a.dirs).Abandoned(name)
	return record.State == runs.Ended && !abandoned
}
