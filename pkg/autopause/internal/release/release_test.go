package release

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const after = 15 * time.Minute

// rig is a node that writes down what it is asked to do.
type rig struct {
	*Releaser
	t *testing.T

	mu       sync.Mutex
	steps    []string
	inUse    int64
	obstacle error
	// Each step takes this long.
	delay time.Duration
}

func run(t *testing.T, after time.Duration, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, inUse: 300 << 20}
		r.Releaser = New(Config{
			After: after, ControlPlane: r, Wake: func(cause string) { r.did("wake for " + cause) },
			PageOut: func(context.Context) error { r.did("page out"); return nil },
		})
		defer r.Waking()
		test(r)
	})
}

func (r *rig) did(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
}

func (r *rig) InUse() int64 { return r.inUse }

func (r *rig) Stop(context.Context) error {
	r.mu.Lock()
	err := r.obstacle
	r.mu.Unlock()
	if err == nil {
		r.did("stop")
	}
	return err
}

func (r *rig) Start() {
	time.Sleep(r.delay)
	r.did("start")
}

// expect lets time pass, and checks the state and the steps since the last call.
func (r *rig) expect(d time.Duration, state State, steps ...string) {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := r.State(); got != state || !slices.Equal(r.steps, steps) {
		r.t.Fatalf("it did %q and is %+v, want %q and %+v", r.steps, got, steps, state)
	}
	r.steps = nil
}

var stopped = State{Released: true, Stopped: true}

func TestZeroIsNever(t *testing.T) {
	run(t, 0, func(r *rig) {
		r.Frozen(Alarm{})
		r.expect(1000*time.Hour, State{})
	})
}

func TestWithoutSwapItStopsAndStartsAgain(t *testing.T) {
	run(t, after, func(r *rig) {
		r.Frozen(Alarm{})
		r.expect(after-time.Second, State{})
		r.expect(time.Hour, stopped, "page out", "stop", "page out")
		if r.Thawing() {
			t.Error("it allowed a brief thaw with no API server")
		}
		r.Waking()
		r.expect(0, State{Released: true, Stopped: true, Starting: true})
		r.Restore()
		r.expect(minSettleTime-time.Second, State{Starting: true}, "start")
		r.expect(time.Second, State{})
	})
}

func TestASlowStartGetsLongerToSettle(t *testing.T) {
	run(t, after, func(r *rig) {
		r.Frozen(Alarm{})
		r.expect(after, stopped, "page out", "stop")
		r.delay = 30 * time.Second
		r.Waking()
		r.Restore()
		r.expect(59*time.Second, State{Starting: true}, "start")
		r.expect(time.Second, State{})
	})
}

func TestWithSwapNothingStops(t *testing.T) {
	run(t, after, func(r *rig) {
		r.inUse = 5 << 20
		r.Frozen(Alarm{})
		r.expect(time.Hour, State{Released: true}, "page out")
		r.Waking()
		r.Restore()
		r.expect(0, State{})
	})
}

func TestAWakeStartsTheTimeAgainAndABriefThawDoesNot(t *testing.T) {
	run(t, after, func(r *rig) {
		r.Frozen(Alarm{})
		r.expect(10*time.Minute, State{})
		r.Waking()
		r.expect(time.Hour, State{})
		r.Frozen(Alarm{})
		r.expect(10*time.Minute, State{})
		if !r.Thawing() {
			t.Error("it refused a brief thaw")
		}
		r.Frozen(Alarm{})
		r.expect(5*time.Minute, stopped, "page out", "stop")
	})
}

func TestItStopsOnceTheObstacleHasGone(t *testing.T) {
	run(t, after, func(r *rig) {
		r.obstacle = errors.New("a client")
		r.Frozen(Alarm{})
		r.expect(after, State{KeptBy: "a client"}, "page out")
		r.Thawing()
		r.Frozen(Alarm{})
		r.expect(5*retryTime, State{KeptBy: "a client"})
		r.mu.Lock()
		r.obstacle = nil
		r.mu.Unlock()
		r.expect(retryTime, stopped, "stop")
	})
}

func TestItStartsAheadOfAnAlarm(t *testing.T) {
	run(t, after, func(r *rig) {
		r.Frozen(Alarm{time.Now().Add(time.Hour), "a job"})
		r.expect(time.Hour-minAlarmLead-time.Second, stopped, "page out", "stop", "page out")
		r.expect(time.Second, stopped, "wake for a job")
	})
}

func TestItDoesNotStopJustBeforeAnAlarm(t *testing.T) {
	run(t, after, func(r *rig) {
		r.Frozen(Alarm{time.Now().Add(after + minAlarmLead), "a job"})
		r.expect(after, State{KeptBy: "a job is due soon"}, "page out")
	})
}
