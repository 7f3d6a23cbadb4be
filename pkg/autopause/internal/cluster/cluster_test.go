//go:build linux

package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/activity"
	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/audit"
	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/leases"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// rig is a cluster whose two nodes and API server write down what they are asked to do.
type rig struct {
	*Cluster
	t *testing.T

	mu        sync.Mutex
	steps     []string
	mark      string
	workerErr error
}

func (r *rig) did(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
}

// expect checks the steps since the last call.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.steps, want) {
		r.t.Fatalf("it did %q, want %q", r.steps, want)
	}
	r.steps = nil
}

func (r *rig) sleep() error {
	if reasons := r.Survey(r.t.Context()); len(reasons) > 0 {
		return fmt.Errorf("the reasons are %v", reasons)
	}
	return errors.Join(r.Announce(r.t.Context()), r.Freeze(r.t.Context()))
}

func (r *rig) wake(longSleep bool) error {
	r.ThawAPI()
	r.ThawRest(r.t.Context(), longSleep)
	return r.Resume(r.t.Context())
}

func (r *rig) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

type fakeNode struct{ *rig }

func (n fakeNode) Survey(context.Context) []sleep.Reason { return nil }
func (n fakeNode) AwaitNoRequests(context.Context) error { return nil }
func (n fakeNode) InFlight() bool                        { return false }
func (n fakeNode) Clients() agent.Clients                { return agent.Clients{} }
func (n fakeNode) PageOut(context.Context) error         { return nil }
func (n fakeNode) FreezeAPI(context.Context) error       { n.did("freeze API"); return nil }
func (n fakeNode) ThawAPI()                              { n.did("thaw API") }
func (n fakeNode) Thaw()                                 { n.did("thaw") }
func (n fakeNode) Freeze(context.Context) error          { n.did("freeze"); return nil }

func (n fakeNode) FreezePods(_ context.Context, uids []string) error {
	n.did(fmt.Sprint("pods ", uids))
	return nil
}

type fakeHub struct{ *rig }

func (h fakeHub) Thaw()                                              { h.did("thaw worker") }
func (h fakeHub) PageOut(context.Context, string) error              { return h.workerErr }
func (h fakeHub) FreezePods(context.Context, string, []string) error { return h.workerErr }

// Survey has seen the worker's pod call a queue.
func (h fakeHub) Survey(context.Context, string, []string) ([]sleep.Reason, conduct.Records, error) {
	return nil, conduct.Records{"worker": {Peers: map[string]time.Time{conduct.Outside: time.Now()}}}, h.workerErr
}

func (h fakeHub) Freeze(context.Context, string, []string) error {
	h.did("freeze worker")
	return h.workerErr
}

type fakePods struct{}

func (fakePods) SetControllers([]string) {}
func (fakePods) Ready(string) bool       { return false }
func (fakePods) Alarms() []sleep.Alarm   { return nil }

func (fakePods) Pods() (pods []workload.Pod) {
	for _, name := range []string{"leader", "standby", "webhook", "worker"} {
		pods = append(pods, workload.Pod{UID: name, Name: "shop/" + name})
	}
	return pods
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	switch name := path.Base(request.URL.Path); {
	case name == "events":
		r.did("event")
	case request.Method == http.MethodPatch && name == "election":
		r.did("extend")
	case request.Method == http.MethodPatch && name == "default": // The mark's copy.
	case request.Method == http.MethodPatch:
		step, mark := "unmark", "later"
		if strings.Contains(string(body), "asleep") {
			step, mark = "mark", "asleep"
		}
		r.did(step)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.mark = mark
	case name == "nodes":
		r.mu.Lock()
		defer r.mu.Unlock()
		fmt.Fprintf(w, `{"items":[{"metadata":{"name":"m02","annotations":{"dozekube.io/keep-ready":%q}}}]}`, r.mark)
	default:
		fmt.Fprint(w, "{}")
	}
}

func newRig(t *testing.T, scope sleepstate.Scope) *rig {
	r, ledger := &rig{t: t}, new(conduct.Ledger)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	observer := activity.New(activity.Config{Log: audit.Follow(filepath.Join(t.TempDir(), "none.log"))})
	r.Cluster = New(Config{
		Name: "first", Scope: scope, Node: fakeNode{r}, Hub: fakeHub{r}, Workers: []string{"m02"}, Pods: fakePods{}, Ledger: ledger,
		Observer: observer, API: kubeapi.New(server.URL, &tls.Config{}), Held: func() bool { return false }, Changed: func() {},
	})
	ledger.Merge(conduct.Records{
		"leader": {Watches: true, Leases: []string{"election"}}, "standby": {Leases: []string{"election"}},
		"webhook": {Hooked: true, WatchesConfig: true}, "worker": {Watches: true, Leases: []string{"own"}},
	})
	note := func(pod, lease string, renewed bool, ago time.Duration) {
		at := time.Now().Add(-ago)
		observer.Leases.Note(leases.Use{Lease: leases.Name{Namespace: "a", Name: lease}, PodUID: pod, Renewed: renewed, Start: at, End: at})
	}
	note("leader", "election", true, time.Hour)
	note("leader", "election", true, time.Hour)
	note("leader", "election", true, time.Second)
	note("standby", "election", false, 0)
	note("worker", "own", true, 0)
	return r
}

func TestWorkersFreezeFirstAndThawLast(t *testing.T) {
	r := newRig(t, sleepstate.ScopeControlPlane)
	r.must(r.sleep())
	r.expect("mark", "freeze worker", "freeze")
	r.must(r.wake(true))
	r.expect("thaw API", "thaw", "thaw worker", "unmark")
}

func TestAWorkerThatCannotFreeze(t *testing.T) {
	r := newRig(t, sleepstate.ScopeControlPlane)
	r.workerErr = errors.New("no freezer")
	if err := r.sleep(); err == nil || err.Error() != "node m02: no freezer" {
		t.Fatalf("got %v", err)
	}
	r.expect("mark", "freeze worker")
	// One that is cut off and not Ready holds nothing up.
	r.workerErr = link.ErrNoLink
	r.must(r.sleep())
	r.expect("freeze worker", "freeze")
}

func TestControllersFreezeAndThawInOrder(t *testing.T) {
	r := newRig(t, sleepstate.ScopeControllers)
	r.Survey(t.Context())
	r.must(errors.Join(r.Announce(t.Context()), r.Freeze(t.Context())))
	freeze := []string{"mark", "freeze worker", "freeze", "pods [leader standby]", "extend", "pods [leader standby webhook]", "freeze API"}
	r.expect(append([]string{"event", "event", "event"}, freeze...)...)
	want := sleepstate.FrozenPod{Name: "shop/webhook", Reason: sleepstate.Hooked, Exempt: "kubectl label pod webhook -n shop dozekube.io/auto-pause=run --overwrite"}
	if got := r.FrozenPods(); len(got) != 3 || got[2] != want {
		t.Errorf("the frozen pods are %+v", got)
	}
	r.must(r.wake(true))
	r.expect("thaw API", "extend", "pods []", "thaw", "thaw worker", "unmark")
	r.must(errors.Join(r.Announce(t.Context()), r.Freeze(t.Context()), r.wake(false)))
	r.expect(append(freeze, "thaw API", "pods []", "thaw", "thaw worker", "unmark")...)
}
