package workload

import (
	"slices"
	"time"
	_ "time/tzdata" // A node need not have the zones that a CronJob may name.

	"github.com/robfig/cron/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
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
	// heartbeatLimit is two and a half of the kubelet's lease renewals.
	heartbeatLimit = 25 * time.Second
)

// jobTracking stays on a Job's pod until the Job has taken note of its end.
const jobTracking = "batch.kubernetes.io/job-tracking"

// holds says why the pod keeps the cluster awake, or "" if it does not.
func (p *pod) holds(now time.Time) string {
	within := func(start time.Time, limit time.Duration, reason string) string {
		if now.Before(start.Add(limit)) {
			return "pod " + p.name() + reason
		}
		return ""
	}
	ready := p.Status.Conditions.get("Ready")
	restarted := slices.ContainsFunc(p.containers(), func(c containerStatus) bool { return c.RestartCount > 0 })
	switch {
	case p.Metadata.Labels.AutoPause == layout.AutoPauseHold && !p.finished():
		return "pod " + p.name() + sleepstate.LabelledHold
	case !p.Metadata.DeletionTimestamp.IsZero():
		// The timestamp is the end of the grace period.
		return within(p.Metadata.DeletionTimestamp, StuckLimit, " is terminating")
	case p.finished() && !p.ignored() && slices.Contains(p.Metadata.Finalizers, jobTracking):
		// Its Job still counts it as active, and may owe another pod.
		return within(latest(p.Metadata.CreationTimestamp, ready.LastTransitionTime), StuckLimit, " is running a Job")
	case p.finished():
		return ""
	case p.stuck() || restarted && ready.Status != "True" && !p.stuckSince.IsZero():
		if p.ignored() {
			return ""
		}
		return within(p.stuckSince, StuckLimit, " is failing")
	case !p.ignored() && p.ownedBy("Job") && len(p.running()) > 0:
		return "pod " + p.name() + " is running a Job"
	case p.starting():
		return within(latest(p.Metadata.CreationTimestamp, ready.LastTransitionTime), StartLimit, " is starting")
	case !p.ignored() && !slices.ContainsFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return !p.done(c) }):
		// The kubelet stops the sandbox before it reports the pod as finished.
		return within(p.lastExit(), StuckLimit, " is terminating")
	}
	return ""
}

// inherit carries the start of a run of trouble over from the pod's last version, which may be nil.
func (p *pod) inherit(old *pod, now time.Time) {
	if old != nil {
		if ready := old.Status.Conditions.get("Ready"); ready.Status != "True" || now.Sub(ready.LastTransitionTime) < recoveryTime {
			p.stuckSince = old.stuckSince
		}
	}
	if p.stuckSince.IsZero() && p.stuck() {
		p.stuckSince = now
	}
}

func (p *pod) ownedBy(kind string) bool {
	return slices.ContainsFunc(p.Metadata.OwnerReferences, func(o owner) bool { return o.Kind == kind })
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
func (j *job) holds(now time.Time) string {
	if j.ignored() || j.Spec.Template.ignored() || j.Spec.Suspend || j.Status.Active > 0 ||
		j.Status.Conditions.is("Complete") || j.Status.Conditions.is("Failed") || !now.Before(j.seen.Add(StartLimit)) {
		return ""
	}
	return "job " + j.name() + " is waiting for a pod"
}

// holds covers the wait for minReadySeconds, during which every pod looks settled.
func (r *rollout) holds(time.Time) string {
	if s := r.Status; r.ignored() || r.Spec.MinReadySeconds == 0 || s.ReadyReplicas+s.NumberReady <= s.AvailableReplicas+s.NumberAvailable {
		return ""
	}
	return r.name() + " is rolling out"
}

// holds needs no look at the label, as only the namespaces that have it are watched.
func (n *namespace) holds(time.Time) string {
	return "namespace " + n.Metadata.Name + sleepstate.LabelledHold
}

// due returns the next run that has not been started, or zero if there is none to wake for.
func (c *cronJob) due(now time.Time) time.Time {
	if c.Spec.Suspend || c.ignored() || c.Spec.JobTemplate.Spec.Template.ignored() {
		return time.Time{}
	}
	text := c.Spec.Schedule
	if c.Spec.TimeZone != "" {
		text = "TZ=" + c.Spec.TimeZone + " " + text
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return time.Time{} // Its controller uses the same parser, and never runs it.
	}
	last := latest(c.Metadata.CreationTimestamp, c.Status.LastScheduleTime)
	from := latest(last, now.Add(-cronLag))
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok {
		// "@every" counts from the last run, not from the top of the hour.
		from = last.Add(from.Sub(last).Truncate(every.Delay))
	}
	// A schedule with no zone is in the node's, as it is for the controller.
	return schedule.Next(from.Local())
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
