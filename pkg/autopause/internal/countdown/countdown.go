// Package countdown decides when a cluster sleeps and wakes. It has one timer
// and one goroutine, whatever the traffic.
package countdown

import (
	"context"
	"errors"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

const (
	// recheckTime bounds how late a reason that ends with no event is noticed.
	recheckTime = 10 * time.Second
	// briefThawTime is how long a briefly thawed cluster runs before it may freeze again.
	briefThawTime = 300 * time.Millisecond
	// briefThawLimit is how long a reason may prolong a brief thaw before that counts as a wake.
	briefThawLimit = 5 * time.Second
)

// ErrBusy is how Freeze says that something needs the cluster after all.
var ErrBusy = errors.New("the cluster is in use")

// Cause is who needs the cluster.
type Cause struct {
	Name string
	// APIFirst says that the caller most likely needs only the API server.
	APIFirst bool `json:",omitempty"`
	// FromNode says that a frozen pod was called from a node's address, as the API server would.
	FromNode bool `json:",omitempty"`
}

// Cluster is what a Countdown drives. Only Reasons is called concurrently.
type Cluster interface {
	// Reasons lists what needs the cluster now.
	Reasons(ctx context.Context) []sleepstate.Reason
	// Freeze puts the cluster to sleep. Activity cancels ctx. Wake follows any error.
	Freeze(ctx context.Context) error
	// Wake ends a sleep, a brief thaw or a failed Freeze.
	Wake(Cause)
	// ThawBriefly lets a sleeping cluster run for a moment. Freeze or Wake follows.
	ThawBriefly()
}

// Totals is what has happened so far.
type Totals struct {
	Wakes       int
	LastWokenBy string
	Paused      time.Duration
}

// Report is the state at one moment.
type Report struct {
	Totals
	Asleep  bool
	Reasons []sleepstate.Reason
	// PausesIn applies when the cluster is awake and has no reason.
	PausesIn   time.Duration
	Suggestion sleepstate.Suggestion
}

type phase int

const (
	awake phase = iota
	asleep
	brieflyThawed
)

// Countdown freezes a cluster one interval after it was last needed.
type Countdown struct {
	cluster       Cluster
	interval      time.Duration
	touched       chan struct{}
	thawedBriefly chan struct{}
	syncs         chan chan struct{}

	// Only Run uses these.
	timer    *time.Timer
	held     bool
	thawedAt time.Time

	mu sync.Mutex
	// pending is the first activity that Run has not handled.
	pending  *Cause
	abort    context.CancelFunc
	phase    phase
	deadline time.Time
	sleptAt  time.Time
	totals   Totals
	failure  error
	since    map[sleepstate.Reason]time.Time
}

// New returns a countdown for a cluster that is awake, carrying on from totals.
func New(cluster Cluster, interval time.Duration, totals Totals) *Countdown {
	return &Countdown{
		cluster: cluster, interval: interval, totals: totals, deadline: time.Now().Add(interval),
		touched: make(chan struct{}, 1), thawedBriefly: make(chan struct{}, 1), syncs: make(chan chan struct{}),
	}
}

// Touch records activity: it wakes the cluster and restarts the interval. It never blocks.
func (c *Countdown) Touch(cause Cause) {
	c.mu.Lock()
	c.deadline = time.Now().Add(c.interval)
	if c.pending == nil {
		c.pending = &cause
	}
	if c.abort != nil {
		c.abort()
	}
	c.mu.Unlock()
	signal(c.touched)
}

// ThawBriefly lets a sleeping cluster answer a keep-alive, which is not a wake. It never blocks.
func (c *Countdown) ThawBriefly() { signal(c.thawedBriefly) }

// Sync returns once every earlier Touch has taken effect.
func (c *Countdown) Sync(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case c.syncs <- done:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run drives the cluster until ctx ends. It leaves the cluster as it is then.
func (c *Countdown) Run(ctx context.Context) {
	c.timer = time.NewTimer(c.remaining())
	defer c.timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.touched:
			c.handleTouch()
		case done := <-c.syncs:
			c.handleTouch()
			close(done)
		case <-c.thawedBriefly:
			if c.phase == asleep {
				c.enter(brieflyThawed)
				c.thawedAt = time.Now()
				c.cluster.ThawBriefly()
				c.timer.Reset(briefThawTime)
			}
		case <-c.timer.C:
			c.expire(ctx)
		}
	}
}

func (c *Countdown) handleTouch() {
	c.mu.Lock()
	cause := c.pending
	c.pending = nil
	c.mu.Unlock()
	if cause == nil {
		return
	}
	if c.phase != awake {
		c.wake(*cause)
	}
	c.held = false
	c.timer.Reset(c.remaining())
}

