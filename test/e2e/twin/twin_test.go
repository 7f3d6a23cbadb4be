// Package twin checks that no application can tell a cluster that sleeps from one that does not.
package twin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
	"github.com/dozekube/dozekube/test/internal/twin"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestNoApplicationNoticesASleep(t *testing.T) {
	compare(t, twin.Options{Ways: []twin.Way{twin.Chart, twin.Manifest, twin.Kubectl}}, 40*time.Second, "widgets", "widgets")
}

// compare also checks that the sleeper has slept, with pods frozen in just these namespaces.
func compare(t *testing.T, o twin.Options, d time.Duration, frozen ...string) {
	o.Leader = true
	sleeper, awake := twin.Start(t, o, "--auto-pause-interval=5s"), twin.Start(t, o)
	asleep := func() (paused time.Duration) {
		harness.Eventually(t, "a sleep", func() (err error) {
			status := sleeper.Status().AutoPause
			var namespaces []string
			for _, pod := range status.FrozenPods {
				namespace, _, _ := strings.Cut(pod.Name, "/")
				namespaces = append(namespaces, namespace)
			}
			if paused, err = time.ParseDuration(status.PausedTotal); err != nil || status.State != "Paused" || !slices.Equal(namespaces, frozen) {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		return paused
	}
	before := asleep()
	sleepers, twins := twin.Watch(sleeper, awake, d, func() {
		slept := asleep() - before
		if t.Logf("it slept for %s", slept); slept == 0 {
			t.Error("it stayed awake")
		}
	})
	for _, name := range slices.Sorted(maps.Keys(twins.Waits)) {
		t.Logf("%s: %s, and %s for the twin", name, sleepers.Waits[name].Took, twins.Waits[name].Took)
	}
	for _, difference := range twin.Differences(sleepers, twins) {
		t.Error(difference)
	}
	for _, way := range o.Ways {
		if facts := twins.Facts; facts["restarts of "+string(way)+"/hanging"] != "1" || facts[string(way)+": a CronJob's runs"] != "1" || facts[string(way)+": jobs that the leader did"] == "0" {
			t.Errorf("the workloads did not work on the twin either: %v", facts)
		}
	}
}
