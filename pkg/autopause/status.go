//go:build linux

package autopause

import (
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// describe adds a report to a status that has the settings. It suggests only what no application can notice.
func describe(report sleep.Report, status *sleepstate.Status) {
	status.Wakes, status.LastWokenBy, status.PausedTotal = report.Wakes, report.LastWokenBy, report.Paused.Round(time.Second).String()
	status.MemoryReleased, status.MemoryKeptBy = report.Released, report.KeptBy
	if report.Asleep {
		status.State = sleepstate.Paused
	} else if len(report.Reasons) == 0 {
		status.PausesIn = (report.PausesIn + time.Second - 1).Truncate(time.Second).String()
	}
	judgesRequests := status.Scope == sleepstate.ScopeControllers
	if report.HostForLong && status.IdleWatches == sleepstate.HoldIdle && !judgesRequests {
		status.Suggestion = sleepstate.SuggestIgnoreIdle
	}
	for _, reason := range report.Reasons {
		status.KeptAwakeBy = append(status.KeptAwakeBy, reason.Name)
		switch {
		case reason.Kind == sleep.Label && status.Suggestion != sleepstate.SuggestUnlabel:
			status.Suggestion, status.SuggestionFor = sleepstate.SuggestUnlabel, reason.Object
		case reason.Kind == sleep.Pod && reason.Object != "" && status.SuggestionFor == "" && !judgesRequests:
			status.Suggestion, status.SuggestionFor = sleepstate.SuggestControllers, reason.Object
		}
	}
}
