//go:build linux

package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

const (
	// A controller that uses more than workingCores is working, though it may be calling nothing.
	workingCores = 0.1
	// On a busy machine it may get less. It is working too if it runs or waits to for starvedShare of the time.
	starvedShare = 0.8
	// CPU is measured over these periods.
	awakePeriod, asleepPeriod = time.Second, 5 * time.Second
	queuePeriod               = 500 * time.Millisecond
)

// load finds the pods whose use of CPU needs the cluster awake.
type load struct {
	rescheduled chan struct{}

	mu         sync.Mutex
	measuredAt time.Time
	used       map[string]freezer.CPU
	// since has the start of each present reason.
	since map[sleep.Reason]time.Time
}

// limit is the number of cores above which some pods together are a reason.
type limit struct {
	reason  sleep.Reason
	podUIDs []string
	cores   float64
	// orStarved makes a reason of wanting a processor nearly all the time.
	orStarved bool
}

// watchPods does what no event announces, until ctx ends.
func (a *Agent) watchPods(ctx context.Context) {
	for contactsAt := time.Now(); ; {
		period, armed := awakePeriod, a.armed.Load()
		if armed {
			period = asleepPeriod
		} else if time.Since(contactsAt) >= contactsPeriod {
			contactsAt = time.Now()
			a.noteContacts()
		}
		if a.load.due(period) {
			limits := a.limits(armed)
			var uids []string
			for _, l := range limits {
				uids = append(uids, l.podUIDs...)
			}
			a.load.measure(limits, a.freezer.PodCPU(uids))
			if reasons := a.load.reasons(); armed && len(reasons) > 0 {
				a.Notify(reasons[0])
			}
		}
		if _, found := a.frozenPod(func(pod workload.Pod) bool { return pod.OnNodesNetwork }); found {
			a.checkQueues()
			period = queuePeriod
		}
		var next <-chan time.Time
		// A sleep with nothing to look at costs no timer. Every thaw reschedules.
		if period != asleepPeriod || len(a.limits(armed)) > 0 {
			next = time.After(period)
		}
		select {
		case <-ctx.Done():
			return
		case <-a.load.rescheduled:
		case <-next:
		}
	}
}

func (a *Agent) limits(asleep bool) []limit {
	var limits []limit
	for _, s := range a.Cache.Scaled() {
		// With the number in it, each step of scaling gets its own time.
		limits = append(limits, limit{sleep.Because(sleep.Routine, fmt.Sprintf("autoscaler %s is over its target at size %d", s.Name, s.Replicas)), s.PodUIDs, s.Limit, false})
	}
	for _, pod := range a.Cache.PodsToFreeze() {
		if !asleep && !pod.Ignored {
			limits = append(limits, limit{sleep.Because(sleep.Work, "pod "+pod.Name+" is working"), []string{pod.UID}, workingCores, true})
		}
	}
	return limits
}

func (l *load) reschedule() {
	select {
	case l.rescheduled <- struct{}{}:
	default:
	}
}

func (l *load) due(period time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.measuredAt) >= period
}

func (l *load) measure(limits []limit, used map[string]freezer.CPU) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, since := time.Now(), map[sleep.Reason]time.Time{}
	for _, limit := range limits {
		var total, waited time.Duration
		for _, uid := range limit.podUIDs {
			if before, ok := l.used[uid]; ok {
				total += max(used[uid].Used-before.Used, 0)
				waited += max(used[uid].Waited-before.Waited, 0)
			}
		}
		period := now.Sub(l.measuredAt).Seconds()
		if total.Seconds() > limit.cores*period || limit.orStarved && (total+waited).Seconds() > starvedShare*period {
			if since[limit.reason] = l.since[limit.reason]; since[limit.reason].IsZero() {
				since[limit.reason] = now
			}
		}
	}
	l.measuredAt, l.used, l.since = now, used, since
}

// reasons leaves out what has lasted so long that it must be that pod's normal state.
func (l *load) reasons() []sleep.Reason {
	l.mu.Lock()
	defer l.mu.Unlock()
	var reasons []sleep.Reason
	for reason, since := range l.since {
		if time.Since(since) < workload.StartLimit {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
