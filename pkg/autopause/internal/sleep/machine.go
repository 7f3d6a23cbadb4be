// Package sleep decides when a cluster sleeps, how much of it thaws for whom, and when it gives
// its memory back. All of that state is in one Machine, with one timer and one goroutine.
package sleep

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"time"
)

const (
	// recheckTime bounds how late a reason that ends with no event is noticed,
	// and how late an alarm rings after a laptop was shut, during which timers stand still.
	recheckTime = 10 * time.Second
	// quietTime is how long an errand goes on after its last sign of work.
	quietTime = 2 * time.Second
	// visitTime is enough for two rounds of an autoscaler, the first of which may see old metrics.
	visitTime = 20 * time.Second
	// These are how long a brief thaw lasts before it may end, and between two looks at whether it can.
	apiThawTime, allThawTime = 100 * time.Millisecond, 300 * time.Millisecond
	// briefThawLimit is how long a reason may prolong a brief thaw before that counts as a wake.
	briefThawLimit = 5 * time.Second
	// streamWait is the least time between two thaws of everything for a quiet exec,
	// log or port-forward. Their pings come every 5 s, and a freeze takes a second or two.
	streamWait = 25 * time.Second
	// After a sleep shorter than longSleep, few timers are overdue.
	longSleep = 5 * time.Second
)

// phase says what runs.
type phase int

const (
	awake phase = iota
	// starting lies between stopped and awake.
	starting
	frozen
	// apiThawed and allThawed are brief thaws, which count as sleep.
	apiThawed
	allThawed
	// stopped is frozen with no API server.
	stopped
)

func (p phase) asleep() bool { return p >= frozen }

// Config has the settings.
type Config struct {
	Interval time.Duration
	// ReleaseAfter is how long a sleep must last before memory is given back. Zero is never.
	ReleaseAfter time.Duration
	// APIAlone lets the API server thaw by itself. Its calls to what is frozen must then be reported.
	APIAlone bool
}

// Machine freezes a cluster one interval after it was last used.
type Machine struct {
	cluster  Cluster
	config   Config
	notified chan struct{}
	syncs    chan chan struct{}

	// mu guards the rest. Run holds it except while it waits, or calls the cluster.
	mu    sync.Mutex
	phase phase
	// errand says that the cluster is awake for its own sake, and sleeps again as soon as it is done.
	errand bool
	// need is the most that has been asked for since Run last looked, and cause is who asked first.
	need  need
	cause Reason
	// abort cancels the call that Run is in, for a need of abortAt or more.
	abort   context.CancelFunc
	abortAt need

	// until is the earliest end of the time awake, and lookAt is the next look at whether the phase can end.
	until, lookAt time.Time
	// held is the most that the last survey's reasons asked for.
	held need
	// resumeAt is the next try of Resume, or zero.
	resumeAt time.Time
	// streamsAt is when a stream that has been made to wait gets its thaw, or zero.
	streamsAt time.Time
	// frozenAt is when all but the API server last stopped, and thawedAt when a brief thaw last had no reason to go on.
	frozenAt, thawedAt time.Time
	// These go by the wall clock, which runs on while a laptop is shut.
	wokenAt, sleptAt, visitedAt time.Time
	alarms                      []Alarm
	memory                      memory

	totals  Totals
	failure error
	// uses has what restarted the interval, and wakes what ended a sleep.
	uses, wakes history
	// hostSince is since when every survey has listed the host.
	hostSince time.Time
}

// New returns the machine of a cluster that is awake, carrying on from totals.
func New(cluster Cluster, config Config, totals Totals) *Machine {
	until := time.Now().Add(config.Interval)
	return &Machine{
		cluster: cluster, config: config, totals: totals, notified: make(chan struct{}, 1), syncs: make(chan chan struct{}),
		until: until, lookAt: until, wokenAt: wallClock(), visitedAt: wallClock(),
		uses: history{horizon: config.Interval}, wakes: history{horizon: config.Interval + config.ReleaseAfter},
	}
}

func wallClock() time.Time { return time.Now().Round(0) }

// Notify takes note of a need. It never blocks.
func (m *Machine) Notify(r Reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Kind == Poll {
		m.memory.polledBy, m.memory.polledAt = r.Name, time.Now()
	}
	if m.needOf(r.Kind) == needsWake {
		m.uses.note(r.Name)
	}
	m.ask(m.needOf(r.Kind), r)
}

