package sleep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const tick = time.Nanosecond

var (
	caller, poll, exit = Because(Host, "host"), Because(Poll, "pod app"), Because(Routine, "exit")
	minute             = Config{Interval: time.Minute, APIAlone: true}
)

func TestSleepingAndWaking(t *testing.T) {
	scenario(t, "it sleeps one interval after the last use", minute, func(r *rig) {
		r.check(!r.after(40*time.Second) && r.report().PausesIn == 20*time.Second, "20s are left")
		r.Notify(caller)
		r.check(!r.after(time.Minute-tick), "it is awake until the interval ends")
		r.check(r.after(tick), "it sleeps when the interval ends")
		r.check(r.after(time.Hour) && len(r.freezes) == 1, "the timer is stopped during the sleep")
		r.Notify(caller)
		r.Notify(Because(User, "second"))
		r.check(!r.after(0) && r.Totals() == Totals{Wakes: 1, LastWokenBy: "host", Paused: time.Hour}, "the first caller woke it once")
		r.check(!r.after(time.Minute-tick) && r.after(tick), "the timer restarts")
	})
	scenario(t, "reports do not move the timer", minute, func(r *rig) {
		for range 59 {
			r.check(!r.after(time.Second) && !r.report().Asleep, "it is awake")
		}
		r.check(r.after(time.Second) && r.report().Asleep && r.after(0), "it sleeps on time, and on")
	})
	scenario(t, "a reason that goes silently still gets its interval", minute, func(r *rig) {
		r.set(func() { r.reasons = []Reason{caller} })
		r.check(!r.after(2*time.Minute) && !r.report().HostForLong, "it is held, with no advice yet")
		r.check(!r.after(time.Hour) && r.report().HostForLong, "it has advice")
		r.set(func() { r.reasons = nil })
		r.check(!r.after(time.Minute-tick) && r.after(recheckTime+tick), "it sleeps after the interval")
	})
	scenario(t, "use during a freeze undoes it", minute, func(r *rig) {
		r.set(func() { r.freezeTime = time.Second })
		r.check(r.after(time.Minute+time.Second/2), "it is freezing")
		r.Notify(caller)
		r.check(!r.after(0) && r.Totals().Wakes == 0, "it thaws at once, and never slept")
	})
	scenario(t, "a failed freeze leaves it awake and is retried", Config{Interval: time.Second}, func(r *rig) {
		r.set(func() { r.freezeErr = errors.New("no space") })
		r.check(!r.after(time.Minute), "it is awake")
		r.check(slices.Equal(r.report().Reasons, []Reason{Because(Work, "pausing failed: no space")}), "it says why")
		r.set(func() { r.freezeErr = nil })
		r.check(r.after(2*time.Second), "it sleeps")
	})
	scenario(t, "what keeps coming back is named", minute, func(r *rig) {
		for i := range 10 {
			r.Notify(Because(Pod, "pod app"))
			r.after(20 * time.Second)
			r.check((len(r.report().Reasons) > 0) == (i >= 6), "it is named after two intervals")
		}
		r.check(r.report().Reasons[0].Name == "pod app, every 20s", "with its period")
		r.check(!r.after(15*time.Second) && len(r.report().Reasons) == 0, "and not once it has stopped")
	})
}

