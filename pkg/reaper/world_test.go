package reaper

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// podName is shared by all pods, as it is by a StatefulSet's replacements.
const podName = "web-0"

// errHang, as a sandbox's failure, makes its removal hang.
var errHang = errors.New("hang")

type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a node under a fake clock: its pods, its runtime and a real reaper.
// It judges every removal at the instant that it happens. A pod's UID is also
// the ID of its sandbox.
type world struct {
	t       testingT
	latency time.Duration
	reaper  *reaper
	stop    func()

	mu                            sync.Mutex
	pods                          map[string]apiPod
	history                       []podEvent
	watcher                       chan podEvent
	sent                          int
	apiDown, apiFrozen, apiBehind bool

	sandboxes   map[string]*cri.PodSandboxStatus
	containers  map[string]*cri.Container
	events      chan *cri.ContainerEventResponse
	runtimeDown bool
	failures    map[string]error
	failedAt    []time.Time

	apiCalls, runtimeCalls, inFlight, mostInFlight int

	busy       bool
	status     status
	log        strings.Builder
	violations []string
}

func newWorld(t testingT) *world {
	return &world{
		t: t, pods: map[string]apiPod{}, failures: map[string]error{},
		sandboxes: map[string]*cri.PodSandboxStatus{}, containers: map[string]*cri.Container{},
	}
}

// start runs a reaper until w.stop is called.
func (w *world) start(concurrency int) {
	ctx, cancel := context.WithCancel(context.Background())
	r := newReaper(fakeAPI{w}, runtime{fakeRuntime{w: w}},
		func(busy bool) { w.locked(func() { w.busy = busy }) },
		func(change func(*status)) { w.locked(func() { change(&w.status) }) },
		log.New(w, "", 0))
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.run(ctx, concurrency)
	}()
	w.reaper, w.stop = r, func() { cancel(); <-done }
	synctest.Wait()
}

// finish stops whichever reaper is running by then.
func (w *world) finish() { w.stop() }

// Write takes the reaper's log.
func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// do changes the world, and lets the reaper do all it can without time transient.
func (w *world) do(changes ...func()) {
	w.t.Helper()
	w.locked(func() {
		for _, change := range changes {
			change()
		}
		w.deliver()
	})
	w.pass(0)
}

// pass lets time go by. The reaper is at rest afterwards, so the test may read the world freely.
func (w *world) pass(d time.Duration) {
	w.t.Helper()
	w.locked(func() {}) // Orders those reads before what a timer now sets off.
	time.Sleep(d)
	synctest.Wait()
	if len(w.violations) > 0 {
		w.t.Fatalf("%s", strings.Join(w.violations, "\n"))
	}
}

func (w *world) delay(ctx context.Context) error {
	if w.latency > 0 {
		time.Sleep(w.latency)
	}
	return ctx.Err()
}

func (w *world) violate(format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
}

func (w *world) judgeSandbox(s *cri.PodSandboxStatus) {
	_, exists := w.pods[s.Id]
	switch {
	case exists:
		w.violate("removed part of pod %s, which exists", s.Id)
	case s.Annotations[sourceAnnotation] != sourceAPI:
		w.violate("removed part of %s, which is not from the API", s.Id)
	case s.State == cri.PodSandboxState_SANDBOX_READY:
		w.violate("removed part of sandbox %s, which is running", s.Id)
	}
}

func (w *world) judgeContainer(c *cri.Container) {
	w.judgeSandbox(w.sandboxes[c.PodSandboxId])
	if c.State == cri.ContainerState_CONTAINER_RUNNING || c.State == cri.ContainerState_CONTAINER_UNKNOWN {
		w.violate("removed container %s in state %s", c.Id, c.State)
	}
	if c.Labels[podUIDLabel] == "" {
		w.violate("removed container %s, which is not the kubelet's", c.Id)
	}
}

// wantLeft checks which sandboxes and containers the runtime holds.
func (w *world) wantLeft(want ...string) {
	w.t.Helper()
	got := slices.AppendSeq(slices.Collect(maps.Keys(w.sandboxes)), maps.Keys(w.containers))
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		w.t.Fatalf("the runtime holds %q, want %q", got, want)
	}
}

func (w *world) wantBusy(want bool) {
	w.t.Helper()
	if w.busy != want {
		w.t.Fatalf("holding off sleep = %v, want %v", w.busy, want)
	}
}

