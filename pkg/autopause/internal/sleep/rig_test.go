package sleep

import (
	"context"
	"io"
	"log"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	goleak.VerifyTestMain(m)
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a machine and the fake cluster that it drives.
type rig struct {
	*Machine
	t    fataler
	stop func()

	mu sync.Mutex
	world
	// These are what the machine has brought about.
	apiRuns, restRuns, isStopped bool
	steps                        []string
	// freezes has the time at which each full one began, and misuse what a real cluster would not survive.
	freezes []time.Time
	misuse  string
}

// world is what a test sets.
type world struct {
	reasons  []Reason
	schedule func() []Alarm
	calls    Calls
	// stubborn makes a freeze go through although it was cancelled.
	stubborn                           bool
	freezeTime, startTime, pageOutTime time.Duration
	freezeErr, stopErr                 error
	hasSwap                            bool
}

type fake struct{ *rig }

// do takes a step, which must not be wrong at the time.
func (f fake) do(step string, change func() (wrong bool)) (w world) {
	f.set(func() {
		if w = f.world; change() {
			f.misuse = step
		}
		if step != "" {
			f.steps = append(f.steps, step)
		}
	})
	return w
}

func (f fake) look() world { return f.do("", func() bool { return false }) }

func (f fake) Survey(context.Context) []Reason { return slices.Clone(f.look().reasons) }
func (f fake) Calls() Calls                    { return f.look().calls }
func (f fake) Announce(context.Context) error  { return nil }
func (f fake) Resume(context.Context) error    { return nil }
func (f fake) HeadStart(context.Context)       {}

func (f fake) Alarms() []Alarm {
	if alarms := f.look().schedule; alarms != nil {
		return alarms()
	}
	return nil
}

func (f fake) Freeze(ctx context.Context) error {
	w := f.do("freeze", func() bool {
		wrong := !f.restRuns
		f.freezes, f.apiRuns, f.restRuns = append(f.freezes, time.Now()), false, false
		return wrong
	})
	if w.stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(w.freezeTime):
		return w.freezeErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f fake) FreezeAPI(context.Context) error {
	f.do("freeze API", func() bool { f.apiRuns = false; return f.restRuns })
	return nil
}

func (f fake) ThawAPI() { f.do("thaw API", func() bool { f.apiRuns = true; return false }) }

func (f fake) ThawRest(context.Context, bool) {
	f.do("thaw", func() bool { f.restRuns = true; return !f.apiRuns || f.isStopped })
}

func (f fake) PageOut(ctx context.Context) error {
	select {
	case <-time.After(f.do("page out", func() bool { return f.apiRuns }).pageOutTime):
	case <-ctx.Done():
	}
	return nil
}

func (f fake) Stoppable() int64 {
	if f.look().hasSwap {
		return 5 << 20
	}
	return 300 << 20
}

func (f fake) Stop(context.Context) error {
	if err := f.look().stopErr; err != nil {
		return err
	}
	f.do("stop", func() bool { wrong := f.apiRuns || f.isStopped; f.isStopped = true; return wrong })
	return nil
}

func (f fake) Start(again bool) {
	time.Sleep(f.look().startTime)
	f.do(map[bool]string{false: "start", true: "start again"}[again], func() bool { wrong := !f.apiRuns || !f.isStopped; f.isStopped = false; return wrong })
}

func newRig(t fataler, config Config) *rig {
	r := &rig{t: t}
	r.Machine = New(fake{r}, config, Totals{})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { r.Run(ctx); close(done) }()
	r.stop = func() {
		cancel()
		<-done
		r.check(r.apiRuns && !r.isStopped && r.misuse == "", "it ends with an API server, and took no wrong step: "+r.misuse)
	}
	r.after(0)
	r.set(func() { r.steps = nil })
	return r
}

func scenario(t *testing.T, name string, config Config, run func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, config)
			defer r.stop()
			run(r)
		})
	})
}

func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// after lets d pass, and reports whether the controllers are frozen then.
func (r *rig) after(d time.Duration) (frozen bool) {
	time.Sleep(d)
	synctest.Wait()
	r.set(func() { frozen = !r.restRuns })
	return frozen
}

// did lets d pass, and checks the steps since the last call.
func (r *rig) did(d time.Duration, want string) {
	r.t.Helper()
	r.after(d)
	var got string
	r.set(func() { got, r.steps = strings.Join(r.steps, ", "), nil })
	r.check(got == want, "it did \""+want+"\", and not \""+got+"\"")
}

func (r *rig) report() Report { return r.Report(context.Background()) }

func (r *rig) check(ok bool, what string) {
	if r.t.Helper(); !ok {
		r.t.Fatalf("expected that %s; the report is %+v", what, r.report())
	}
}

// cron is an alarm at each multiple of a period.
func cron(period time.Duration) func() []Alarm {
	return func() []Alarm {
		return []Alarm{{Name: "cronjob", At: time.Now().Truncate(period).Add(period), Every: period, Punctual: true}}
	}
}
