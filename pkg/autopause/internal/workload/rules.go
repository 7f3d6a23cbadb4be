package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A node need not have the zones that a CronJob may name.

	"github.com/robfig/cron/v3"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// The manual states these limits.
const (
	// StuckLimit bounds the wait for a pod that cannot be scheduled, cannot get
	// its image or keeps crashing, and for one that outstays its grace period.
	StuckLimit = 2 * time.Minute
	// StartLimit bounds the wait for a pod that shows no error but is not ready,
	// and for a Job that has no pod. A Job's longest back-off fits in it.
	StartLimit = 10 * time.Minute
)

const (
	// recoveryTime is how long a pod must be ready for its next failure to count as new.
	recoveryTime = time.Minute
	// A CronJob holds the cluster from cronLead before it is due until it has
	// been started, or for cronLag if its controller decides against that.
	cronLead = 2 * time.Second
	cronLag  = 30 * time.Second
	// restartLimit bounds the wait for a restart that is due, which the kubelet may notice only at its next look.
	restartLimit = 30 * time.Second
	// longestBackOff is the kubelet's.
	longestBackOff = 5 * time.Minute
	// heartbeatLimit is two and a half of the kubelet's lease renewals.
	heartbeatLimit = 25 * time.Second
)

// jobTracking stays on a Job's pod until the Job has taken note of its end.
const jobTracking = "batch.kubernetes.io/job-tracking"

// holds says why the pod keeps the cluster awake. The reason is zero if it does not.
func (p *pod) holds(now time.Time) sleep.Reason {
	kind := sleep.Work
	if p.scheduled || p.finished() {
		kind = sleep.Routine
	}
	within := func(start time.Time, limit time.Duration, what string) sleep.Reason {
		if now.Before(start.Add(limit)) {
			return sleep.Because(kind, "pod "+p.name()+what)
		}
		return sleep.Reason{}
	}
	ready := p.Status.Conditions.get("Ready")
	restarted := slices.ContainsFunc(p.containers(), func(c containerStatus) bool { return c.RestartCount > 0 })
	switch {
	case p.Metadata.Labels.AutoPause == layout.AutoPauseHold && !p.finished():
		return labelledHold("pod " + p.name())
	case !p.Metadata.DeletionTimestamp.IsZero():
		// The timestamp is the end of the grace period.
		return within(p.Metadata.DeletionTimestamp, StuckLimit, " is terminating")
	case p.finished() && !p.ignored() && slices.Contains(p.Metadata.Finalizers, jobTracking):
		// Its Job still counts it as active, and may owe another pod.
		return within(latest(p.Metadata.CreationTimestamp, ready.LastTransitionTime), StuckLimit, " is running a Job")
	case p.finished():
	case p.stuck() || restarted && ready.Status != "True" && !p.stuckSince.IsZero():
		if failing := within(p.stuckSince, StuckLimit, " is failing"); !p.ignored() && failing.Name != "" {
			return failing
		}
		if due, _ := p.restartDue(); !due.IsZero() && !now.Before(due) {
			kind = sleep.Routine
			return within(due, restartLimit, " is restarting")
		}
	case !p.ignored() && p.ownedBy("Job") && len(p.running()) > 0:
		return sleep.Because(kind, "pod "+p.name()+" is running a Job")
	case p.starting():
		return within(latest(p.Metadata.CreationTimestamp, ready.LastTransitionTime), StartLimit, " is starting")
	case !p.ignored() && !slices.ContainsFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return !p.done(c) }):
		// The kubelet stops the sandbox before it reports the pod as finished.
		return within(p.lastExit(), StuckLimit, " is terminating")
	}
	return sleep.Reason{}
}

func labelledHold(object string) sleep.Reason {
	return sleep.Reason{Kind: sleep.Label, Name: object + " is labelled hold", Object: object}
}

// tended says that the pod is restarted and probed during a sleep. Built-in addons, such as DNS, are labelled ignore, but applications need them.
func (p *pod) tended() bool { return !p.ignored() || p.Metadata.Labels.Addon != "" }

// restartDue is when the kubelet next starts a container that has exited, and the back-off that it waits for. The time is zero if there is none.
func (p *pod) restartDue() (due time.Time, backOff time.Duration) {
	if !p.tended() || p.finished() || !p.Metadata.DeletionTimestamp.IsZero() {
		return due, 0
	}
	for i, c := range p.containers() {
		var at time.Time
		var wait time.Duration
		if end, init := c.State.Terminated, i < len(p.Status.InitContainerStatuses); end != nil && !p.done(c) && (!init || end.ExitCode != 0) {
			at = end.FinishedAt
		} else if waiting := c.State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" {
			// The message is all that tells the back-off, as in "back-off 40s restarting failed container".
			text, _, _ := strings.Cut(strings.TrimPrefix(waiting.Message, "back-off "), " ")
			parsed, _ := time.ParseDuration(text)
			wait = cmp.Or(parsed, longestBackOff)
			at = c.LastState.Terminated.FinishedAt.Add(wait)
		}
		if !at.IsZero() && (due.IsZero() || at.Before(due)) {
			due, backOff = at, wait
		}
	}
	return due, backOff
}

