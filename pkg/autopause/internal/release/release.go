// Package release gives a node's memory back once it has slept for long.
//
// It first pages out what it can. Without swap that leaves the heaps, of which
// the API server's is half, so it then stops the components that keep no state
// of their own. etcd, the kubelet and addons' units only ever freeze: a kubelet
// that restarts would report its pods as not ready.
package release

import (
	"context"
	"log"
	"sync"
	"time"
)

const (
	// worthStopping is the least memory for which a slower wake is a fair price.
	worthStopping = 64 << 20
	// retryTime is how often it looks again whether the control plane can be stopped.
	retryTime = time.Minute
	// reconnectTime is a little over the first back-off of a client whose watch has broken.
	reconnectTime = 2 * time.Second
	// minSettleTime is the least time that the controllers get to catch up after a start.
	minSettleTime = 10 * time.Second
	// minAlarmLead is the least time before an alarm at which a stopped control plane is started.
	minAlarmLead = 30 * time.Second
	// clockCheck bounds how late an alarm is after a laptop was shut, during which timers stand still.
	clockCheck = 10 * time.Second
)

// ControlPlane is the components that can be stopped.
type ControlPlane interface {
	// InUse returns the bytes that Stop would free.
	InUse() int64
	// Stop changes nothing if it fails, and its error says what is in the way.
	Stop(ctx context.Context) error
	// Start returns when the API serves, or when waiting for that is of no more use.
	Start()
}

// Config describes a node and the setting.
type Config struct {
	// After is how long a sleep must last. Zero is never.
	After   time.Duration
	PageOut func(ctx context.Context) error
	// ControlPlane and Wake are nil on a worker. Wake must not block.
	ControlPlane ControlPlane
	Wake         func(cause string)
}

// Alarm is when something needs the cluster, and its name. The zero time is never.
type Alarm struct {
	At   time.Time
	Name string
}

// State is a node's memory at one moment.
type State struct {
	Released bool
	// Stopped says that the control plane needs starting, and Starting that it has not caught up yet.
	Stopped, Starting bool
	// KeptBy says why memory that is due has not been released.
	KeptBy string
}

// Releaser follows one node's sleeps. Frozen, Thawing and Waking are called one at a time.
type Releaser struct {
	config Config
	// changing is held while the control plane is being stopped or started.
	changing sync.Mutex
	cancel   context.CancelFunc
	due      time.Time

	mu        sync.Mutex
	state     State
	pagedOut  time.Time
	settledAt time.Time
	// startTime is what the last start took. Other waits scale with it, to suit a slow machine.
	startTime time.Duration
}

// New returns the releaser of a node that is awake.
func New(config Config) *Releaser { return &Releaser{config: config, cancel: func() {}} }

// Frozen says that the node has begun a sleep, or goes on with one after a brief thaw.
func (r *Releaser) Frozen(alarm Alarm) {
	if r.config.After == 0 {
		return
	}
	if r.due.IsZero() {
		r.due = time.Now().Add(r.config.After)
	}
	r.cancel()
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	go r.run(ctx, time.Until(r.due), alarm)
}

// Thawing comes before a brief thaw. It reports false if the control plane is stopped, which takes a wake.
func (r *Releaser) Thawing() bool {
	r.cancel()
	r.changing.Lock()
	defer r.changing.Unlock()
	return !r.State().Stopped
}

// Waking comes before any other thaw. Restore must follow, once etcd has been thawed.
func (r *Releaser) Waking() {
	r.Thawing()
	r.due = time.Time{}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pagedOut = time.Time{}
	r.state = State{Released: r.state.Stopped, Stopped: r.state.Stopped, Starting: r.state.Stopped}
}

// Restore starts the control plane if it is stopped. Its clients may thaw afterwards.
func (r *Releaser) Restore() {
	r.changing.Lock()
	defer r.changing.Unlock()
	if !r.State().Stopped {
		return
	}
	began := time.Now()
	r.config.ControlPlane.Start()
	took := time.Since(began)
	log.Printf("started the control plane in %s", took.Round(time.Millisecond))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.startTime, r.settledAt = State{}, took, time.Now().Add(max(minSettleTime, 2*took))
}

// State never waits for a change that is going on.
func (r *Releaser) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.state
	state.Starting = state.Starting || time.Now().Before(r.settledAt)
	return state
}

func (r *Releaser) run(ctx context.Context, wait time.Duration, alarm Alarm) {
	if !sleep(ctx, wait) {
		return
	}
	r.mu.Lock()
	// What brief thaws read back in is paged out again, but not after each of them.
	fresh := !r.pagedOut.IsZero() && time.Since(r.pagedOut) < r.config.After
	lead := max(minAlarmLead, 4*r.startTime)
	r.mu.Unlock()
	var err error
	if !fresh {
		if err = r.config.PageOut(ctx); ctx.Err() != nil {
			return
		} else if err != nil {
			log.Print(err)
		}
		r.update(ctx, func() { r.pagedOut = time.Now() })
	}
	if r.config.ControlPlane == nil {
		r.settle(ctx, err)
		return
	} else if r.config.ControlPlane.InUse() < worthStopping || r.State().Released {
		r.settle(ctx, nil)
		return
	}
	for !r.stop(ctx, alarm, lead) {
		if !sleep(ctx, min(r.config.After, retryTime)) {
			return
		}
	}
	// The clients that still run have reconnected by then, and are done with the code for that.
	if sleep(ctx, reconnectTime) {
		_ = r.config.PageOut(ctx) // A failure has been logged above.
	}
	for !alarm.At.IsZero() && ctx.Err() == nil {
		left := time.Until(alarm.At.Round(0)) - lead
		if left <= 0 {
			r.config.Wake(alarm.Name)
			return
		} else if !sleep(ctx, min(left, clockCheck)) {
			return
		}
	}
}

// dueSoon is an alarm that leaves too little time to stop and start.
type dueSoon Alarm

func (d dueSoon) Error() string { return d.Name + " is due soon" }

func (r *Releaser) stop(ctx context.Context, alarm Alarm, lead time.Duration) (stopped bool) {
	r.changing.Lock()
	defer r.changing.Unlock()
	err := ctx.Err()
	if err == nil && !alarm.At.IsZero() && time.Until(alarm.At) < 2*lead {
		err = dueSoon(alarm)
	}
	if err == nil {
		err = r.config.ControlPlane.Stop(ctx)
	}
	if err != nil {
		r.settle(ctx, err)
		return false
	}
	log.Print("released memory, and stopped the control plane")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = State{Released: true, Stopped: true}
	return true
}

// settle records how a release that stopped nothing has ended.
func (r *Releaser) settle(ctx context.Context, err error) {
	r.update(ctx, func() {
		state, news := State{Released: true}, "released memory"
		if err != nil {
			state, news = State{KeptBy: err.Error()}, "cannot release all memory: "+err.Error()
		}
		if state != r.state {
			log.Print(news)
		}
		r.state = state
	})
}

// update makes a change unless the sleep that it belongs to is over.
func (r *Releaser) update(ctx context.Context, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() == nil {
		change()
	}
}

// sleep reports whether all of d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