// The rest changes the world, and needs w.mu.

func (w *world) deliver() {
	for ; w.watcher != nil && !w.apiBehind && !w.apiFrozen && w.sent < len(w.history); w.sent++ {
		w.watcher <- w.history[w.sent]
	}
}

func (w *world) record(pod apiPod, deleted bool) {
	w.history = append(w.history, podEvent{pod, deleted})
}

func (w *world) create(uid string) func() {
	return func() {
		w.pods[uid] = apiPod{UID: types.UID(uid)}
		w.record(w.pods[uid], false)
	}
}

func (w *world) terminate(uid string, grace time.Duration) func() {
	return func() {
		if pod, ok := w.pods[uid]; ok {
			pod.DeletionTimestamp = time.Now().Add(grace)
			w.pods[uid] = pod
			w.record(pod, false)
		}
	}
}

func (w *world) delete(uid string) func() {
	return func() {
		w.record(w.pods[uid], true)
		delete(w.pods, uid)
	}
}

// launch starts a pod's sandbox and its container UID/app, as the kubelet would.
func (w *world) launch(uid string) func() {
	return func() {
		labels := map[string]string{podUIDLabel: uid}
		w.sandboxes[uid] = &cri.PodSandboxStatus{
			Id: uid, Metadata: &cri.PodSandboxMetadata{Name: podName, Namespace: "default", Uid: uid},
			Labels: labels, Annotations: map[string]string{sourceAnnotation: sourceAPI},
		}
		w.containers[uid+"/app"] = &cri.Container{Id: uid + "/app", PodSandboxId: uid, Labels: labels, State: cri.ContainerState_CONTAINER_RUNNING}
		w.emit(cri.ContainerEventType_CONTAINER_STARTED_EVENT, uid+"/app", uid)
	}
}

func (w *world) exit(uid string) func() {
	return func() {
		if c := w.containers[uid+"/app"]; c != nil {
			c.State = cri.ContainerState_CONTAINER_EXITED
			w.emit(cri.ContainerEventType_CONTAINER_STOPPED_EVENT, c.Id, uid)
		}
	}
}

func (w *world) stopSandbox(uid string) func() {
	return func() {
		if s := w.sandboxes[uid]; s != nil {
			s.State = cri.PodSandboxState_SANDBOX_NOTREADY
			w.emit(cri.ContainerEventType_CONTAINER_STOPPED_EVENT, uid, uid)
		}
	}
}

// finished creates a pod that has run to its end.
func (w *world) finished(uid string) func() {
	return func() {
		for _, step := range []func(string) func(){w.create, w.launch, w.exit, w.stopSandbox} {
			step(uid)()
		}
	}
}

func (w *world) containersOf(sandbox string) (found []*cri.Container) {
	for _, id := range slices.Sorted(maps.Keys(w.containers)) {
		if c := w.containers[id]; c.PodSandboxId == sandbox {
			found = append(found, c)
		}
	}
	return found
}

func (w *world) removeContainer(c *cri.Container) {
	delete(w.containers, c.Id)
	w.emit(cri.ContainerEventType_CONTAINER_DELETED_EVENT, c.Id, c.PodSandboxId)
}

func (w *world) removeSandbox(s *cri.PodSandboxStatus) {
	for _, c := range w.containersOf(s.Id) {
		w.removeContainer(c)
	}
	w.emit(cri.ContainerEventType_CONTAINER_DELETED_EVENT, s.Id, s.Id)
	delete(w.sandboxes, s.Id)
}

func (w *world) emit(kind cri.ContainerEventType, id, sandbox string) {
	if w.events != nil {
		w.events <- &cri.ContainerEventResponse{ContainerId: id, ContainerEventType: kind, PodSandboxStatus: w.sandboxes[sandbox]}
	}
}

func (w *world) loseAPI() {
	w.apiDown = true
	if w.watcher != nil {
		close(w.watcher)
		w.watcher = nil
	}
}

func (w *world) regainAPI() { w.apiDown = false }

func (w *world) loseRuntime() {
	w.runtimeDown = true
	if w.events != nil {
		close(w.events)
		w.events = nil
	}
}

func (w *world) regainRuntime() { w.runtimeDown = false }
