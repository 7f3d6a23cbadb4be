package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// reaperRig makes pods come and go. It compares the host's clock with the
// node's, which are one clock for a container node on Linux.
type reaperRig struct {
	b    *testing.B
	h    *harness.H
	pods dynamic.ResourceInterface
	made int
}

type reaperPod struct {
	sandbox         string
	request         time.Duration
	asked, vanished time.Time
}

func newReaperRig(b *testing.B) *reaperRig {
	r := &reaperRig{b: b, h: harness.New(b)}
	r.h.Start()
	r.pods = coreResource(b, r.h, "pods")
	return r
}

func (r *reaperRig) check(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

// cycle starts n pods, deletes them at once, and returns when they have left the API.
// Light pods share the node's network, which makes them quicker to start.
func (r *reaperRig) cycle(n int, light bool) []reaperPod {
	ctx, cancel := context.WithTimeout(r.b.Context(), 2*harness.Patience)
	defer cancel()
	list, err := r.pods.List(ctx, metav1.ListOptions{})
	r.check(err)
	// The API server ends a watch that falls behind, as one can when 100 pods change at once.
	events, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: r.pods.Watch})
	r.check(err)
	defer events.Stop()
	// This reads on while pods are created.
	queue := make(chan watch.Event, 100*n)
	go func() {
		defer close(queue)
		for event := range events.ResultChan() {
			queue <- event
		}
	}()

	pods, index := make([]reaperPod, n), map[string]int{}
	// await returns when each pod has had an event that passes the test.
	await := func(test func(watch.EventType, *unstructured.Unstructured) bool) {
		for passed := map[string]bool{}; len(passed) < n; {
			event := <-queue
			pod, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				r.b.Fatalf("the watch ended with %d of %d pods done: %v", len(passed), n, event.Object)
			}
			if test(event.Type, pod) {
				passed[pod.GetName()] = true
			}
		}
	}
	for i := range n {
		r.made++
		name := fmt.Sprint("pod-", r.made)
		index[name] = i
		_, err := r.pods.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": name},
			"spec": map[string]any{"hostNetwork": light, "automountServiceAccountToken": false, "containers": []any{map[string]any{
				"name": "app", "image": harness.Busybox, "command": []any{"sh", "-c", "trap 'exit 0' TERM; sleep 1000000 & wait"},
			}}},
		}}, metav1.CreateOptions{})
		r.check(err)
	}
	await(func(_ watch.EventType, pod *unstructured.Unstructured) bool {
		phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase")
		return phase == "Running"
	})
	var sandboxes struct {
		Items []struct {
			ID       string
			Metadata struct{ Name string }
		}
	}
	r.check(json.Unmarshal([]byte(r.h.SSH("crictl -t 1m pods --namespace '^default$' --state ready -o json")), &sandboxes))
	for _, s := range sandboxes.Items {
		pods[index[s.Metadata.Name]].sandbox = s.ID
	}

	var requests errgroup.Group
	for name, i := range index {
		requests.Go(func() (err error) {
			pods[i].asked = time.Now()
			pods[i].request = harness.Time(func() { err = r.pods.Delete(ctx, name, metav1.DeleteOptions{}) })
			return err
		})
	}
	await(func(change watch.EventType, pod *unstructured.Unstructured) bool {
		if change == watch.Deleted {
			pods[index[pod.GetName()]].vanished = time.Now()
		}
		return change == watch.Deleted
	})
	r.check(requests.Wait())
	return pods
}

// alternate runs rounds that go on, off, off, on, so that a drift favours neither. Each starts from an empty runtime.
func (r *reaperRig) alternate(rounds, size int, take func(on bool, pods []reaperPod)) {
	for round := range rounds {
		r.h.Must("addons", "enable", "pod-reaper")
		r.awaitEmpty()
		on := round%4 == 0 || round%4 == 3
		if !on {
			r.h.Must("addons", "disable", "pod-reaper")
		}
		take(on, r.cycle(size, true))
	}
}

func (r *reaperRig) awaitEmpty() {
	harness.Eventually(r.b, "the last sandbox to go", func() error {
		if left := strings.Fields(r.h.SSH("crictl -t 1m pods --namespace '^default$' -q")); len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return nil
	})
}

var reaperRemovalLine = regexp.MustCompile(`(?m)^(.+) k8s\.io /containers/delete \{"id":"(\w+)"`)

// recordRemovals listens to containerd. The function that it returns waits for
// the last sandbox to go, and tells when containerd removed each ID.
func (r *reaperRig) recordRemovals() func() map[string]time.Time {
	const log = "/run/bench-removals.log"
	r.h.SSH(`systemd-run -q --collect -u bench-removals -p StandardOutput=truncate:` + log +
		` /opt/dozekube/bin/ctr events 'topic=="/containers/delete"'; sleep 1`)
	return func() map[string]time.Time {
		r.awaitEmpty()
		removed := map[string]time.Time{}
		for _, m := range reaperRemovalLine.FindAllStringSubmatch(r.h.SSH("sleep 1; systemctl stop bench-removals; cat "+log), -1) {
			at, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", m[1])
			r.check(err)
			removed[m[2]] = at
		}
		return removed
	}
}
