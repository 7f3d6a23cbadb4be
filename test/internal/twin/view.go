package twin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/websocket"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const (
	// probeDelay is how much later than the kubelet a sleeping node may notice a pod that hangs. The manual states it.
	probeDelay = 30 * time.Second
	// scaleDelay is a node's period for measuring load, and the first rounds of a thawed metrics-server and autoscaler.
	scaleDelay = time.Minute
	// noise is how much two clusters on one busy machine differ anyway.
	noise = 15 * time.Second
	// useTime is the time between two rounds of requests.
	useTime = 5 * time.Second
)

// View is what a cluster's users have seen.
type View struct {
	mu sync.Mutex
	// Facts must be the same for both, and Waits no longer for the sleeper than its stated delays allow.
	Facts map[string]string
	Waits map[string]Wait
}

// Wait is the longest that something took, and the delay that a sleep may add.
type Wait struct{ Took, Stated time.Duration }

func (v *View) fact(name string, value any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.Facts[name] = fmt.Sprint(value)
}

func (v *View) waited(name string, took, stated time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.Waits[name] = Wait{max(took, v.Waits[name].Took).Round(time.Millisecond), stated}
}

// Differences lists what a user could tell the sleeper from its twin by.
func Differences(sleeper, twin *View) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(twin.Facts)) {
		if sleeper.Facts[name] != twin.Facts[name] {
			found = append(found, fmt.Sprintf("%s: %s, where the twin has %s", name, sleeper.Facts[name], twin.Facts[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(twin.Waits)) {
		if wait := sleeper.Waits[name]; wait.Took > twin.Waits[name].Took+wait.Stated+noise {
			found = append(found, fmt.Sprintf("%s: %s, where the twin has %s", name, wait.Took, twin.Waits[name].Took))
		}
	}
	return found
}

// Watch uses both clusters' applications at once, for d and until their CronJobs have run once. It then calls
// between, and lets them crash, hang and get busy. From the sleep until all that is over, it calls neither API.
func Watch(sleeper, twin *Cluster, d time.Duration, between func()) (sleepers, twins *View) {
	views := map[*Cluster]*View{}
	for _, c := range []*Cluster{sleeper, twin} {
		views[c] = &View{Facts: map[string]string{}, Waits: map[string]Wait{}}
	}
	together := func(do func(*Cluster, *View, Way)) {
		var wg sync.WaitGroup
		for c, view := range views {
			for _, way := range c.Ways {
				wg.Go(func() { do(c, view, way) })
			}
		}
		wg.Wait()
	}
	due := time.Now().UTC().Add(80 * time.Second).Truncate(time.Minute)
	for c := range views {
		for _, way := range c.Ways {
			c.Kubectl("patch", "-n", string(way), "cronjob/cron", "-p", fmt.Sprintf(`{"spec": {"schedule": %q, "timeZone": "Etc/UTC"}}`, due.Format("4 15 * * *")))
		}
	}
	sleeper.WaitFrozen()
	from, rounds := time.Now(), int(max(d, time.Until(due)+noise)/useTime)
	together(func(c *Cluster, v *View, way Way) { c.use(v, way, rounds) })
	until := time.Now()
	between()
	together((*Cluster).upset)
	for c, view := range views {
		c.lookBack(view, due, from, until)
	}
	return views[sleeper], views[twin]
}

func (c *Cluster) use(v *View, way Way, rounds int) {
	name := func(what string) string { return string(way) + ": " + what }
	var wg sync.WaitGroup
	defer wg.Wait()
	conn, err := websocket.Dial("ws://"+c.gateway+service("web", way, "clock"), "", "http://localhost")
	if v.fact(name("a WebSocket opens"), err == nil); err == nil {
		defer conn.Close()
		wg.Go(func() {
			last := time.Now()
			for ; websocket.Message.Receive(conn, new(string)) == nil; last = time.Now() {
				v.waited(name("a WebSocket's next message"), time.Since(last), 0)
			}
			v.waited(name("a WebSocket's next message"), time.Since(last), 0)
		})
	}
	var right int
	for range rounds {
		next := time.After(useTime)
		c.queueJobs(way)
		v.waited(name("a page that lists pods"), harness.Time(func() {
			if c.ListPods(way) {
				right++
			}
		}), 0)
		<-next
	}
	v.fact(name("right pages"), right)
	for _, worker := range c.workers() {
		var waits []int64
		for end := time.Now().Add(noise); len(waits) < rounds && time.Now().Before(end); time.Sleep(time.Second) {
			answer, _ := c.ask(fmt.Sprintf("/redis/%s/LRANGE/done:%s/0/-1", way, worker))
			waits = numbers(answer)
		}
		v.fact(name("jobs that the "+worker+" did"), len(waits))
		v.waited(name("a job for the "+worker), time.Duration(slices.Max(append(waits, 0)))*time.Millisecond, 0)
	}
}

// upset times each recovery. One that does not come takes harness.Patience.
func (c *Cluster) upset(v *View, way Way) {
	recovers := func(what string, stated time.Duration, cause, sign string) {
		before, _ := c.ask(sign)
		c.ask(cause)
		v.waited(string(way)+": "+what, harness.Time(func() {
			for end := time.Now().Add(harness.Patience); time.Now().Before(end); time.Sleep(time.Second) {
				if answer, ok := c.askWithin(2*time.Second, sign); ok && answer != before {
					return
				}
			}
		}), stated)
	}
	// The hang comes first, as any other wake would let the kubelet find it.
	recovers("a restart after a hang", probeDelay, service("hanging", way, "hang"), service("hanging", way, ""))
	time.Sleep(useTime)
	recovers("a restart after a crash", 0, service("crashing", way, "exit"), service("crashing", way, ""))
	if c.Whole {
		time.Sleep(useTime)
		recovers("a second replica", scaleDelay, service("scaled", way, "burn"), service("web", way, "pods?app=scaled"))
	}
}

func (c *Cluster) lookBack(v *View, due, from, until time.Time) {
	c.T.Helper()
	for _, way := range c.Ways {
		answer, _ := c.ask(fmt.Sprintf("/redis/%s/LRANGE/runs/0/-1", way))
		runs := slices.DeleteFunc(numbers(answer), func(at int64) bool { return at < due.UnixMilli() })
		for _, at := range runs {
			v.waited(string(way)+": a CronJob's run", time.UnixMilli(at).Sub(due), 0)
		}
		v.fact(string(way)+": a CronJob's runs", len(runs))
		timers := map[string]string{"caller": "the next call to an outside server"}
		if c.Whole {
			timers["ledger"] = "the database's next row"
		}
		for app, what := range timers {
			last := from
			for _, at := range append(numbers(c.Kubectl("logs", "-n", string(way), "deployment/"+app)), until.UnixMilli()) {
				if at := time.UnixMilli(min(at, until.UnixMilli())); at.After(last) {
					v.waited(string(way)+": "+what, at.Sub(last), 0)
					last = at
				}
			}
			if v.Waits[string(way)+": "+what].Took > until.Sub(from)-time.Second {
				c.T.Errorf("in %s, %s never came", way, what)
			}
		}
	}
	v.waited("the operator's answer", harness.Time(func() { c.Reconcile("afterwards", "text", "") }), 0)
	if c.Whole {
		v.waited("a certificate", harness.Time(func() { c.issueCertificate("afterwards") }), 0)
		// The API server, a kubelet, two operators and each web application.
		c.await("/service/prometheus.monitoring/api/v1/query?query=sum(up)", func(answer string) bool { return strings.Contains(answer, fmt.Sprintf(`"%d"`, 4+len(c.Ways))) })
	}
	for line := range strings.Lines(c.Kubectl("get", "pods", "-A", "-l", "app,app!=scaled", "-o",
		`jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.labels.app} {.status.containerStatuses[0].restartCount}{"\n"}{end}`)) {
		app, restarts, _ := strings.Cut(strings.TrimSpace(line), " ")
		v.fact("restarts of "+app, v.Facts["restarts of "+app]+restarts)
	}
	v.fact("leases that changed hands", c.Kubectl("get", "leases", "-A", "-o", `jsonpath={range .items[?(@.spec.leaseTransitions>0)]}{.metadata.name} {end}`))
}

// numbers passes over all else in a text.
func numbers(text string) (all []int64) {
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.ParseInt(word, 10, 64); err == nil {
			all = append(all, n)
		}
	}
	return all
}