// expire leaves the timer stopped only when the cluster is asleep or a touch is pending.
func (c *Countdown) expire(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.mu.Lock()
	c.abort = cancel
	if c.pending != nil {
		cancel()
	}
	c.mu.Unlock()
	if ctx.Err() != nil {
		return
	}

	reasons := c.cluster.Reasons(ctx)
	if ctx.Err() != nil {
		return
	}
	c.note(reasons)
	switch {
	case len(reasons) > 0 && c.phase == brieflyThawed && time.Since(c.thawedAt) < briefThawLimit:
		c.timer.Reset(briefThawTime)
	case len(reasons) > 0:
		if c.phase == brieflyThawed {
			c.wake(Cause{Name: reasons[0].Name})
		}
		c.hold()
	case c.held:
		// The last reason has gone with no event, so the interval counts from now.
		c.held = false
		c.restart()
		c.timer.Reset(c.interval)
	default:
		c.freeze(ctx)
	}
}

func (c *Countdown) freeze(ctx context.Context) {
	err := c.cluster.Freeze(ctx)
	c.mu.Lock()
	c.failure = nil
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrBusy) {
		c.failure = err
		log.Printf("cannot pause: %v", err)
	}
	c.mu.Unlock()
	switch {
	case err == nil:
		if c.phase == awake {
			log.Print("paused")
		}
		c.enter(asleep)
	case c.phase == awake:
		c.cluster.Wake(Cause{})
		c.hold()
	case ctx.Err() == nil:
		c.wake(c.whyNotFrozen(ctx, err))
		c.hold()
	}
}

// whyNotFrozen names what has turned a brief thaw into a wake.
func (c *Countdown) whyNotFrozen(ctx context.Context, err error) Cause {
	if !errors.Is(err, ErrBusy) {
		return Cause{Name: "a failure to pause again"}
	}
	if reasons := c.cluster.Reasons(ctx); len(reasons) > 0 {
		return Cause{Name: reasons[0].Name}
	}
	return Cause{Name: "a short use of the cluster"}
}

func (c *Countdown) hold() {
	c.held = true
	c.restart()
	c.timer.Reset(min(c.interval, recheckTime))
}

func (c *Countdown) restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = time.Now().Add(c.interval)
}

func (c *Countdown) wake(cause Cause) {
	c.mu.Lock()
	c.totals = c.totalsLocked()
	c.totals.Wakes++
	c.totals.LastWokenBy = cause.Name
	c.phase = awake
	c.mu.Unlock()
	c.cluster.Wake(cause)
	log.Printf("woken by %s", cause.Name)
}

func (c *Countdown) enter(p phase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == awake {
		// Wall time, which goes on while a laptop is shut.
		c.sleptAt = time.Now().Round(0)
	}
	c.phase = p
}

func (c *Countdown) remaining() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(time.Until(c.deadline), 0)
}

// note remembers since when each reason has been seen, and suggests a setting against an old connection from the host.
func (c *Countdown) note(reasons []sleepstate.Reason) (suggestion sleepstate.Suggestion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	long := min(max(5*c.interval, 30*time.Second), 30*time.Minute)
	since := map[sleepstate.Reason]time.Time{}
	for _, reason := range reasons {
		first, seen := c.since[reason]
		if !seen {
			first = time.Now()
		}
		since[reason] = first
		if reason.Kind == sleepstate.HostClient && time.Since(first) >= long {
			suggestion = sleepstate.SuggestIgnoreIdle
		}
	}
	c.since = since
	return suggestion
}

// Totals includes the sleep that is going on.
func (c *Countdown) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.totalsLocked()
}

func (c *Countdown) totalsLocked() Totals {
	totals := c.totals
	if c.phase != awake {
		totals.Paused += max(time.Since(c.sleptAt), 0)
	}
	return totals
}

// Report neither wakes the cluster nor moves the timer.
func (c *Countdown) Report(ctx context.Context) Report {
	c.mu.Lock()
	report := Report{Totals: c.totalsLocked(), Asleep: c.phase != awake}
	failure := c.failure
	c.mu.Unlock()
	if report.Asleep {
		return report
	}
	report.Reasons = c.cluster.Reasons(ctx)
	report.Suggestion = c.note(report.Reasons)
	if failure != nil {
		report.Reasons = append(report.Reasons, sleepstate.Working("pausing failed: "+failure.Error()))
	}
	slices.SortFunc(report.Reasons, func(a, b sleepstate.Reason) int { return strings.Compare(a.Name, b.Name) })
	report.Reasons = slices.Compact(report.Reasons)
	report.PausesIn = c.remaining()
	return report
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
