package sleep

import (
	"errors"
	"testing"
	"time"
)

func TestGivingMemoryBack(t *testing.T) {
	const after = 15 * time.Minute
	asleep := func(name string, w world, run func(r *rig)) {
		scenario(t, name, Config{Interval: time.Minute, ReleaseAfter: after, APIAlone: true}, func(r *rig) {
			r.set(func() { r.world = w })
			r.did(time.Minute, "freeze")
			run(r)
		})
	}
	const release, restore = "page out, stop, page out", "thaw API, start, thaw"
	scenario(t, "zero is never", minute, func(r *rig) { r.did(1000*time.Hour, "freeze") })
	asleep("without swap it stops and starts again", world{}, func(r *rig) {
		r.did(after-tick, "")
		r.did(time.Hour, release)
		r.Notify(Because(Backlog, "pods"))
		r.check(r.after(0) && r.report().Released, "it is released")
		r.Notify(caller)
		r.did(0, restore)
		r.check(!r.report().Released && r.report().Reasons[0].Name == "the control plane is starting", "the controllers get time to catch up")
		r.did(time.Minute+after-tick, "freeze")
	})
	asleep("an errand gives it back at once", world{}, func(r *rig) {
		r.did(time.Hour, release)
		r.Notify(exit)
		r.did(minSettleTime+quietTime+reconnectTime, restore+", freeze, "+release)
		r.Notify(caller)
		r.did(0, "thaw API, start again, thaw")
	})
	asleep("a slow start gets longer to settle", world{startTime: 30 * time.Second}, func(r *rig) {
		r.did(time.Hour, release)
		r.Notify(exit)
		r.did(90*time.Second-tick, restore)
	})
	asleep("with swap nothing stops", world{hasSwap: true}, func(r *rig) {
		r.did(time.Hour, "page out")
		r.Notify(poll)
		r.did(time.Hour, "thaw API, freeze API, page out")
		r.check(r.report().Released, "it is released")
	})
	asleep("it stops once the obstacle has gone", world{stopErr: errors.New("a client")}, func(r *rig) {
		r.did(time.Hour, "page out")
		r.check(r.report().KeptBy == "a client", "it names the obstacle")
		r.set(func() { r.stopErr = nil })
		r.did(retryTime+reconnectTime, "stop, page out")
	})
	asleep("an application that calls now and then keeps the API server", world{}, func(r *rig) {
		r.after(after - time.Minute)
		r.Notify(poll)
		r.did(10*time.Minute, "thaw API, freeze API, page out")
		r.check(r.report().KeptBy == "pod app uses the API", "it is named")
		r.did(6*time.Minute, "stop, page out")
		r.Notify(poll)
		r.did(0, restore)
	})
	asleep("a slow page-out that is cut short does not put the stop off", world{pageOutTime: 3 * after}, func(r *rig) {
		r.did(3*after, "page out")
		r.Notify(Because(Backlog, "pods"))
		r.did(time.Minute, "thaw API, freeze API, stop, page out")
	})
	asleep("one that keeps waking it is named", world{}, func(r *rig) {
		for range 3 {
			r.check(r.report().KeptBy == "", "it is no habit yet")
			r.Notify(Because(Pod, "pod app"))
			r.after(5 * time.Minute)
		}
		r.check(r.report().KeptBy == "pod app, every 5m0s", "it is named")
	})
	asleep("it starts ahead of an alarm", world{schedule: cron(time.Hour)}, func(r *rig) {
		r.did(59*time.Minute-minAlarmLead-tick, release)
		r.did(minAlarmLead+quietTime, restore)
		r.did(time.Minute, "freeze, "+release)
	})
	asleep("it does not stop just before one", world{schedule: func() []Alarm { return []Alarm{{Name: "cronjob", At: time.Now().Add(after + minAlarmLead)}} }}, func(r *rig) {
		r.did(after, "page out")
		r.check(r.report().KeptBy == "cronjob is due soon", "it names the alarm")
	})
}
