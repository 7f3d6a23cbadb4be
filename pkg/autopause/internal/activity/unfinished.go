package activity

import (
	"maps"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/changes"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

// unfinished follows the custom resources that a controller is still working on.
type unfinished struct {
	// objects is keyed by the place in etcd.
	objects map[string]pending
	// reporting has the kinds whose objects get a status.
	reporting map[string]bool
}

type pending struct {
	name  string
	until time.Time
}

func (u *unfinished) note(change changes.Change) {
	if u.objects == nil {
		u.objects, u.reporting = map[string]pending{}, map[string]bool{}
	}
	limit := workload.StartLimit
	switch change.Progress {
	case changes.Finished:
		u.reporting[change.Kind] = true
		fallthrough
	case changes.Deleted:
		delete(u.objects, change.Key)
		return
	case changes.NoStatus:
		if limit = workload.StuckLimit; !u.reporting[change.Kind] {
			return
		}
	case changes.Unfinished:
	}
	u.objects[change.Key] = pending{change.Kind + " " + change.Name, time.Now().Add(limit)}
}

func (u *unfinished) reasons() []sleep.Reason {
	maps.DeleteFunc(u.objects, func(_ string, p pending) bool { return !time.Now().Before(p.until) })
	var reasons []sleep.Reason
	for _, p := range u.objects {
		reasons = append(reasons, sleep.Because(sleep.Work, p.name+" is being reconciled"))
	}
	return reasons
}
