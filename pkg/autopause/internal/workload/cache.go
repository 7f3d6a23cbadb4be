// Package workload follows a cluster's objects, to say which work must finish
// before a sleep, what must end one, and whose an address is.
package workload

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// Events tells the cache's owner of changes. No lock is held during a call.
type Events struct {
	// Progress says that a piece of work has begun or ended.
	Progress func(name string)
	// Changed says that Ports may have a new answer.
	Changed func()
}

// Cache is one node's view. The control plane's covers the whole cluster, and
// a worker's only the Services and its own pods, unless controllers freeze.
type Cache struct {
	node         string
	controlPlane bool
	events       Events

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
	// controllers has the UIDs of the pods that are known to be one, and since when.
	controllers map[string]time.Time
}

var rolloutKinds = [...]string{"deployments", "statefulsets", "daemonsets"}

// Pod identifies a pod.
type Pod struct {
	// UID is empty if only its address is known.
	UID string
	// Name is "namespace/name".
	Name string
	// Ignored pods neither wake the cluster nor keep it awake.
	Ignored bool
	// Freezes says that it freezes with the control plane, as a controller or by its label.
	Freezes bool
	// Addr is the node's own for a pod on the node's network.
	Addr netip.Addr
	Node string
}

func (c *Cache) identity(p *pod) Pod {
	_, controller := c.controllers[p.Metadata.UID]
	label := p.Metadata.Labels.AutoPause
	freezes := label == layout.AutoPauseFreeze || controller && label != layout.AutoPauseIgnore
	return Pod{UID: p.Metadata.UID, Name: p.name(), Ignored: p.ignored(), Freezes: freezes, Addr: p.Status.PodIP, Node: p.Spec.NodeName}
}

// Container is a container that its pod's status gives as running.
type Container struct {
	Pod Pod
	ID  string
}