func TestBriefThaws(t *testing.T) {
	asleep := func(name string, config Config, run func(r *rig)) {
		scenario(t, name, config, func(r *rig) {
			r.Notify(poll)
			r.did(2*time.Minute, "freeze")
			run(r)
		})
	}
	asleep("a poll needs only the API server", minute, func(r *rig) {
		r.set(func() { r.calls.Open = true })
		r.Notify(poll)
		r.did(time.Minute, "thaw API")
		r.set(func() { r.calls.Open = false })
		r.did(apiThawTime, "freeze API")
		r.Notify(Because(Change, "a late event"))
		r.check(r.after(0) && r.report().Asleep && r.Totals().Wakes == 0, "that was no wake")
	})
	asleep("in another scope it needs all", Config{Interval: time.Minute}, func(r *rig) {
		r.set(func() { r.reasons = []Reason{Because(Heartbeat, "node")} })
		r.Notify(poll)
		r.did(allThawTime, "thaw API, thaw, freeze")
		r.set(func() { r.reasons = []Reason{caller} })
		r.Notify(poll)
		r.check(!r.after(briefThawLimit-tick) && r.Totals().Wakes == 0, "a reason prolongs it")
		r.check(!r.after(allThawTime) && r.Totals().LastWokenBy == "host", "and then it is a wake")
	})
	asleep("the API server calls a frozen pod", minute, func(r *rig) {
		r.Notify(poll)
		r.after(0)
		r.Notify(Because(FromNode, "traffic"))
		r.did(time.Second, "thaw API, thaw, freeze")
		r.Notify(Because(FromNode, "traffic"))
		r.check(!r.after(time.Second) && r.Totals().Wakes == 1, "with the API server frozen it is a user's")
	})
	asleep("a change wakes the controllers", minute, func(r *rig) {
		r.Notify(poll)
		r.after(0)
		r.Notify(Because(Change, "a change"))
		r.check(!r.after(time.Minute-tick) && r.after(tick) && r.Totals().LastWokenBy == "a change", "it is awake for an interval")
	})
	asleep("so does a call that gets no answer", minute, func(r *rig) {
		r.set(func() { r.calls.Stuck = []Reason{caller} })
		r.Notify(poll)
		r.check(r.after(briefThawLimit-tick) && !r.after(apiThawTime), "it wakes at the limit")
	})
	asleep("a pod's slow call takes only an errand", minute, func(r *rig) {
		r.set(func() { r.calls.Stuck = []Reason{Because(Pod, "pod app")} })
		r.Notify(poll)
		r.check(!r.after(briefThawLimit), "it wakes at the limit")
		r.set(func() { r.calls.Stuck = nil })
		r.check(r.after(quietTime), "it sleeps again at once")
	})
	asleep("a quiet stream thaws all only now and then", minute, func(r *rig) {
		r.set(func() { r.calls.Streaming = true })
		r.Notify(poll)
		r.did(time.Second, "thaw API, thaw, freeze")
		r.Notify(poll)
		r.did(time.Second, "thaw API, freeze API")
		r.did(time.Hour, "thaw API, thaw, freeze")
	})
	for err, want := range map[error]string{ErrBusy: "a short use of the cluster", errors.New("no freezer"): "a failure to pause again"} {
		asleep("one that cannot end names its cause", Config{Interval: time.Minute}, func(r *rig) {
			r.set(func() { r.freezeErr = err })
			r.Notify(poll)
			r.check(!r.after(time.Second) && r.Totals().LastWokenBy == want, "it was woken by "+want)
		})
	}
}

func TestErrands(t *testing.T) {
	scenario(t, "one ends as soon as its work is done", minute, func(r *rig) {
		r.after(2 * time.Minute)
		r.set(func() { r.reasons = []Reason{Because(Work, "pod is starting")} })
		r.Notify(exit)
		r.check(!r.after(5*time.Minute) && r.Totals().LastWokenBy == "exit", "work holds it")
		r.set(func() { r.reasons = nil })
		r.Notify(Because(Pod, "pod app"))
		r.check(!r.after(quietTime-tick) && r.after(tick), "it takes no interval")
	})
	scenario(t, "a user turns one into a wake", minute, func(r *rig) {
		r.after(2 * time.Minute)
		r.Notify(exit)
		r.after(time.Second)
		r.Notify(caller)
		r.check(!r.after(time.Minute-tick) && r.after(tick), "it takes the interval")
	})
	scenario(t, "a frequent CronJob does not keep it awake", Config{Interval: 5 * time.Minute, ReleaseAfter: 15 * time.Minute}, func(r *rig) {
		r.set(func() { r.schedule = cron(time.Minute) })
		r.check(r.report().KeptBy == "cronjob, every 1m0s", "status says at once what will keep the memory")
		for range 4 {
			r.after(time.Minute)
			r.Notify(exit)
		}
		r.after(time.Minute + time.Hour - time.Second)
		totals := r.Totals()
		r.check(totals.Wakes == 59 && totals.Paused == time.Hour-time.Second-59*quietTime && !r.isStopped, "it slept between the runs")
	})
	scenario(t, "controllers get a visit", minute, func(r *rig) {
		r.set(func() { r.schedule = func() []Alarm { return []Alarm{{Name: "timers", Every: time.Hour}} } })
		r.after(30 * time.Minute)
		r.Notify(exit)
		r.check(r.after(31*time.Minute-tick) && !r.after(tick), "a short errand does not put it off")
		r.check(!r.after(visitTime-tick) && r.after(tick) && r.after(time.Hour-tick) && !r.after(tick), "it is short, and comes again")
	})
}

