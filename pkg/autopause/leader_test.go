//go:build linux

package autopause

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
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
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/leases"
	"github.com/dozekube/dozekube/pkg/autopause/internal/link"
	"github.com/dozekube/dozekube/pkg/autopause/internal/release"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

// leaderRig is a leader whose two nodes and API server write down what they are asked to do.
type leaderRig struct {
	*leader
	t *testing.T

	mu        sync.Mutex
	steps     []string
	mark      string
	reasons   []sleepstate.Reason
	host      agent.Host
	workerErr error
}

func (r *leaderRig) did(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
}

// expect checks the steps since the last call, once any wake has finished.
func (r *leaderRig) expect(want ...string) {
	r.t.Helper()
	if r.waking != nil {
		<-r.waking.done
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.steps, want) {
		r.t.Fatalf("it did %q, want %q", r.steps, want)
	}
	r.steps = nil
}

func (r *leaderRig) sleep() {
	r.t.Helper()
	if err := r.Freeze(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

type fakeNode struct{ *leaderRig }

func (n fakeNode) Reasons() []sleepstate.Reason          { return n.reasons }
func (n fakeNode) AwaitNoRequests(context.Context) error { return nil }
func (n fakeNode) InFlight() bool                        { return false }
func (n fakeNode) Host() agent.Host                      { return n.host }
func (n fakeNode) FreezeAPI(context.Context) error       { n.did("freeze API"); return nil }
func (n fakeNode) ThawAPI()                              { n.did("thaw API") }
func (n fakeNode) Thaw()                                 { n.did("thaw") }
func (n fakeNode) Freeze(context.Context, time.Time, string) error {
	n.did("freeze")
	return nil
}

func (n fakeNode) FreezePods(_ context.Context, uids []string) error {
	n.did(fmt.Sprint("pods ", uids))
	return nil
}

type fakeHub struct{ *leaderRig }

func (h fakeHub) Thaw()                                              { h.did("thaw worker") }
func (h fakeHub) FreezePods(context.Context, string, []string) error { return h.workerErr }
func (h fakeHub) Reasons(context.Context, string, []string) ([]sleepstate.Reason, error) {
	return nil, h.workerErr
}

func (h fakeHub) Freeze(context.Context, string) error {
	h.did("freeze worker")
	return h.workerErr
}

func (r *leaderRig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	switch name := path.Base(request.URL.Path); {
	case request.URL.Query().Has("watch"):
		<-request.Context().Done()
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
	case name == "pods":
		fmt.Fprint(w, `{"items":[{"metadata":{"uid":"app"}},{"metadata":{"uid":"leader"}},{"metadata":{"uid":"standby"}},{"metadata":{"uid":"webhook"}}]}`)
	default:
		fmt.Fprint(w, "{}")
	}
}

func newLeaderRig(t *testing.T, scope sleepstate.Scope) *leaderRig {
	dir, r := t.TempDir(), &leaderRig{t: t}
	log := filepath.Join(dir, "audit.log")
	err := errors.Join(os.WriteFile(filepath.Join(dir, "cgroup.controllers"), nil, 0o600), os.WriteFile(log, nil, 0o600))
	f, openErr := freezer.Open(dir, dir)
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.leader = &leader{
		name: "first", scope: scope, node: fakeNode{r}, hub: fakeHub{r}, workers: []string{"m02"}, freezer: f,
		memory:   release.New(release.Config{}),
		nodesAPI: kubeapi.New(server.URL, &tls.Config{}), savedFile: filepath.Join(dir, "saved.json"),
		cache: workload.New("first", true, workload.Events{Progress: func(string) {}, Changed: func() {}}),
	}
	r.countdown = countdown.New(r.leader, time.Hour, countdown.Totals{})
	go r.cache.Run(t.Context(), r.nodesAPI, scope)
	for r.cache.PodWithUID("app").Name == "app" {
		time.Sleep(time.Millisecond)
	}
	if scope == sleepstate.ScopeControllers {
		r.controllers = &controllers{leader: r.leader, Observer: activity.New(audit.Follow(log), r.cache, r.countdown.Touch)}
		r.cache.SetControllers([]string{"leader", "standby", "webhook"})
		note := func(pod string, renewed bool, ago time.Duration) {
			at := time.Now().Add(-ago)
			r.controllers.Leases.Note(leases.Use{Lease: leases.Name{Namespace: "a", Name: "election"}, PodUID: pod, Renewed: renewed, Start: at, End: at})
		}
		note("leader", true, time.Hour)
		note("leader", true, time.Hour)
		note("leader", true, time.Second)
		note("standby", false, 0)
	}
	return r
}

func TestWorkersFreezeFirstAndThawLast(t *testing.T) {
	r := newLeaderRig(t, sleepstate.ScopeControlPlane)
	r.sleep()
	r.expect("mark", "freeze worker", "freeze")
	// A brief thaw leaves the mark.
	r.ThawBriefly()
	r.sleep()
	r.expect("thaw API", "thaw", "thaw worker", "freeze worker", "freeze")
	r.Wake(countdown.Cause{})
	r.expect("thaw API", "thaw", "thaw worker", "unmark")
}

func TestAWorkerThatCannotFreeze(t *testing.T) {
	r := newLeaderRig(t, sleepstate.ScopeControlPlane)
	r.workerErr = errors.New("no freezer")
	if err := r.Freeze(t.Context()); err == nil || err.Error() != "node m02: no freezer" {
		t.Fatalf("got %v", err)
	}
	r.expect("mark", "freeze worker")
	// One that is cut off and not Ready holds nothing up.
	r.workerErr = link.ErrNoLink
	if reasons := r.Reasons(t.Context()); len(reasons) > 0 {
		t.Errorf("the reasons are %v", reasons)
	}
	r.sleep()
	r.expect("freeze worker", "freeze")
}

func TestControllersFreezeAndThawInOrder(t *testing.T) {
	r := newLeaderRig(t, sleepstate.ScopeControllers)
	freeze := []string{"freeze worker", "freeze", "pods [leader standby]", "extend", "pods [leader standby webhook]", "freeze API"}
	r.sleep()
	r.expect(append([]string{"mark"}, freeze...)...)

	r.ThawBriefly()
	r.sleep()
	r.expect("thaw API", "freeze API")

	// The API server calls a frozen pod to answer a poll.
	r.ThawBriefly()
	r.touch(countdown.Cause{FromNode: true})
	r.sleep()
	r.controllers.frozenAt = time.Now()
	r.ThawBriefly()
	r.expect("thaw API", "freeze API", "thaw API", "pods []", "thaw", "thaw worker")
	r.sleep()
	r.expect(freeze...)

	r.controllers.frozenAt = time.Now().Add(-time.Hour)
	r.Wake(countdown.Cause{})
	r.expect("thaw API", "extend", "pods []", "thaw", "thaw worker", "unmark")
	if saved := r.load(); !slices.Equal(saved.Controllers, []string{"leader", "standby", "webhook"}) {
		t.Errorf("it saved %+v", saved)
	}
}

func TestAQuietStreamThawsEverythingOnlyNowAndThen(t *testing.T) {
	r := newLeaderRig(t, sleepstate.ScopeControllers)
	r.host.Streaming = true
	r.sleep()
	r.steps = nil
	r.ThawBriefly()
	r.sleep()
	r.expect("thaw API", "freeze API")
	if r.controllers.streamsDue == nil {
		t.Error("with no further ping, the stream would wait for ever")
	}
	r.controllers.frozenAt = time.Now().Add(-streamWait)
	r.ThawBriefly()
	r.expect("thaw API", "extend", "pods []", "thaw", "thaw worker")
}

func TestABriefThawAwaitsNoHeartbeat(t *testing.T) {
	r := newLeaderRig(t, sleepstate.ScopeControlPlane)
	r.sleep()
	r.reasons = []sleepstate.Reason{sleepstate.Working("node first" + workload.LateHeartbeat)}
	r.ThawBriefly()
	if reasons := r.Reasons(t.Context()); len(reasons) > 0 {
		t.Errorf("in a brief thaw the reasons are %v", reasons)
	}
	r.Wake(countdown.Cause{})
	r.endWaking()
	if reasons := r.Reasons(t.Context()); !slices.Equal(reasons, r.reasons) {
		t.Errorf("awake the reasons are %v", reasons)
	}
}

func TestStatusGivesOneCommand(t *testing.T) {
	pod := sleepstate.Reason{Kind: sleepstate.PodClient, Name: "pod shop/cart"}
	for _, c := range []struct {
		scope  sleepstate.Scope
		reason sleepstate.Reason
		want   string
	}{
		{sleepstate.ScopeControlPlane, pod, "pod shop/cart keeps the cluster awake. To let it sleep, run: dozekube addons configure auto-pause --set scope=controllers"},
		{sleepstate.ScopeControllers, pod, "run: kubectl label pod cart -n shop dozekube.io/auto-pause=ignore"},
		{sleepstate.ScopeAll, sleepstate.Working("pod shop/cart is labelled hold"), "run: kubectl label pod cart -n shop dozekube.io/auto-pause-"},
		{sleepstate.ScopeAll, sleepstate.Working("namespace shop is labelled hold"), "run: kubectl label namespace shop dozekube.io/auto-pause-"},
		{sleepstate.ScopeControlPlane, sleepstate.Working("pod shop/cart is starting"), ""},
		{sleepstate.ScopeControlPlane, sleepstate.Reason{Kind: sleepstate.PodClient, Name: "pod 10.244.0.9"}, ""},
	} {
		r := newLeaderRig(t, c.scope)
		r.reasons = []sleepstate.Reason{c.reason}
		var status sleepstate.Status
		r.describe(t.Context(), &status)
		if hint := sleepstate.Hint(status).String(); !strings.HasSuffix(hint, c.want) || (hint == "") != (c.want == "") {
			t.Errorf("%s with scope %s: %q", c.reason.Name, c.scope, hint)
		}
	}
}
