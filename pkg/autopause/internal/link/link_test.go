package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeNode reports what it is asked to do, and ends each freeze as told.
type fakeNode struct {
	did     chan string
	results chan error
}

func (n fakeNode) Survey(context.Context, []string) ([]sleep.Reason, conduct.Records) {
	return []sleep.Reason{sleep.Because(sleep.Work, "job")}, conduct.Records{"p": {Scrapes: true}}
}

func (n fakeNode) PageOut(context.Context) error { return nil }

func (n fakeNode) Freeze(ctx context.Context, _ []string) error {
	n.did <- "freeze"
	select {
	case err := <-n.results:
		return err
	case <-ctx.Done():
		n.did <- "abort"
		return ctx.Err()
	}
}

func (n fakeNode) FreezePods(context.Context, []string) error { return nil }

func (n fakeNode) Thaw() { n.did <- "thaw" }

type fixture struct {
	*Hub
	t       *testing.T
	store   *pki.Store
	address string
	touches chan string
	stop    func()
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, store: pki.NewStore(t.TempDir()), touches: make(chan string, 10)}
	f.Hub = NewHub([]string{"m02"}, func(cause sleep.Reason) { f.touches <- cause.Name })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f.address = listener.Addr().String()
	config := f.credentials(pki.Spec{Authority: pki.Cluster, User: "server", Hosts: []string{"127.0.0.1"}})
	f.stop = background(t, func(ctx context.Context) {
		if err := f.Serve(ctx, listener, config); err != nil {
			t.Error(err)
		}
	})
	return f
}

func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { run(ctx) })
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func (f *fixture) credentials(spec pki.Spec) *tls.Config {
	authority, authorityErr := f.store.Authority(pki.Cluster)
	pair, issueErr := f.store.Issue("test", spec)
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err = errors.Join(authorityErr, issueErr, err); err != nil {
		f.t.Fatal(err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(authority.Cert)
	return &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: pool, ClientCAs: pool}
}

func expect(t *testing.T, events chan string, want ...string) {
	t.Helper()
	for _, event := range want {
		if got := <-events; got != event {
			t.Fatalf("got %q, want %q", got, event)
		}
	}
}

func TestAWorkerFollowsAndThawsWhenCutOff(t *testing.T) {
	f, uplink, node := newFixture(t), NewUplink(), fakeNode{make(chan string, 10), make(chan error, 1)}
	if err := f.Freeze(t.Context(), "m02", nil); !errors.Is(err, ErrNoLink) {
		t.Fatalf("before the link: %v", err)
	}
	config := f.credentials(pki.Spec{Authority: pki.Cluster, User: UserPrefix + "m02"})
	background(t, func(ctx context.Context) { uplink.Run(ctx, f.address, config, node) })
	uplink.Notify(sleep.Because(sleep.Work, "pod"))
	expect(t, f.touches, "node m02", "pod")

	if reasons, records, err := f.Survey(t.Context(), "m02", nil); err != nil || !slices.Equal(reasons, []sleep.Reason{sleep.Because(sleep.Work, "job")}) || !records["p"].Scrapes {
		t.Fatalf("the reasons are %v, %v", reasons, err)
	}
	for _, want := range []error{nil, sleep.ErrBusy, errors.New("broken")} {
		node.results <- want
		if err := f.Freeze(t.Context(), "m02", nil); fmt.Sprint(err) != fmt.Sprint(want) || errors.Is(err, sleep.ErrBusy) != errors.Is(want, sleep.ErrBusy) {
			t.Fatalf("the freeze gave %v, want %v", err, want)
		}
		expect(t, node.did, "freeze")
	}

	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Freeze(gaveUp, "m02", nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled freeze gave %v", err)
	}
	f.Thaw()
	expect(t, node.did, "freeze", "abort", "thaw")

	f.stop()
	expect(t, node.did, "thaw")
	expect(t, f.touches, "node m02")
}

func TestOnlyAWorkersDaemonMayConnect(t *testing.T) {
	f := newFixture(t)
	anonymous := f.credentials(pki.Spec{Authority: pki.Cluster, User: "nobody"})
	anonymous.Certificates = nil
	for name, config := range map[string]*tls.Config{
		"no certificate":    anonymous,
		"another authority": f.credentials(pki.Spec{Authority: pki.Etcd, User: UserPrefix + "m02"}),
		"another user":      f.credentials(pki.Spec{Authority: pki.Cluster, User: "m02"}),
		"a deleted node":    f.credentials(pki.Spec{Authority: pki.Cluster, User: UserPrefix + "m03"}),
	} {
		conn, err := tls.Dial("tcp", f.address, config)
		if err == nil {
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			_, err = io.ReadAll(conn)
			conn.Close()
		}
		if errors.Is(err, os.ErrDeadlineExceeded) || len(f.touches) > 0 {
			t.Errorf("%s was let in", name)
		}
	}
}
