package conduct

import (
	"maps"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

const (
	// Rest is how long a pod that is surely a controller must have done no work of its own to freeze again.
	Rest = 10 * time.Minute
	// servingTime spans a survey, which looks at the open connections just before it judges.
	servingTime = 3 * time.Second
)

// Verdict says which pods freeze.
type Verdict struct {
	// Reasons are keyed by the pod's UID.
	Reasons map[string]sleepstate.FreezeReason
	// Busy says that a controller is left running for work that may soon be over.
	Busy bool
}

// UIDs lists the pods that freeze.
func (v Verdict) UIDs() []string { return slices.Sorted(maps.Keys(v.Reasons)) }

// trial is one judgement of all pods.
type trial struct {
	Verdict
	records Records
	// elections has the pods that contend for each lease.
	elections map[string][]string
}

// Judge picks from all the pods that have not finished.
func Judge(pods []workload.Pod, records Records) Verdict {
	t := trial{Verdict{Reasons: map[string]sleepstate.FreezeReason{}}, records, map[string][]string{}}
	for _, pod := range pods {
		for _, lease := range records[pod.UID].Leases {
			t.elections[lease] = append(t.elections[lease], pod.UID)
		}
	}
	for _, pod := range pods {
		if reason := t.sign(pod); reason != "" {
			t.Reasons[pod.UID] = reason
		}
	}
	// Each pod that must run after all may be the reason for another to.
	for before := -1; before != len(t.Reasons); {
		before = len(t.Reasons)
		maps.DeleteFunc(t.Reasons, t.mustRun)
	}
	return t.Verdict
}

// sign is what marks a pod as a part of the control plane, or "".
func (t *trial) sign(pod workload.Pod) sleepstate.FreezeReason {
	switch r := t.records[pod.UID]; {
	case pod.Label == layout.AutoPauseFreeze:
		return sleepstate.Labelled
	case pod.Label == layout.AutoPauseRun || pod.Ignored:
	case pod.OnNodesNetwork || pod.Static:
		// Its connections or its processes cannot be told from the node's.
	case r.collectsMetrics():
		return sleepstate.Scrapes
	case pod.HasClaim:
	case len(r.Leases) > 0 && t.anyMate(pod.UID, func(r Record) bool { return r.Watches }):
		return sleepstate.Elects
	case r.Reconciles && r.Watches:
		return sleepstate.Reconciles
	case r.Hooked && (r.Watches || r.WatchesConfig):
		return sleepstate.Hooked
	}
	return ""
}

func (t *trial) mustRun(uid string, sign sleepstate.FreezeReason) bool {
	r := t.records[uid]
	if sign == sleepstate.Labelled {
		return false
	}
	if sign == sleepstate.Scrapes {
		// It would record all that sleeps as down. With no such target it has no need to freeze.
		return !r.ReadsMetrics && !r.CallsKubelets && !slices.ContainsFunc(slices.Collect(maps.Keys(r.Peers)), func(peer string) bool {
			return !t.runs(peer) && !t.records[peer].collectsMetrics()
		})
	}
	sure := t.anyMate(uid, func(r Record) bool { return r.Reconciles || r.Hooked })
	for peer, at := range r.Peers {
		if t.runs(peer) && !t.records[peer].collectsMetrics() && (!sure || time.Since(at) < Rest) {
			t.Busy = t.Busy || sure
			return true
		}
	}
	if time.Since(r.ServedAt) < servingTime {
		t.Busy = true
		return true
	}
	return slices.ContainsFunc(t.mates(uid), t.runs)
}

func (t *trial) runs(uid string) bool { return t.Reasons[uid] == "" }

// mates lists a pod and those in its elections. A standby may do nothing but ask for the lease, so they are judged as one.
func (t *trial) mates(uid string) []string {
	all := []string{uid}
	for _, lease := range t.records[uid].Leases {
		all = append(all, t.elections[lease]...)
	}
	return all
}

func (t *trial) anyMate(uid string, is func(Record) bool) bool {
	return slices.ContainsFunc(t.mates(uid), func(mate string) bool { return is(t.records[mate]) })
}
