// Package workload follows a cluster's objects, to say which work must finish
// before a sleep, what must end one, and whose an address is.
package workload

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// Events tells the cache's owner of changes. No lock is held during a call.
type Events struct {
	// Progress says that a piece of work has begun or ended.
	Progress func(sleep.Reason)
	// Changed says that Ports may have a new answer.
	Changed func()
}

// Config says whose view a cache is.
type Config struct {
	Node         string
	ControlPlane bool
	Scope        sleepstate.Scope
}

// Cache is one node's view. The control plane's covers the whole cluster, and
// a worker's only the Services and its own pods, unless controllers freeze.
type Cache struct {
	config Config
	events Events

	mu         sync.Mutex
	pods       table[pod]
	jobs       table[job]
	cronJobs   table[cronJob]
	services   table[service]
	nodes      table[node]
	leases     table[lease]
	namespaces table[namespace]
	// The tables from here on stay empty unless controllers freeze.
	autoscalers table[autoscaler]
	rollouts    [len(rolloutKinds)]table[rollout]
	// controllers has the UIDs of the pods that have been judged to be one.
	controllers []string
}

var rolloutKinds = [...]string{"deployments", "statefulsets", "daemonsets"}

// New returns a cache that is empty until Run.
func New(config Config, events Events) *Cache {
	c := &Cache{config: config, events: events}
	c.pods = newTable(c, func(p, old *pod, now time.Time) {
		p.inherit(old, now)
		if job := c.jobs.rows[p.Metadata.Labels.JobUID]; job != nil {
			p.scheduled = job.ownedBy("CronJob")
		}
	}, (*pod).holds)
	c.jobs = newTable(c, func(j, old *job, now time.Time) {
		if j.seen = now; old != nil && old.Metadata.ResourceVersion == j.Metadata.ResourceVersion {
			j.seen = old.seen
		}
	}, (*job).holds)
	c.leases = newTable(c, func(l, old *lease, now time.Time) {
		if l.seen = now; old != nil && old.Metadata.ResourceVersion == l.Metadata.ResourceVersion {
			l.seen = old.seen
		}
	}, nil)
	c.cronJobs, c.services, c.nodes = newTable[cronJob](c, nil, nil), newTable[service](c, nil, nil), newTable[node](c, nil, nil)
	c.namespaces, c.autoscalers = newTable(c, nil, (*namespace).holds), newTable[autoscaler](c, nil, nil)
	for i := range c.rollouts {
		c.rollouts[i] = newTable(c, nil, (*rollout).holds)
	}
	return c
}

// Run keeps the cache current until ctx ends.
func (c *Cache) Run(ctx context.Context, api *kubeapi.Client) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { kubeapi.Watch(ctx, api, "/api/v1/services", nil, &c.services) })
	var whichPods url.Values
	if c.config.Scope == sleepstate.ScopeControllers {
		wg.Go(func() { kubeapi.Watch(ctx, api, "/apis/autoscaling/v2/horizontalpodautoscalers", nil, &c.autoscalers) })
	} else if !c.config.ControlPlane {
		whichPods = url.Values{"fieldSelector": {"spec.nodeName=" + c.config.Node}}
	}
	wg.Go(func() { kubeapi.Watch(ctx, api, "/api/v1/pods", whichPods, &c.pods) })
	if !c.config.ControlPlane {
		return
	}
	if c.config.Scope == sleepstate.ScopeControllers {
		for i, kind := range rolloutKinds {
			wg.Go(func() { kubeapi.Watch(ctx, api, "/apis/apps/v1/"+kind, nil, &c.rollouts[i]) })
		}
	}
	held := url.Values{"labelSelector": {layout.AutoPauseLabel + "=" + layout.AutoPauseHold}}
	wg.Go(func() { kubeapi.Watch(ctx, api, "/api/v1/namespaces", held, &c.namespaces) })
	wg.Go(func() { kubeapi.Watch(ctx, api, "/api/v1/nodes", nil, &c.nodes) })
	wg.Go(func() { kubeapi.Watch(ctx, api, "/apis/batch/v1/jobs", nil, &c.jobs) })
	wg.Go(func() { kubeapi.Watch(ctx, api, "/apis/batch/v1/cronjobs", nil, &c.cronJobs) })
	kubeapi.Watch(ctx, api, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", nil, &c.leases)
}

