//go:build linux

// Package cluster freezes and thaws all nodes in the right order. It is the sleep.Cluster of the control plane's daemon.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/autopause/internal/activity"
	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/keepready"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/wait"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

const (
	// headStart is how long the API server has the CPU to itself after a long
	// sleep. Every other component's timers are overdue, and would slow the first call.
	headStart = 150 * time.Millisecond
	// maxHeadStart is for a slow machine. It is shorter than the API server's
	// timeouts for a kubelet or an extension server, which are still frozen.
	maxHeadStart  = 3 * time.Second
	surveyTimeout = 8 * time.Second
	markTimeout   = 20 * time.Second
	freezeTimeout = 40 * time.Second
)

// Node is the control plane's own agent.
type Node interface {
	Survey(ctx context.Context) []sleep.Reason
	AwaitNoRequests(ctx context.Context) error
	InFlight() bool
	Clients() agent.Clients
	Freeze(ctx context.Context) error
	FreezePods(ctx context.Context, uids []string) error
	FreezeAPI(ctx context.Context) error
	ThawAPI()
	Thaw()
	PageOut(ctx context.Context) error
}

// Hub reaches the workers' agents.
type Hub interface {
	Survey(ctx context.Context, worker string, controllers []string) ([]sleep.Reason, conduct.Records, error)
	Freeze(ctx context.Context, worker string, controllers []string) error
	FreezePods(ctx context.Context, worker string, uids []string) error
	PageOut(ctx context.Context, worker string) error
	Thaw()
}

// Pods is what is needed of a workload.Cache.
type Pods interface {
	Pods() []workload.Pod
	SetControllers(uids []string)
	Ready(node string) bool
	Alarms() []sleep.Alarm
}

// Units are the components that can be stopped.
type Units interface {
	Stoppable() int64
	Stop(ctx context.Context) error
	Start(again bool)
}

// Config has the parts of a cluster.
type Config struct {
	// Name is the control plane's node.
	Name    string
	Scope   sleepstate.Scope
	Node    Node
	Workers []string
	Hub     Hub
	Pods    Pods
	Ledger  *conduct.Ledger
	// Observer is for scope=controllers.
	Observer *activity.Observer
	API      *kubeapi.Client
	Units
	// Held reports whether the cluster is paused by hand.
	Held func() bool
	// Changed is told of each sleep and each wake.
	Changed func()
}

// scope is the part of the work that depends on what freezes.
type scope interface {
	// reasons are those that no node reports.
	reasons() []sleep.Reason
	calls() sleep.Calls
	// prepare comes before any node freezes, and finish after all have. These pods are to freeze.
	prepare(ctx context.Context, uids []string) error
	finish(ctx context.Context, uids []string) error
	// resume comes between the API server's thaw and the nodes'.
	resume(ctx context.Context, longSleep bool)
}

// wholeNodes is a scope in which each node's own freeze is all there is to do.
type wholeNodes struct{}

func (wholeNodes) reasons() []sleep.Reason                 { return nil }
func (wholeNodes) calls() sleep.Calls                      { return sleep.Calls{} }
func (wholeNodes) prepare(context.Context, []string) error { return nil }
func (wholeNodes) finish(context.Context, []string) error  { return nil }
func (wholeNodes) resume(context.Context, bool)            {}

// Cluster implements sleep.Cluster.
type Cluster struct {
	Config
	scope   scope
	notices notices

	mu sync.Mutex
	// verdict is the last survey's, and frozen has the pods of the last freeze.
	verdict conduct.Verdict
	frozen  []frozenPod
}

// New returns a cluster that has not been surveyed yet.
func New(config Config) *Cluster {
	c := &Cluster{Config: config, scope: wholeNodes{}}
	if config.Scope == sleepstate.ScopeControllers {
		c.scope = controllers{c}
	}
	return c
}

func (c *Cluster) lastVerdict() conduct.Verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.verdict
}