func (m *Machine) ask(n need, r Reason) {
	if n >= needsErrand {
		m.stayUntil(time.Now().Add(m.span(n)))
	}
	if n <= m.need {
		return
	}
	if m.need, m.cause = n, r; m.abort != nil && n >= m.abortAt {
		m.abort()
	}
	select {
	case m.notified <- struct{}{}:
	default:
	}
}

// span is how long the cluster stays awake after a need has ended.
func (m *Machine) span(n need) time.Duration {
	if n == needsWake {
		return m.config.Interval
	}
	return min(m.config.Interval, quietTime)
}

func (m *Machine) stayUntil(t time.Time) {
	if t.After(m.until) {
		m.until = t
	}
}

// Sync returns once every earlier Notify has taken effect.
func (m *Machine) Sync(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case m.syncs <- done:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Alive returns once the machine has shown that it could wake the cluster, or is at it.
func (m *Machine) Alive(ctx context.Context) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, recheckTime)
		err := m.Sync(attempt)
		cancel()
		m.mu.Lock()
		atIt := m.phase == starting
		m.mu.Unlock()
		if err == nil || atIt || ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// Run drives the cluster until ctx ends. It leaves an API server that runs, and the rest as it is then.
func (m *Machine) Run(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// An earlier daemon may have left the cluster frozen.
	m.thaw(ctx, false)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		m.serve(ctx)
		at, act := m.next()
		if act == nil {
			timer.Stop()
		} else if timer.Reset(min(time.Until(at), recheckTime)); !time.Now().Before(at) {
			act(ctx)
			continue
		}
		var synced chan struct{}
		m.unlocked(func() {
			select {
			case <-ctx.Done():
			case <-m.notified:
			case <-timer.C:
			case synced = <-m.syncs:
			}
		})
		if synced != nil {
			m.serve(ctx)
			close(synced)
		}
	}
	m.unlocked(m.cluster.ThawAPI)
	if m.phase == stopped {
		m.start()
	}
}

func (m *Machine) unlocked(call func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	call()
}

