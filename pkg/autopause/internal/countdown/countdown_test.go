package countdown

import (
	"context"
	"errors"
	"io"
	"log"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	goleak.VerifyTestMain(m)
}

// rig is a countdown and the fake cluster that it drives.
type rig struct {
	*Countdown
	stop func()

	mu         sync.Mutex
	reasons    []sleepstate.Reason
	freezeTime time.Duration
	freezeErr  error
	// stubborn makes a freeze go through although it was cancelled.
	stubborn bool
	frozen   bool
	// freezes has the time at which each one began.
	freezes []time.Time
}

type fake struct{ *rig }

func (f fake) Reasons(context.Context) []sleepstate.Reason {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.reasons)
}

func (f fake) Freeze(ctx context.Context) error {
	f.mu.Lock()
	f.freezes, f.frozen = append(f.freezes, time.Now()), true
	took, err, stubborn := f.freezeTime, f.freezeErr, f.stubborn
	f.mu.Unlock()
	if stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(took):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f fake) Wake(Cause) { f.set(func() { f.frozen = false }) }

func (f fake) ThawBriefly() { f.set(func() { f.frozen = false }) }

func newRig(interval time.Duration) *rig {
	r := &rig{}
	r.Countdown = New(fake{r}, interval, Totals{})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { r.Run(ctx); close(done) }()
	r.stop = func() { cancel(); <-done }
	return r
}

func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// after lets d pass, and reports whether the cluster is frozen then.
func (r *rig) after(d time.Duration) bool {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.frozen
}

func scenario(t *testing.T, name string, interval time.Duration, run func(r *rig, check func(ok bool, what string))) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(interval)
			defer r.stop()
			run(r, func(ok bool, what string) {
				t.Helper()
				if !ok {
					t.Fatalf("expected that %s; the report is %+v", what, r.Report(t.Context()))
				}
			})
		})
	})
}

func TestCountdown(t *testing.T) {
	const tick = time.Nanosecond
	ctx, caller := context.Background(), Cause{Name: "host"}
	watch := sleepstate.Reason{Kind: sleepstate.HostClient, Name: "host"}

	scenario(t, "sleeps one interval after the last activity", time.Minute, func(r *rig, check func(bool, string)) {
		check(!r.after(40*time.Second) && r.Report(ctx).PausesIn == 20*time.Second, "20s are left")
		r.Touch(caller)
		check(!r.after(time.Minute-tick), "it is awake until the interval ends")
		check(r.after(tick), "it sleeps when the interval ends")
		check(r.after(time.Hour) && len(r.freezes) == 1, "the timer is stopped during the sleep")
		r.Touch(caller)
		r.Touch(Cause{Name: "second"})
		check(!r.after(0) && r.Totals() == Totals{Wakes: 1, LastWokenBy: "host", Paused: time.Hour}, "the first caller woke it once")
		check(!r.after(time.Minute-tick) && r.after(tick), "the timer restarts")
	})
	scenario(t, "reports do not move the timer", time.Minute, func(r *rig, check func(bool, string)) {
		for range 59 {
			check(!r.after(time.Second) && !r.Report(ctx).Asleep, "it is awake")
		}
		check(r.after(time.Second) && r.Report(ctx).Asleep && r.after(0), "it sleeps on time, and on")
	})
	scenario(t, "a reason that goes silently still gets its interval", time.Minute, func(r *rig, check func(bool, string)) {
		r.set(func() { r.reasons = []sleepstate.Reason{watch} })
		check(!r.after(2*time.Minute) && r.Report(ctx).Suggestion == "", "it is held, with no advice yet")
		check(!r.after(time.Hour) && r.Report(ctx).Suggestion == sleepstate.SuggestIgnoreIdle, "it suggests a setting")
		r.set(func() { r.reasons = nil })
		check(!r.after(time.Minute-tick) && r.after(recheckTime+tick), "it sleeps after the interval")
	})
	scenario(t, "activity during a freeze undoes it", time.Second, func(r *rig, check func(bool, string)) {
		r.set(func() { r.freezeTime = time.Second })
		check(r.after(1500*time.Millisecond), "it is freezing")
		r.Touch(caller)
		check(!r.after(0) && r.Totals().Wakes == 0, "it thaws at once, and never slept")
	})
	scenario(t, "a failed freeze leaves it awake and is retried", time.Second, func(r *rig, check func(bool, string)) {
		r.set(func() { r.freezeErr = errors.New("no space") })
		check(!r.after(time.Minute), "it is awake")
		check(slices.Equal(r.Report(ctx).Reasons, []sleepstate.Reason{sleepstate.Working("pausing failed: no space")}), "it says why")
		r.set(func() { r.freezeErr = nil })
		check(r.after(2*time.Second), "it sleeps")
	})
	scenario(t, "a brief thaw is no wake", time.Minute, func(r *rig, check func(bool, string)) {
		r.ThawBriefly()
		check(r.after(time.Minute), "a brief thaw does not keep it awake")
		r.ThawBriefly()
		check(!r.after(0) && r.Report(ctx).Asleep, "it runs, but counts as asleep")
		check(r.after(briefThawTime) && r.Totals().Wakes == 0, "it freezes again")
		r.set(func() { r.reasons = []sleepstate.Reason{watch} })
		r.ThawBriefly()
		check(!r.after(briefThawLimit+briefThawTime) && r.Totals().Wakes == 1, "a reason turns a brief thaw into a wake")
	})
}