// Whatever happens in whatever order: a use always thaws, a poll always gets the API server, no step is
// taken that would harm a cluster, no sleep begins early, and a cluster that is left alone gives its memory back.
func TestProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			seconds := func(name string) time.Duration {
				return time.Duration(rapid.IntRange(1, 90).Draw(t, name)) * time.Second
			}
			config := Config{Interval: seconds("interval"), ReleaseAfter: seconds("release"), APIAlone: rapid.Bool().Draw(t, "alone")}
			r := newRig(t, config)
			defer r.stop()
			const slowest = 800 * time.Millisecond
			used := time.Now()
			for range rapid.IntRange(1, 60).Draw(t, "steps") {
				var seen int
				var held bool
				r.set(func() { seen, held = len(r.freezes), len(r.reasons) > 0 })
				switch rapid.IntRange(0, 7).Draw(t, "action") {
				case 0:
					var wg sync.WaitGroup
					for range 3 {
						wg.Go(func() { r.Notify(caller) })
						wg.Go(func() { r.report() })
					}
					wg.Wait()
					used = time.Now()
					r.check(r.Sync(context.Background()) == nil && !r.after(0), "a use thaws it")
				case 1:
					r.set(func() { r.steps = nil })
					r.Notify(poll)
					r.check(r.Sync(context.Background()) == nil, "it takes the poll")
					var served bool
					r.set(func() { served = r.apiRuns && !r.isStopped || slices.Contains(r.steps, "freeze") })
					r.check(served, "a poll gets the API server")
				case 2:
					r.Notify(Because(rapid.SampledFrom([]Kind{Pod, Work, Routine, Backlog, Kubelet, FromNode, Change}).Draw(t, "kind"), "other"))
					r.after(0)
				case 3:
					kind := rapid.SampledFrom([]Kind{Host, Work, Routine}).Draw(t, "reason")
					r.set(func() {
						if r.reasons = nil; !held {
							r.reasons = []Reason{Because(kind, "reason")}
						}
					})
				case 4:
					took := time.Duration(rapid.Int64Range(0, int64(slowest)).Draw(t, "freeze time"))
					err := rapid.SampledFrom([]error{nil, nil, ErrBusy, errors.New("broken")}).Draw(t, "error")
					stubborn := rapid.Bool().Draw(t, "stubborn")
					r.set(func() { r.freezeTime, r.freezeErr, r.stubborn = took, err, stubborn })
				default:
					// Steps of just the interval land on the instant of freezing.
					r.after(rapid.SampledFrom([]time.Duration{time.Millisecond, allThawTime, config.Interval - 1, config.Interval, config.Interval + slowest/2, 3 * config.Interval}).Draw(t, "wait"))
					var freezes []time.Time
					r.set(func() { freezes = slices.Clone(r.freezes[seen:]) })
					for _, at := range freezes {
						r.check(!held && at.Sub(used) >= config.Interval, fmt.Sprintf("it did not freeze %s after the last use, held: %v", at.Sub(used), held))
					}
				}
			}
			r.set(func() { r.reasons, r.freezeErr = nil, nil })
			r.check(r.after(time.Hour) && r.report().Asleep && r.report().Released && r.Totals().Paused > 0, "it fell asleep and released")
		})
	})
}