// unless makes a call to the cluster that gives way to a need of n or more. It reports whether none came.
func (m *Machine) unless(ctx context.Context, n need, call func(context.Context)) bool {
	if m.need >= n {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m.abort, m.abortAt = cancel, n
	m.unlocked(func() { call(ctx) })
	m.abort = nil
	return ctx.Err() == nil
}

// next returns what to do if no need comes first, and when. A sleep with nothing ahead has no act.
func (m *Machine) next() (at time.Time, act func(context.Context)) {
	consider := func(t time.Time, do func(context.Context)) {
		if !t.IsZero() && (act == nil || t.Before(at)) {
			at, act = t, do
		}
	}
	switch m.phase {
	case awake, starting:
		consider(m.lookAt, m.trySleep)
		consider(m.resumeAt, m.resume)
		return at, act
	case apiThawed:
		consider(m.lookAt, m.endAPIThaw)
	case allThawed:
		consider(m.lookAt, m.endAllThaw)
	case frozen, stopped:
		consider(m.releaseAt(), m.release)
	}
	consider(m.streamsAt, func(context.Context) { m.ask(needsAll, Reason{}) })
	for _, alarm := range m.alarms {
		rings := alarm.At
		if m.phase == stopped && alarm.Punctual {
			rings = rings.Add(-m.memory.lead())
		}
		consider(rings, func(context.Context) { m.ring(alarm) })
	}
	return at, act
}

// ring begins an errand, which lasts at least until its time has come.
func (m *Machine) ring(alarm Alarm) {
	m.ask(needsErrand, Because(Routine, alarm.Name))
	m.stayUntil(time.Now().Add(time.Until(alarm.At) + quietTime))
}

// serve brings the cluster as far out of its sleep as is needed.
func (m *Machine) serve(ctx context.Context) {
	for m.need != needsNothing {
		n, cause := m.need, m.cause
		m.need = needsNothing
		switch {
		case !m.phase.asleep():
			if n >= needsErrand && n >= m.held {
				m.held, m.lookAt = needsNothing, m.until
			}
			m.errand = m.errand && n != needsWake
		case n >= needsErrand || m.phase == stopped:
			m.wake(ctx, cause, n != needsWake)
		case m.phase != allThawed:
			m.thawBriefly(ctx, n)
		}
		if n == needsWake {
			m.memory.since = time.Time{}
		}
	}
}

// wake ends a sleep.
func (m *Machine) wake(ctx context.Context, cause Reason, errand bool) {
	m.totals = m.totalsNow()
	m.totals.Wakes++
	if m.totals.LastWokenBy = cause.Name; !errand {
		m.wakes.note(cause.Name)
	}
	log.Printf("woken by %s", cause.Name)
	headStart := (cause.Kind == Host || cause.Kind == Pod) && m.phase != allThawed && time.Since(m.frozenAt) > longSleep
	visiting := slices.ContainsFunc(m.alarms, func(a Alarm) bool { return a.Visit && time.Until(a.At) < visitTime })
	m.errand, m.wokenAt = errand, wallClock()
	m.memory.woken()
	m.thaw(ctx, headStart)
	if m.stayUntil(time.Now().Add(m.span(needsErrand))); visiting {
		m.stayUntil(time.Now().Add(visitTime))
	}
	m.held, m.lookAt = needsNothing, m.until
}

// thaw takes the cluster from any phase to awake.
func (m *Machine) thaw(ctx context.Context, headStart bool) {
	from := m.phase
	m.phase, m.streamsAt = awake, time.Time{}
	if from == stopped {
		m.phase = starting
	}
	if m.unlocked(m.cluster.ThawAPI); from == stopped {
		m.start()
	}
	if headStart {
		m.unlocked(func() { m.cluster.HeadStart(ctx) })
	}
	long := from != awake && from != allThawed && time.Since(m.frozenAt) > longSleep
	m.unlocked(func() { m.cluster.ThawRest(ctx, long) })
	m.resume(ctx)
}

func (m *Machine) resume(ctx context.Context) {
	var err error
	m.unlocked(func() { err = m.cluster.Resume(ctx) })
	if m.resumeAt = (time.Time{}); err != nil {
		log.Printf("nodes are still marked as asleep: %v", err)
		m.resumeAt = time.Now().Add(quietTime)
	}
}

// trySleep ends the time awake, unless a survey finds a reason not to.
func (m *Machine) trySleep(ctx context.Context) {
	var reasons []Reason
	if !m.unless(ctx, needsErrand, func(ctx context.Context) { reasons = m.survey(ctx) }) {
		return
	}
	m.noteHost(reasons)
	was := m.held
	switch m.held = m.most(reasons); {
	case m.held == needsWake:
		m.errand, m.memory.since = false, time.Time{}
		m.hold(needsWake)
	case was != needsNothing && was > m.held:
		// A reason has gone with no event, so its time counts from now.
		m.stayUntil(time.Now().Add(m.span(was)))
		m.lookAt = m.until
	case m.held == needsErrand:
		// Nobody has used the cluster for an interval, so all that is left is its own business.
		m.errand = true
		m.hold(needsErrand)
	case time.Now().Before(m.until):
		m.lookAt = m.until
	default:
		if err := m.freeze(ctx); err != nil {
			if m.thaw(ctx, false); m.need < needsErrand {
				m.hold(m.needOf(Work))
			}
		}
	}
}

func (m *Machine) survey(ctx context.Context) []Reason {
	m.mu.Lock()
	settling := m.phase == starting || time.Now().Before(m.memory.settledAt)
	m.mu.Unlock()
	if settling {
		return []Reason{Because(Routine, "the control plane is starting")}
	}
	return m.cluster.Survey(ctx)
}

// most is what the reasons ask for together.
func (m *Machine) most(reasons []Reason) (n need) {
	for _, r := range reasons {
		n = max(n, m.needOf(r.Kind))
	}
	return n
}

func (m *Machine) hold(n need) {
	m.held, m.lookAt = n, time.Now().Add(min(m.span(n), recheckTime))
	m.stayUntil(time.Now().Add(m.span(n)))
}

// freeze takes the cluster from awake or allThawed to frozen. After an error it is in between.
func (m *Machine) freeze(ctx context.Context) (err error) {
	begins, ran := m.phase == awake, time.Since(m.wokenAt)
	var alarms []Alarm
	undisturbed := m.unless(ctx, needsErrand, func(ctx context.Context) {
		if begins {
			err = m.cluster.Announce(ctx)
		}
		if alarms = m.cluster.Alarms(); err == nil {
			err = m.cluster.Freeze(ctx)
		}
	})
	if m.failure = nil; !undisturbed {
		return ErrBusy
	} else if err != nil {
		if !errors.Is(err, ErrBusy) {
			m.failure = err
			log.Printf("cannot pause: %v", err)
		}
		return err
	}
	if begins {
		log.Print("paused")
		if m.sleptAt, m.resumeAt = wallClock(), (time.Time{}); ran >= visitTime {
			m.visitedAt = m.sleptAt
		}
	}
	for i, alarm := range alarms {
		if alarm.At.IsZero() {
			alarms[i].At, alarms[i].Visit = m.visitedAt.Add(alarm.Every), true
		}
	}
	m.alarms, m.frozenAt = alarms, time.Now()
	m.fallAsleep()
	return nil
}

// fallAsleep asks for another thaw if the freeze has caught the API server with something left to do.
func (m *Machine) fallAsleep() {
	var calls Calls
	if m.config.APIAlone {
		m.unlocked(func() { calls = m.cluster.Calls() })
	}
	m.phase = frozen
	m.memory.frozen()
	if calls.Open {
		m.ask(needsAPI, Reason{})
	}
}

// thawBriefly serves a poll or a keep-alive at the least cost.
func (m *Machine) thawBriefly(ctx context.Context, n need) {
	if m.phase == frozen {
		m.phase, m.thawedAt = apiThawed, time.Now()
		m.unlocked(m.cluster.ThawAPI)
		m.lookAt = time.Now().Add(apiThawTime)
	}
	if n == needsAll {
		long := time.Since(m.frozenAt) > longSleep
		m.phase, m.streamsAt, m.thawedAt = allThawed, time.Time{}, time.Now()
		m.unlocked(func() { m.cluster.ThawRest(ctx, long) })
		m.lookAt = time.Now().Add(allThawTime)
	}
}

func (m *Machine) endAPIThaw(ctx context.Context) {
	var calls Calls
	if m.unlocked(func() { calls = m.cluster.Calls() }); calls.Streaming {
		m.streamsAt = m.frozenAt.Add(streamWait)
	}
	if m.prolong(calls.Stuck, apiThawTime) {
		return
	} else if calls.Open || m.need != needsNothing || time.Since(m.memory.polledAt) < apiThawTime || calls.Streaming && !time.Now().Before(m.streamsAt) {
		m.lookAt = time.Now().Add(apiThawTime)
		return
	}
	var err error
	// Half a freeze is no state to stop in, and this one takes a millisecond.
	m.unlocked(func() { err = m.cluster.FreezeAPI(context.WithoutCancel(ctx)) })
	if err != nil {
		m.failToRefreeze(err)
		return
	}
	m.fallAsleep()
}

func (m *Machine) endAllThaw(ctx context.Context) {
	var reasons []Reason
	if !m.unless(ctx, needsErrand, func(ctx context.Context) { reasons = m.cluster.Survey(ctx) }) {
		return
	}
	// Nodes were judged before the sleep, and a brief thaw need not include a heartbeat.
	if m.prolong(slices.DeleteFunc(reasons, func(r Reason) bool { return r.Kind == Heartbeat }), allThawTime) {
		return
	}
	if err := m.freeze(ctx); err != nil {
		m.failToRefreeze(err)
	}
}

// prolong lets a brief thaw go on for its reasons, and turns one that has lasted too long into a wake.
func (m *Machine) prolong(reasons []Reason, by time.Duration) bool {
	switch {
	case len(reasons) == 0:
		m.thawedAt = time.Now()
		return false
	case time.Since(m.thawedAt) >= briefThawLimit:
		// Only a user's reason is worth an interval. The others are work that the thaw itself has set off.
		for _, r := range reasons {
			if r.Kind.isUsers() {
				m.ask(needsWake, r)
			}
		}
		m.ask(needsErrand, reasons[0])
	}
	m.lookAt = time.Now().Add(by)
	return true
}

// failToRefreeze turns a brief thaw into a wake, unless another need has done so.
func (m *Machine) failToRefreeze(err error) {
	name := "a failure to pause again"
	if errors.Is(err, ErrBusy) {
		name = "a short use of the cluster"
	}
	m.ask(needsErrand, Because(Routine, name))
}
