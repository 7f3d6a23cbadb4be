// Package leases lets a leader keep its lease over a sleep.
//
// The clocks of a frozen process run on, and client-go's leader election has two
// ways to go wrong. A leader gives each renewal a deadline when it begins, and
// exits if that passes, so it must be frozen between two renewals. A standby takes
// over if the lease looks the same as it did one lease duration ago, so the lease
// must be changed after the standby has stopped and before it runs again.
package leases

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

const (
	// Two writes that are closer than minPeriod are not two rounds of renewal.
	minPeriod = 500 * time.Millisecond
	// The period is judged by this many of the last pauses, so that an odd one is forgotten.
	pausesKept = 16
	// A pod has left an election once it has been silent for abandonTime, and for three periods, while awake.
	abandonTime = 30 * time.Second
)

// Name identifies a lease.
type Name struct{ Namespace, Name string }

// Use is one request of a pod about a lease.
type Use struct {
	Lease  Name
	PodUID string
	// Renewed says that the request wrote the lease.
	Renewed    bool
	Start, End time.Time
}

type lease struct {
	// holder last wrote the lease, at renewed.
	holder  string
	renewed time.Time
	// pauses are the last between two of its renewals, and period is the shortest of them, or 0.
	pauses []time.Duration
	period time.Duration
	// acquired says that the last write may have been the one that won the lease.
	acquired bool
	// candidates has the last time that each pod asked about the lease.
	candidates map[string]time.Time
}

// Tracker learns the rhythm of each lease. Its zero value is ready.
type Tracker struct {
	mu     sync.Mutex
	leases map[Name]*lease
	// freezing has the UIDs of the pods that freeze. Only their elections are in the answers.
	freezing []string
	// thawedAt is when the pods last began to run.
	thawedAt time.Time
	// extendedTo is the time that Extend last wrote.
	extendedTo time.Time
}

// Note records a request.
func (t *Tracker) Note(use Use) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.leases[use.Lease]
	if l == nil {
		if t.leases == nil {
			t.leases = map[Name]*lease{}
		}
		l = &lease{candidates: map[string]time.Time{}}
		t.leases[use.Lease] = l
	}
	if l.candidates[use.PodUID] = use.End; !use.Renewed {
		return
	}
	switch gap := use.Start.Sub(l.renewed); {
	case l.holder != use.PodUID:
		l.holder, l.pauses, l.period, l.acquired = use.PodUID, nil, 0, true
	case l.acquired:
		// A new leader renews as soon as it can, which on a busy machine looks like a short period.
		l.acquired = false
	case l.renewed.Before(t.thawedAt) && t.thawedAt.Before(use.End):
		// A sleep has stretched this pause.
	case gap >= minPeriod:
		l.pauses = append(l.pauses[max(len(l.pauses)+1-pausesKept, 0):], gap)
		l.period = slices.Min(l.pauses)
	}
	l.renewed = use.End
}

// Thawed records that the pods run again.
func (t *Tracker) Thawed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.thawedAt = time.Now()
}

// Prune forgets the pods that have left their elections, and notes which pods are to freeze.
func (t *Tracker) Prune(freezing []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.freezing = freezing
	maps.DeleteFunc(t.leases, func(_ Name, l *lease) bool {
		silent := func(last time.Time) bool {
			return min(time.Since(last), time.Since(t.thawedAt)) > max(abandonTime, 3*l.period)
		}
		maps.DeleteFunc(l.candidates, func(_ string, last time.Time) bool { return silent(last) })
		if _, stays := l.candidates[l.holder]; !stays || silent(l.renewed) {
			l.holder = ""
		}
		return len(l.candidates) == 0
	})
}

func (t *Tracker) freezes(uid string) bool { return slices.Contains(t.freezing, uid) }

// Pods lists the UIDs of the freezing pods that take part in an election.
func (t *Tracker) Pods() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var uids []string
	for _, l := range t.leases {
		uids = slices.AppendSeq(uids, maps.Keys(l.candidates))
	}
	slices.Sort(uids)
	return slices.DeleteFunc(slices.Compact(uids), func(uid string) bool { return !t.freezes(uid) })
}

// AtRest reports whether every leader was waiting for its next renewal all the time from start to end.
func (t *Tracker) AtRest(start, end time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.leases {
		if t.freezes(l.holder) && (start.Before(l.renewed) || !end.Before(l.renewed.Add(l.period))) {
			return false
		}
	}
	return true
}

// Overdue reports whether a leader is late with its renewal.
func (t *Tracker) Overdue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.leases {
		if t.freezes(l.holder) && l.period > 0 && time.Since(l.renewed) > l.period {
			return true
		}
	}
	return false
}

// Contested lists the leases that have a leader and a standby.
func (t *Tracker) Contested() []Name {
	t.mu.Lock()
	defer t.mu.Unlock()
	var contested []Name
	for name, l := range t.leases {
		if t.freezes(l.holder) && len(l.candidates) > 1 {
			contested = append(contested, name)
		}
	}
	return contested
}

// nextRenewTime is one that no standby has seen. They compare whole seconds.
func (t *Tracker) nextRenewTime() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now().Round(0); now.After(t.extendedTo) {
		t.extendedTo = now
	}
	t.extendedTo = t.extendedTo.Add(time.Second)
	return t.extendedTo
}

// Extend renews the contested leases on behalf of their frozen leaders.
func (t *Tracker) Extend(ctx context.Context, api *kubeapi.Client) error {
	at := t.nextRenewTime().UTC().Format("2006-01-02T15:04:05.000000Z")
	var errs []error
	for _, name := range t.Contested() {
		errs = append(errs, api.Patch(ctx, "/apis/coordination.k8s.io/v1/namespaces/"+name.Namespace+"/leases/"+name.Name,
			map[string]any{"spec": map[string]string{"renewTime": at}}))
	}
	return errors.Join(errs...)
}
