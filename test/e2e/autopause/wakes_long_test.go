//go:build long

package autopause

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
	"github.com/dozekube/dozekube/test/internal/twin"
)

// untilFrozen gives up after some minutes, and leaves the verdict to its caller.
const untilFrozen = `for i in $(seq 3000); do grep -qs "frozen 1" /sys/fs/cgroup/kube.slice/cgroup.events /sys/fs/cgroup/unified/kube.slice/cgroup.events && break; sleep 0.1; done`

// Every command is tried once, and must succeed. E2E_WAKES lowers the count.
func TestLongAThousandWakesDoNoHarm(t *testing.T) {
	count := 1000
	if text := os.Getenv("E2E_WAKES"); text != "" {
		var err error
		if count, err = strconv.Atoi(text); err != nil {
			t.Fatalf("E2E_WAKES: %v", err)
		}
	}
	apps := twin.Start(t, twin.Options{Ways: []twin.Way{twin.Chart}, Leader: true}, "--auto-pause")
	c := cluster{apps.H}
	c.configure("release-memory-after=20s")
	c.shortenInterval(200 * time.Millisecond)
	c.asleep()
	before := c.harm()

	call, wakesOnceAsleep := c.quickCall(), c.wakeCounter(untilFrozen)
	first, began := wakesOnceAsleep(), time.Now()
	var wakes, long, releases int
	for round := 0; wakes < count; round++ {
		switch round % 101 {
		case 5:
			// Applications that use the API would keep its server from being stopped.
			if round > count*4/5 {
				equal(t, "the history", c.harm(), before)
				c.Must("addons", "disable", string(twin.Chart))
				before = c.harm()
				c.released()
				releases++
			}
		case 55:
			time.Sleep(17 * time.Second) // The lease lasts 15 s.
			long++
		default:
			time.Sleep(time.Duration(round*137%400) * time.Millisecond)
		}
		if releases == 0 && !apps.ListPods(twin.Chart) {
			t.Fatalf("in round %d the application could not list its pods", round)
		}
		switch text := fmt.Sprint("text-", round); round % 20 {
		case 5:
			c.Reconcile("first", text, "")
		case 6:
			c.Apply(harness.Widget("second", text, ""))
		case 7, 8, 15:
			c.answers()
		default:
			if err := call(); err != nil {
				t.Fatalf("in round %d: %v", round, err)
			}
		}
		if wakes = wakesOnceAsleep() - first; wakes < round/2 {
			t.Fatalf("it no longer sleeps: %+v", c.Status().AutoPause)
		}
		if round%50 == 49 {
			t.Logf("%d wakes in %s", wakes, time.Since(began).Round(time.Second))
			equal(t, "the history", c.harm(), before)
		}
	}
	equal(t, "the history", c.harm(), before)
	t.Logf("%d wakes, %d of them after a sleep longer than the lease and %d more from a release, with no failed command, lost lease or restart", wakes, long, releases)
}