// Survey also judges which pods would freeze. A broken node holds the cluster only until it is reported as NotReady.
func (c *Cluster) Survey(ctx context.Context) []sleep.Reason {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	if c.Held() {
		return c.Node.Survey(ctx)
	}
	answers, controllers := make([][]sleep.Reason, len(c.Workers)+1), c.lastVerdict().UIDs()
	var wg sync.WaitGroup
	for i, name := range c.Workers {
		wg.Go(func() {
			reasons, records, err := c.Hub.Survey(ctx, name, controllers)
			if c.Ledger.Merge(records); err != nil {
				reasons = append(reasons, sleep.Because(sleep.Broken, "node "+name+": "+err.Error()))
			}
			answers[i+1] = c.unlessReported(name, reasons)
		})
	}
	answers[0] = slices.Concat(c.scope.reasons(), c.unlessReported(c.Name, c.Node.Survey(ctx)))
	wg.Wait()

	var records conduct.Records
	if c.Scope == sleepstate.ScopeControllers {
		records = c.Ledger.Records()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.verdict = conduct.Judge(c.Pods.Pods(), records)
	c.Pods.SetControllers(c.verdict.UIDs())
	return slices.Concat(answers...)
}

func (c *Cluster) unlessReported(node string, reasons []sleep.Reason) []sleep.Reason {
	return slices.DeleteFunc(reasons, func(r sleep.Reason) bool { return r.Kind == sleep.Broken && !c.Pods.Ready(node) })
}

// Alarms adds to the workload's a second look at the controllers that were too busy to freeze.
func (c *Cluster) Alarms() []sleep.Alarm {
	alarms := c.Pods.Alarms()
	if c.lastVerdict().Busy {
		alarms = append(alarms, sleep.Alarm{Name: "a controller with work of its own", At: time.Now().Round(0).Add(conduct.Rest)})
	}
	return alarms
}

// Calls implements sleep.Cluster.
func (c *Cluster) Calls() sleep.Calls { return c.scope.calls() }

// Announce keeps the nodes Ready, and tells the pods that are to freeze.
func (c *Cluster) Announce(ctx context.Context) error {
	// A write that was cut short could land after the next Resume had looked.
	markCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
	defer cancel()
	c.notices.post(ctx, c.API, c.toFreeze())
	c.Changed()
	return keepready.Mark(markCtx, c.API)
}

// Resume implements sleep.Cluster. Like Announce, it is never cut short.
func (c *Cluster) Resume(ctx context.Context) error {
	if c.Changed(); c.Held() || ctx.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
	defer cancel()
	return keepready.Unmark(ctx, c.API)
}

// Freeze takes the workers first, so that nothing on them meets a frozen API server.
func (c *Cluster) Freeze(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	uids, pods := c.lastVerdict().UIDs(), c.toFreeze()
	if err := c.scope.prepare(ctx, uids); err != nil {
		return err
	}
	for attempt := 1; len(c.Workers) > 0; attempt++ {
		err := c.Node.AwaitNoRequests(ctx)
		if err = errors.Join(err, c.onWorkers(func(worker string) error { return c.Hub.Freeze(ctx, worker, uids) })); err != nil {
			return err
		}
		// Only here can it be seen whether a worker's pod was stopped in the middle of an API call.
		if c.Scope != sleepstate.ScopeAll || attempt == 3 || !c.Node.InFlight() {
			break
		}
		c.Hub.Thaw()
	}
	if err := c.Node.Freeze(ctx); err != nil {
		return err
	}
	if err := c.scope.finish(ctx, uids); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// A survey for a status may have come to another verdict meanwhile.
	c.Pods.SetControllers(uids)
	c.frozen = pods
	go debug.FreeOSMemory()
	return nil
}

// onWorkers passes over a worker that is cut off and already reported as NotReady.
func (c *Cluster) onWorkers(do func(worker string) error) error {
	var group errgroup.Group
	for _, name := range c.Workers {
		group.Go(func() error {
			err := do(name)
			switch {
			case err == nil || errors.Is(err, link.ErrNoLink) && !c.Pods.Ready(name):
				return nil
			case errors.Is(err, link.ErrNoLink):
				return sleep.ErrBusy
			}
			return fmt.Errorf("node %s: %w", name, err)
		})
	}
	return group.Wait()
}

// onAllNodes works on them all at once.
func (c *Cluster) onAllNodes(local func() error, remote func(worker string) error) error {
	done := make(chan error)
	go func() { done <- local() }()
	return errors.Join(c.onWorkers(remote), <-done)
}

// FreezeAPI implements sleep.Cluster.
func (c *Cluster) FreezeAPI(ctx context.Context) error { return c.Node.FreezeAPI(ctx) }

// ThawAPI implements sleep.Cluster.
func (c *Cluster) ThawAPI() { c.Node.ThawAPI() }

// HeadStart times one call of its own, and leaves the caller time for a few.
func (c *Cluster) HeadStart(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxHeadStart)
	defer cancel()
	start := time.Now()
	_ = c.API.Get(ctx, "/version", new(struct{})) // Only the time matters.
	took := time.Since(start)
	wait.For(ctx, max(headStart-took, 2*took))
}

// ThawRest implements sleep.Cluster.
func (c *Cluster) ThawRest(ctx context.Context, longSleep bool) {
	c.scope.resume(ctx, longSleep)
	c.Node.Thaw()
	c.Hub.Thaw()
}

// PageOut implements sleep.Cluster.
func (c *Cluster) PageOut(ctx context.Context) error {
	return c.onAllNodes(func() error { return c.Node.PageOut(ctx) }, func(worker string) error { return c.Hub.PageOut(ctx, worker) })
}
