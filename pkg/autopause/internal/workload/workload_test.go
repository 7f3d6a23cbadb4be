package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// parse reads an object in which NOW stands for the present time.
func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "NOW", `"`+time.Now().UTC().Format(time.RFC3339)+`"`)))
	object := new(T)
	if err = errors.Join(err, json.Unmarshal(data, object)); err != nil {
		t.Fatal(err)
	}
	return object
}

func newPod(t *testing.T, metadata, status string) *pod {
	t.Helper()
	if !strings.Contains(metadata, "namespace") {
		metadata = "namespace: default, " + metadata
	}
	return parse[pod](t, fmt.Sprintf(`{metadata: {name: p, uid: p, creationTimestamp: NOW, %s}, spec: {nodeName: first}, status: {%s}}`, metadata, status))
}

func newCache(progress *int) *Cache {
	c := New(Config{Node: "first", ControlPlane: true, Scope: sleepstate.ScopeControlPlane}, Events{Progress: func(sleep.Reason) { *progress++ }, Changed: func() {}})
	c.pods.err, c.jobs.err, c.cronJobs.err, c.services.err, c.nodes.err, c.leases.err = nil, nil, nil, nil, nil, nil
	c.namespaces.err = nil
	return c
}

const forever = 24 * time.Hour

// heldFor lets time pass until nothing holds the cluster.
func heldFor(c *Cache) time.Duration {
	start := time.Now()
	for len(c.Reasons()) > 0 && time.Since(start) < forever {
		time.Sleep(10 * time.Second)
	}
	return time.Since(start)
}

const (
	ready    = `phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: NOW}], containerStatuses: [{ready: true, restartCount: 3, containerID: "containerd://abc", state: {running: {}}}]`
	crashed  = `phase: Running, containerStatuses: [{restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}}]`
	creating = `phase: Pending, containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]`
	ofJob    = `ownerReferences: [{kind: Job}]`
	labelled = `labels: {dozekube.io/auto-pause: ignore}`
)

func TestHowLongAPodHolds(t *testing.T) {
	for name, c := range map[string]struct {
		metadata, status string
		want             time.Duration
	}{
		"ready":              {"", ready, 0},
		"finished":           {ofJob, "phase: Succeeded", 0},
		"not yet counted":    {ofJob + ", finalizers: [" + jobTracking + "]", "phase: Succeeded", StuckLimit},
		"being created":      {"", creating, StartLimit},
		"never ready":        {"", "phase: Running, containerStatuses: [{state: {running: {}}}]", StartLimit},
		"unschedulable":      {"", `phase: Pending, conditions: [{type: PodScheduled, status: "False"}]`, StuckLimit},
		"bad image":          {ofJob, "phase: Pending, containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]", StuckLimit},
		"crash loop":         {"", crashed, StuckLimit},
		"failing init":       {"", "phase: Pending, initContainerStatuses: [{state: {terminated: {exitCode: 1}}}]", StuckLimit},
		"terminating":        {"deletionTimestamp: NOW", ready, StuckLimit},
		"of a Job":           {ofJob, ready, forever},
		"of a labelled Job":  {ofJob + ", " + labelled, ready, 0},
		"system, starting":   {"namespace: kube-system", creating, StartLimit},
		"system, crash loop": {"namespace: kube-system", crashed, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			cache := newCache(new(int))
			cache.pods.Put(newPod(t, c.metadata, c.status))
			if got := heldFor(cache); got != c.want {
				t.Errorf("%s: held for %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestAJobsPodHoldsThroughEachStageOfItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const exited = `, containerStatuses: [{state: {terminated: {exitCode: 0, finishedAt: NOW}}}]`
		cache := newCache(new(int))
		for _, stage := range []struct {
			finalizers, status string
			holds              bool
		}{
			{jobTracking, ready, true},
			{jobTracking, "phase: Running" + exited, true},
			{jobTracking, "phase: Succeeded" + exited, true},
			{"", "phase: Succeeded" + exited, false},
		} {
			p := newPod(t, ofJob+", finalizers: ["+stage.finalizers+"]", stage.status)
			p.Spec.RestartPolicy = "Never"
			if cache.pods.Put(p); (len(cache.Reasons()) > 0) != stage.holds {
				t.Errorf("%+v: the reasons are %v", stage, cache.Reasons())
			}
		}
	})
}

func TestACrashLoopCannotRenewItsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress int
		cache := newCache(&progress)
		loop := func(d time.Duration) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Second) {
				cache.pods.Put(newPod(t, "", ready))
				cache.pods.Put(newPod(t, "", crashed))
			}
		}
		loop(StuckLimit)
		before := progress
		if loop(time.Hour); before == 0 || progress != before || heldFor(cache) != 0 {
			t.Fatalf("activity went from %d to %d, with reasons %v", before, progress, cache.Reasons())
		}
		cache.pods.Put(newPod(t, "", ready))
		time.Sleep(recoveryTime)
		if cache.pods.Put(newPod(t, "", crashed)); heldFor(cache) != StuckLimit {
			t.Fatal("a crash after a recovery got no time to be restarted")
		}
	})
}