// Whatever happens in whatever order: a touch always thaws, no sleep begins
// early or under a reason, and a cluster that is left alone falls asleep.
func TestProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			interval := time.Duration(rapid.IntRange(1, 90).Draw(t, "interval")) * time.Second
			r := newRig(interval)
			defer r.stop()
			const slowest = 800 * time.Millisecond
			needed, touches := time.Now(), 0
			for range rapid.IntRange(1, 60).Draw(t, "steps") {
				var seen int
				var held bool
				r.set(func() { seen, held = len(r.freezes), len(r.reasons) > 0 })
				switch rapid.IntRange(0, 5).Draw(t, "action") {
				case 0:
					var wg sync.WaitGroup
					for range 3 {
						wg.Go(func() { r.Touch(Cause{Name: "caller"}) })
						wg.Go(func() { r.Report(context.Background()) })
					}
					wg.Wait()
					needed, touches = time.Now(), touches+3
					if err := r.Sync(context.Background()); err != nil || r.after(0) {
						t.Fatalf("frozen after a touch (%v)", err)
					}
				case 1:
					if r.ThawBriefly(); r.Report(context.Background()).Asleep {
						touches++ // A brief thaw that meets a reason or an error may wake.
					}
					synctest.Wait()
				case 2:
					r.set(func() {
						if r.reasons = nil; !held {
							r.reasons = []sleepstate.Reason{sleepstate.Working("job")}
						}
					})
				case 3:
					took := time.Duration(rapid.Int64Range(0, int64(slowest)).Draw(t, "freeze time"))
					err := rapid.SampledFrom([]error{nil, nil, ErrBusy, errors.New("broken")}).Draw(t, "error")
					stubborn := rapid.Bool().Draw(t, "stubborn")
					r.set(func() { r.freezeTime, r.freezeErr, r.stubborn = took, err, stubborn })
				default:
					// Steps of just the interval land on the instant of freezing.
					r.after(rapid.SampledFrom([]time.Duration{time.Millisecond, briefThawTime, interval - 1, interval, interval + slowest/2, 3 * interval}).Draw(t, "wait"))
					var freezes []time.Time
					r.set(func() { freezes = slices.Clone(r.freezes[seen:]) })
					for _, at := range freezes {
						if held || at.Sub(needed) < interval {
							t.Fatalf("froze %s after the last activity, held: %v", at.Sub(needed), held)
						}
					}
				}
			}
			r.set(func() { r.reasons, r.freezeErr = nil, nil })
			if !r.after(2*interval+recheckTime+3*slowest) || !r.Report(context.Background()).Asleep {
				t.Fatal("it did not fall asleep")
			}
			if totals := r.Totals(); totals.Wakes > touches+1 || totals.Paused <= 0 {
				t.Fatalf("%+v after %d touches", totals, touches)
			}
		})
	})
}

func TestABriefThawThatCannotEndNamesItsCause(t *testing.T) {
	for err, want := range map[error]string{ErrBusy: "a short use of the cluster", errors.New("no freezer"): "a failure to pause again"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(time.Minute)
			defer r.stop()
			r.after(2 * time.Minute)
			r.set(func() { r.freezeErr = err })
			r.ThawBriefly()
			if frozen := r.after(time.Second); frozen || r.Totals().LastWokenBy != want {
				t.Errorf("after %q it was woken by %q", err, r.Totals().LastWokenBy)
			}
		})
	}
}
