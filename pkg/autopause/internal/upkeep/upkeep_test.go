package upkeep

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	healthserver "google.golang.org/grpc/health"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

// node has one container, with a liveness probe.
type node struct {
	*Keeper
	mu        sync.Mutex
	container string
	hangs     bool
	probes    int
	tokens    []workload.Token
	wakes     []string
}

const verdict = time.Minute

func (n *node) Containers() []workload.Container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return []workload.Container{{
		Pod: workload.Pod{Name: "a/web", Tended: true}, ID: n.container,
		Checks: []workload.Check{{Probe: &workload.Probe{}, Name: "liveness", Passes: true, Verdict: verdict}},
	}}
}

func (n *node) Tokens() []workload.Token { return n.tokens }

func (n *node) after(d time.Duration, change func()) {
	time.Sleep(d)
	synctest.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func newNode(t *testing.T, dir string, tokens ...workload.Token) *node {
	n := &node{container: "first", tokens: tokens}
	n.Keeper = New(Config{
		Pods: n, KubeletDir: dir, RotateLogs: func(context.Context) {},
		Notify: func(r sleep.Reason) { n.mu.Lock(); defer n.mu.Unlock(); n.wakes = append(n.wakes, r.Name) },
		Probe: func(context.Context, string, workload.Check) bool {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.probes++
			return !n.hangs
		},
	})
	go n.Run(t.Context())
	return n
}

func TestAHangingPodWakesTheKubeletOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, "")
		expect := func(d time.Duration, wakes, reasons int, then func()) {
			t.Helper()
			n.after(d, func() {})
			held := len(n.Reasons())
			n.after(0, func() {
				if len(n.wakes) != wakes || held != reasons {
					t.Fatalf("the wakes are %q with %d reasons, want %d with %d", n.wakes, held, wakes, reasons)
				}
				then()
			})
		}
		expect(time.Hour, 0, 0, func() {})
		n.SetAsleep(true)
		expect(time.Hour-time.Second, 0, 0, func() {
			if want := int(time.Hour / probeTime); n.probes != want {
				t.Errorf("it probed %d times in an hour awake and one asleep, want %d", n.probes, want)
			}
			n.hangs = true
		})
		expect(probeTime, 1, 1, func() { n.container, n.hangs = "second", false })
		expect(0, 1, 0, func() { n.hangs = true })
		// This time the kubelet does not agree.
		expect(probeTime, 2, 1, func() {})
		expect(time.Hour, 2, 0, func() {})
	})
}

func TestATokenIsReplacedBeforeItExpires(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "uid/volumes/kubernetes.io~projected/v/token")
	synctest.Test(t, func(t *testing.T) {
		issue := func() {
			must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600), os.Chtimes(path, time.Now(), time.Now()))
		}
		issue()
		n := newNode(t, dir, workload.Token{Pod: workload.Pod{UID: "uid"}, Path: "v/token", Life: 10 * time.Minute})
		n.SetAsleep(true)
		n.after(8*time.Minute, func() {})
		early := len(n.Reasons())
		n.after(roundTime, func() {})
		due := len(n.Reasons())
		if issue(); early != 0 || due != 1 || len(n.Reasons()) != 0 {
			t.Errorf("it had %d reasons early, %d when due and %v afterwards", early, due, n.Reasons())
		}
	})
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestProbes(t *testing.T) {
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/well" || r.Host != "shop" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer web.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer()
	health.RegisterHealthServer(server, healthserver.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	at := func(l net.Listener, path string) *workload.Endpoint {
		return &workload.Endpoint{
			Port: workload.Port{Number: netip.MustParseAddrPort(l.Addr().String()).Port()}, Scheme: "HTTPS", Path: path, Service: path,
			HTTPHeaders: []struct{ Name, Value string }{{"host", "shop"}},
		}
	}
	for probe, want := range map[*workload.Probe]bool{
		{HTTPGet: at(web.Listener, "well")}: true, {HTTPGet: at(web.Listener, "/ill")}: false,
		{GRPC: at(listener, "")}: true, {GRPC: at(listener, "unknown")}: false,
		{TCPSocket: at(listener, "")}: true, {TCPSocket: &workload.Endpoint{}}: false,
	} {
		probe.TimeoutSeconds = 60
		if Probe(t.Context(), "", workload.Check{Probe: probe, Addr: netip.MustParseAddr("127.0.0.1")}) != want {
			t.Errorf("%+v does not give %v", probe, want)
		}
	}
}
