package leases

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestRhythm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker Tracker
		name := Name{"default", "a"}
		use := func(pod string, renewed bool) {
			tracker.Note(Use{Lease: name, PodUID: pod, Renewed: renewed, Start: time.Now(), End: time.Now()})
		}
		atRest := func(from, to time.Duration) bool { return tracker.AtRest(time.Now().Add(from), time.Now().Add(to)) }
		all := []string{"leader", "standby"}
		tracker.Prune(all)
		check := func(ok bool, what string) {
			t.Helper()
			if !ok {
				t.Errorf("not so: %s", what)
			}
		}
		use("leader", true)
		time.Sleep(700 * time.Millisecond)
		use("leader", true)
		check(!atRest(0, 0), "the pause after winning says nothing of the next")
		time.Sleep(2 * time.Second)
		use("leader", true)
		check(atRest(0, time.Second), "it rests after a renewal")
		check(!atRest(-time.Millisecond, 0) && !atRest(0, 2*time.Second), "it does not rest across one")
		check(len(tracker.Contested()) == 0, "one pod is no contest")
		use("standby", false)
		check(slices.Equal(tracker.Contested(), []Name{name}) && slices.Equal(tracker.Pods(), []string{"leader", "standby"}), "two are")

		time.Sleep(8 * time.Hour)
		tracker.Thawed()
		tracker.Prune(all)
		check(tracker.Overdue() && !atRest(0, 0) && len(tracker.Contested()) == 1, "after a sleep, its renewal is awaited")
		use("leader", true)
		check(!tracker.Overdue() && atRest(0, time.Second) && !atRest(0, 2*time.Second), "the sleep has not changed the period")

		time.Sleep(time.Second)
		use("leader", true)
		check(!atRest(0, time.Second), "a shorter pause counts at once")
		for range pausesKept {
			time.Sleep(2 * time.Second)
			use("leader", true)
		}
		check(atRest(0, time.Second), "an odd one is forgotten")

		time.Sleep(abandonTime + time.Second)
		use("leader", false)
		tracker.Prune(all)
		check(atRest(0, time.Hour) && slices.Equal(tracker.Pods(), []string{"leader"}), "one that stopped renewing is not waited for")
		use("leader", true)
		tracker.Prune(nil)
		check(atRest(0, time.Hour) && len(tracker.Pods()) == 0, "nor is one that keeps running")
	})
}

func TestEachExtensionShowsANewSecond(t *testing.T) {
	var tracker Tracker
	now := time.Now().Unix()
	if first, second := tracker.nextRenewTime().Unix(), tracker.nextRenewTime().Unix(); first <= now || second <= first {
		t.Errorf("at %d it wrote %d and %d", now, first, second)
	}
}