// New returns a cache that is empty until Run.
func New(nodeName string, controlPlane bool, events Events) *Cache {
	c := &Cache{node: nodeName, controlPlane: controlPlane, events: events, controllers: map[string]time.Time{}}
	c.pods = newTable(c, (*pod).inherit, (*pod).holds)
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
func (c *Cache) Run(ctx context.Context, api *kubeapi.Client, scope sleepstate.Scope) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { kubeapi.Watch(ctx, api, "/api/v1/services", nil, &c.services) })
	var whichPods url.Values
	if scope == sleepstate.ScopeControllers {
		wg.Go(func() { kubeapi.Watch(ctx, api, "/apis/autoscaling/v2/horizontalpodautoscalers", nil, &c.autoscalers) })
	} else if !c.controlPlane {
		whichPods = url.Values{"fieldSelector": {"spec.nodeName=" + c.node}}
	}
	wg.Go(func() { kubeapi.Watch(ctx, api, "/api/v1/pods", whichPods, &c.pods) })
	if !c.controlPlane {
		return
	}
	if scope == sleepstate.ScopeControllers {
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

// LateHeartbeat ends the reason that a silent node gives.
const LateHeartbeat = " is late with its heartbeat"

// Reasons lists the unfinished work. A cache that is out of date is a reason itself.
func (c *Cache) Reasons() []sleepstate.Reason {
	c.mu.Lock()
	defer c.mu.Unlock()
	errs := []error{c.pods.err, c.services.err}
	if c.controlPlane {
		errs = append(errs, c.jobs.err, c.cronJobs.err, c.nodes.err, c.leases.err, c.namespaces.err)
	}
	for _, err := range errs {
		if err != nil {
			return []sleepstate.Reason{sleepstate.Working("node " + c.node + " cannot read the API: " + err.Error())}
		}
	}
	if !c.controlPlane {
		return nil
	}
	now := time.Now()
	reasons := slices.Concat(c.pods.reasons(now), c.jobs.reasons(now), c.namespaces.reasons(now))
	for i := range c.rollouts {
		reasons = append(reasons, c.rollouts[i].reasons(now)...)
	}
	for _, cron := range c.cronJobs.rows {
		if due := cron.due(now); !due.IsZero() && due.Sub(now) <= cronLead {
			reasons = append(reasons, sleepstate.Working("cronjob "+cron.name()+" is due"))
		}
	}
	// Sleeping protects a Ready node from being reported, so a silent one must be judged first.
	for _, l := range c.leases.rows {
		if now.Sub(l.seen) > heartbeatLimit && c.ready(l.Metadata.Name) {
			reasons = append(reasons, sleepstate.Working("node "+l.Metadata.Name+LateHeartbeat))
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

// Alarm returns when to wake for the next CronJob or autoscaler, and its name. The time is zero if there is none.
func (c *Cache) Alarm() (at time.Time, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cron := range c.cronJobs.rows {
		if due := cron.due(time.Now()); !due.IsZero() && (at.IsZero() || due.Add(-cronLead/2).Before(at)) {
			at, name = due.Add(-cronLead/2), "cronjob "+cron.name()
		}
	}
	for _, scaler := range c.autoscalers.rows {
		if due := time.Now().Add(autoscalerVisit); scaler.needsVisits() && (at.IsZero() || due.Before(at)) {
			at, name = due, "autoscaler "+scaler.name()
		}
	}
	return at, name
}

// PodAt finds the pod with an address. One that has not reported its address yet is not ignored.
func (c *Cache) PodAt(addr netip.Addr) Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := Pod{Name: addr.String()}
	for _, p := range c.pods.rows {
		if p.Status.PodIP == addr && !p.finished() {
			found = c.identity(p)
			if p.Metadata.DeletionTimestamp.IsZero() {
				break
			}
		}
	}
	return found
}

// PodWithUID finds a pod by its UID. An unknown one is not ignored.
func (c *Cache) PodWithUID(uid string) Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, ok := c.pods.rows[uid]; ok {
		return c.identity(p)
	}
	return Pod{UID: uid, Name: uid}
}

// Containers lists this node's containers that are meant to keep running.
func (c *Cache) Containers() []Container {
	var containers []Container
	c.eachLocal(func(p *pod) {
		for _, status := range p.running() {
			if _, id, ok := strings.Cut(status.ContainerID, "://"); ok && p.Metadata.DeletionTimestamp.IsZero() {
				containers = append(containers, Container{Pod: c.identity(p), ID: id})
			}
		}
	})
	return containers
}

// PodsToFreeze lists this node's pods that freeze with the control plane.
func (c *Cache) PodsToFreeze() []Pod {
	var pods []Pod
	c.eachLocal(func(p *pod) {
		if pod := c.identity(p); pod.Freezes {
			pods = append(pods, pod)
		}
	})
	return pods
}

// Ports lists, in order, the node ports and host ports that lead from this node to an app.
func (c *Cache) Ports() []uint16 {
	var ports []uint16
	c.eachLocal(func(p *pod) {
		for _, spec := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
			for _, port := range spec.Ports {
				ports = append(ports, port.HostPort)
			}
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.services.rows {
		for _, port := range s.Spec.Ports {
			ports = append(ports, port.NodePort)
		}
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port uint16) bool { return port == 0 })
}

func (c *Cache) eachLocal(visit func(*pod)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods.rows {
		if p.Spec.NodeName == c.node && !p.finished() {
			visit(p)
		}
	}
}

var errNotListed = errors.New("no answer yet")

// table is one collection, by UID. It implements kubeapi.Sink.
type table[T kubeapi.Object] struct {
	cache *Cache
	// prepare completes a new version of an object from the old one. It may be nil.
	prepare func(row, old *T, now time.Time)
	// holds says why a row keeps the cluster awake. It may be nil.
	holds func(row *T, now time.Time) string
	rows  map[string]*T
	err   error
}

func newTable[T kubeapi.Object](c *Cache, prepare func(row, old *T, now time.Time), holds func(*T, time.Time) string) table[T] {
	return table[T]{cache: c, prepare: prepare, holds: holds, rows: map[string]*T{}, err: errNotListed}
}

func (t *table[T]) Replace(all []*T) {
	t.cache.mu.Lock()
	rows := make(map[string]*T, len(all))
	for _, row := range all {
		uid := (*row).Meta().UID
		if rows[uid] = row; t.prepare != nil {
			t.prepare(row, t.rows[uid], time.Now())
		}
	}
	t.rows, t.err = rows, nil
	t.cache.mu.Unlock()
	t.cache.events.Changed()
}

func (t *table[T]) Put(row *T) { t.change((*row).Meta().UID, row) }

func (t *table[T]) Delete(row *T) { t.change((*row).Meta().UID, nil) }

func (t *table[T]) Fail(err error) {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	t.err = err
}

func (t *table[T]) change(uid string, row *T) {
	now := time.Now()
	t.cache.mu.Lock()
	old := t.rows[uid]
	if row == nil {
		delete(t.rows, uid)
	} else if t.rows[uid] = row; t.prepare != nil {
		t.prepare(row, old, now)
	}
	before, after := t.reason(old, now), t.reason(row, now)
	t.cache.mu.Unlock()

	t.cache.events.Changed()
	if (before == "") != (after == "") && t.cache.controlPlane {
		t.cache.events.Progress(before + after)
	}
}

func (t *table[T]) reason(row *T, now time.Time) string {
	if row == nil || t.holds == nil {
		return ""
	}
	return t.holds(row, now)
}

func (t *table[T]) reasons(now time.Time) []sleepstate.Reason {
	var reasons []sleepstate.Reason
	for _, row := range t.rows {
		if reason := t.reason(row, now); reason != "" {
			reasons = append(reasons, sleepstate.Working(reason))
		}
	}
	return reasons
}