func TestHowLongAJobHolds(t *testing.T) {
	for text, want := range map[string]time.Duration{
		`{status: {failed: 1}}`:                                    StartLimit,
		`{status: {active: 1}}`:                                    0,
		`{spec: {suspend: true}}`:                                  0,
		`{status: {conditions: [{type: Failed, status: "True"}]}}`: 0,
		`{spec: {template: {metadata: {` + labelled + `}}}}`:       0,
	} {
		synctest.Test(t, func(t *testing.T) {
			cache := newCache(new(int))
			if cache.jobs.Put(parse[job](t, text)); heldFor(cache) != want {
				t.Errorf("%s did not hold for %s", text, want)
			}
		})
	}
}

func TestCronJobs(t *testing.T) {
	// The fake clock starts at midnight UTC on 1 January.
	for spec, due := range map[string]time.Duration{
		`schedule: "30 9 * * *", timeZone: Etc/UTC`:                                              9*time.Hour + 30*time.Minute,
		`schedule: "30 9 * * *", timeZone: Asia/Kathmandu`:                                       3*time.Hour + 45*time.Minute,
		`schedule: "0 20 * * *", timeZone: America/New_York`:                                     time.Hour,
		`schedule: "@every 7m"`:                                                                  7 * time.Minute,
		`schedule: "* * * * *", suspend: true`:                                                   0,
		`schedule: "0 0 31 2 *"`:                                                                 0,
		`schedule: "* * * * *", jobTemplate: {spec: {template: {metadata: {` + labelled + `}}}}`: 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			start, cache := time.Now(), newCache(new(int))
			cache.cronJobs.Put(parse[cronJob](t, `{metadata: {creationTimestamp: NOW}, spec: {`+spec+`}}`))
			time.Sleep(5 * time.Minute)
			if due == 0 && len(cache.Alarms()) == 0 {
				return
			}
			at := cache.Alarms()[0].At
			if !at.Equal(start.Add(due-cronLead/2)) || heldFor(cache) != 0 {
				t.Fatalf("%s: the alarm is at %s", spec, at)
			}
			time.Sleep(time.Until(at))
			if held := heldFor(cache); held < cronLag || held > 2*cronLag {
				t.Errorf("%s: a run that never started held for %s", spec, held)
			}
		})
	}
}

func TestASilentNodeHoldsUntilItIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newCache(new(int))
		cache.nodes.Put(parse[node](t, `{metadata: {name: first}, status: {conditions: [{type: Ready, status: "True"}]}}`))
		const renewal = `{metadata: {name: first, resourceVersion: "1"}}`
		cache.leases.Put(parse[lease](t, renewal))
		fresh := heldFor(cache)
		time.Sleep(heartbeatLimit + time.Second)
		cache.leases.Replace([]*lease{parse[lease](t, renewal)})
		silent := heldFor(cache)
		cache.nodes.Put(parse[node](t, `{metadata: {name: first}, status: {conditions: [{type: Ready, status: Unknown}]}}`))
		if reported := heldFor(cache); fresh != 0 || silent != forever || reported != 0 {
			t.Fatalf("held for %s when fresh, %s when silent and %s when reported", fresh, silent, reported)
		}
		if cache.pods.Fail(errors.New("refused")); heldFor(cache) != forever {
			t.Fatal("it would sleep on a stale cache")
		}
	})
}

func TestLookUps(t *testing.T) {
	cache := newCache(new(int))
	addr := netip.MustParseAddr("10.244.0.5")
	cache.pods.Put(parse[pod](t, `{metadata: {name: old, uid: old}, status: {phase: Succeeded, podIP: 10.244.0.5}}`))
	if got := cache.PodAt(addr); got != (Pod{Name: addr.String()}) {
		t.Errorf("a finished pod kept its address: %+v", got)
	}
	cache.pods.Put(newPod(t, "labels: {dozekube.io/auto-pause: freeze}", ready+", podIP: 10.244.0.5"))
	if got := cache.PodAt(addr); got != (Pod{UID: "p", Name: "default/p", Label: "freeze", Ignored: true, Freezes: true, Addr: addr, Node: "first"}) || !cache.Containers()[0].Pod.Ignored || !slices.Equal(UIDs(cache.PodsToFreeze()), []string{"p"}) {
		t.Errorf("a labelled pod is %+v, with containers %v", got, cache.Containers())
	}
	cache.pods.Put(newPod(t, "", ready))
	if got := cache.Containers(); len(got) != 1 || got[0].ID != "abc" || got[0].Pod != (Pod{UID: "p", Name: "default/p", Node: "first", Tended: true}) {
		t.Errorf("the containers are %v", got)
	}
	cache.services.Put(parse[service](t, `{spec: {ports: [{nodePort: 30080}, {port: 53}]}}`))
	cache.pods.Put(parse[pod](t, `{metadata: {uid: a}, spec: {nodeName: first, containers: [{ports: [{hostPort: 80}]}]}}`))
	cache.pods.Put(parse[pod](t, `{metadata: {uid: b}, spec: {nodeName: second, containers: [{ports: [{hostPort: 81}]}]}}`))
	if got := cache.Ports(); !slices.Equal(got, []uint16{80, 30080}) {
		t.Errorf("the ports are %v", got)
	}
}