// inherit carries the start of a run of trouble over from the pod's last version, which may be nil.
func (p *pod) inherit(old *pod, now time.Time) {
	p.settleProbes()
	if old != nil {
		p.scheduled, p.refreshAt = old.scheduled, old.refreshAt
		if ready := old.Status.Conditions.get("Ready"); ready.Status != "True" || now.Sub(ready.LastTransitionTime) < recoveryTime {
			p.stuckSince = old.stuckSince
		}
	}
	if p.stuckSince.IsZero() && p.stuck() {
		p.stuckSince = now
	}
}

func (p *pod) finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

func (p *pod) stuck() bool {
	failedInit := func(c containerStatus) bool { return c.State.Terminated != nil && c.State.Terminated.ExitCode != 0 }
	blocked := func(c containerStatus) bool {
		return c.State.Waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, c.State.Waiting.Reason)
	}
	return p.Status.Conditions.get("PodScheduled").Status == "False" ||
		slices.ContainsFunc(p.containers(), blocked) ||
		slices.ContainsFunc(p.Status.InitContainerStatuses, failedInit) ||
		slices.ContainsFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return c.State.Terminated != nil && !p.done(c) })
}

func (p *pod) starting() bool {
	return p.Status.Phase != "Running" ||
		slices.ContainsFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return !c.Ready && !p.done(c) })
}

// done says that a container has ended and will not be restarted.
func (p *pod) done(c containerStatus) bool {
	end := c.State.Terminated
	return end != nil && (p.Spec.RestartPolicy == "Never" || p.Spec.RestartPolicy == "OnFailure" && end.ExitCode == 0)
}

func (p *pod) lastExit() (last time.Time) {
	for _, c := range p.Status.ContainerStatuses {
		if c.State.Terminated != nil {
			last = latest(last, c.State.Terminated.FinishedAt)
		}
	}
	return last
}

func (p *pod) containers() []containerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func (p *pod) running() []containerStatus {
	return slices.DeleteFunc(p.containers(), func(c containerStatus) bool { return c.State.Running == nil })
}

// holds covers the gaps before and between a Job's pods, which speak for themselves.
func (j *job) holds(now time.Time) sleep.Reason {
	if j.ignored() || j.Spec.Template.ignored() || j.Spec.Suspend || j.Status.Active > 0 ||
		j.Status.Conditions.is("Complete") || j.Status.Conditions.is("Failed") || !now.Before(j.seen.Add(StartLimit)) {
		return sleep.Reason{}
	}
	kind := sleep.Work
	if j.ownedBy("CronJob") {
		kind = sleep.Routine
	}
	return sleep.Because(kind, "job "+j.name()+" is waiting for a pod")
}

// holds covers the wait for minReadySeconds, during which every pod looks settled.
func (r *rollout) holds(time.Time) sleep.Reason {
	if s := r.Status; r.ignored() || r.Spec.MinReadySeconds == 0 || s.ReadyReplicas+s.NumberReady <= s.AvailableReplicas+s.NumberAvailable {
		return sleep.Reason{}
	}
	return sleep.Because(sleep.Work, r.name()+" is rolling out")
}

// holds needs no look at the label, as only the namespaces that have it are watched.
func (n *namespace) holds(time.Time) sleep.Reason {
	return labelledHold("namespace " + n.Metadata.Name)
}

// due returns the next run that has not been started, or zero if there is none to wake for, and the time from it to the one after.
func (c *cronJob) due(now time.Time) (next time.Time, every time.Duration) {
	if c.Spec.Suspend || c.ignored() || c.Spec.JobTemplate.Spec.Template.ignored() {
		return next, 0
	}
	text := c.Spec.Schedule
	if c.Spec.TimeZone != "" {
		text = "TZ=" + c.Spec.TimeZone + " " + text
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return next, 0 // Its controller uses the same parser, and never runs it.
	}
	last := latest(c.Metadata.CreationTimestamp, c.Status.LastScheduleTime)
	from := latest(last, now.Add(-cronLag))
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		// "@every" counts from the last run, not from the top of the hour.
		from = last.Add(from.Sub(last).Truncate(every.Delay))
	}
	// A schedule with no zone is in the node's, as it is for the controller.
	next = schedule.Next(from.Local())
	return next, max(schedule.Next(next).Sub(next), 0)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