// Reasons lists the unfinished work. A cache that is out of date is a reason itself.
func (c *Cache) Reasons() []sleep.Reason {
	c.mu.Lock()
	defer c.mu.Unlock()
	errs := []error{c.pods.err, c.services.err}
	if c.config.ControlPlane {
		errs = append(errs, c.jobs.err, c.cronJobs.err, c.nodes.err, c.leases.err, c.namespaces.err)
	}
	for _, err := range errs {
		if err != nil {
			return []sleep.Reason{sleep.Because(sleep.Work, "node "+c.config.Node+" cannot read the API: "+err.Error())}
		}
	}
	if !c.config.ControlPlane {
		return nil
	}
	now := time.Now()
	reasons := slices.Concat(c.pods.reasons(now), c.jobs.reasons(now), c.namespaces.reasons(now))
	for i := range c.rollouts {
		reasons = append(reasons, c.rollouts[i].reasons(now)...)
	}
	for _, cron := range c.cronJobs.rows {
		if due, _ := cron.due(now); !due.IsZero() && due.Sub(now) <= cronLead {
			reasons = append(reasons, sleep.Because(sleep.Routine, "cronjob "+cron.name()+" is due"))
		}
	}
	// Sleeping protects a Ready node from being reported, so a silent one must be judged first.
	for _, l := range c.leases.rows {
		if now.Sub(l.seen) > heartbeatLimit && c.ready(l.Metadata.Name) {
			reasons = append(reasons, sleep.Because(sleep.Heartbeat, "node "+l.Metadata.Name+" is late with its heartbeat"))
		}
	}
	return reasons
}

// Ready reports whether a node is registered and Ready.
func (c *Cache) Ready(nodeName string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ready(nodeName)
}

func (c *Cache) ready(nodeName string) bool {
	for _, n := range c.nodes.rows {
		if n.Metadata.Name == nodeName {
			return n.Status.Conditions.is("Ready")
		}
	}
	return false
}

// controllersVisit keeps the timers of controllers from being more than an hour late.
const controllersVisit = 55 * time.Minute

// Alarms lists the errands that are known beforehand.
func (c *Cache) Alarms() []sleep.Alarm {
	c.mu.Lock()
	defer c.mu.Unlock()
	var alarms []sleep.Alarm
	for _, cron := range c.cronJobs.rows {
		if due, every := cron.due(time.Now()); !due.IsZero() {
			alarms = append(alarms, sleep.Alarm{Name: "cronjob " + cron.name(), At: due.Add(-cronLead / 2), Every: every, Punctual: true})
		}
	}
	for _, scaler := range c.autoscalers.rows {
		if scaler.needsVisits() {
			alarms = append(alarms, sleep.Alarm{Name: "autoscaler " + scaler.name(), Every: autoscalerVisit})
		}
	}
	var hasTimers bool
	for _, p := range c.pods.rows {
		// A cluster with nothing but its built-in addons has no timer that anyone waits for.
		hasTimers = hasTimers || p.Metadata.Labels.AutoPause != layout.AutoPauseIgnore
		if p.refreshAt.After(time.Now()) {
			alarms = append(alarms, sleep.Alarm{Name: "a change to a volume of pod " + p.name(), At: p.refreshAt, Visit: true})
		}
		if due, backOff := p.restartDue(); due.Add(restartLimit).After(time.Now()) {
			alarms = append(alarms, sleep.Alarm{Name: "the restart of pod " + p.name(), At: due, Every: backOff})
		}
	}
	if hasTimers && c.config.Scope != sleepstate.ScopeAll {
		alarms = append(alarms, sleep.Alarm{Name: "the controllers' timers", Every: controllersVisit})
	}
	slices.SortFunc(alarms, func(a, b sleep.Alarm) int { return strings.Compare(a.Name, b.Name) })
	return alarms
}
