package tunnel

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/forward"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

const (
	// renewAfter is well within the hour for which the API server issues a token.
	renewAfter = 30 * time.Minute
	// idleLimit closes a spare connection, which would keep the cluster awake.
	idleLimit = 2 * time.Second
)

// account is a ServiceAccount as which a route signs its requests in. The
// token never reaches the browser, the URL or the output.
type account struct {
	cluster         *session.Session
	namespace, name string
	gate            *gate

	mu     sync.Mutex
	bearer string
	issued time.Time
}

func (a *account) token(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.issued) < renewAfter {
		return a.bearer, nil
	}
	_, err := withAPI(ctx, a.cluster, func(f finder) ([]*Route, error) {
		request := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": map[string]any{"name": a.name},
		}}
		answer, err := f.Dynamic.Resource(kube.ServiceAccounts).Namespace(a.namespace).Create(ctx, request, metav1.CreateOptions{}, "token")
		if err != nil {
			return nil, fault.ControlPlane.Wrap(err, "cannot sign in as %s", a.namespace+"/"+a.name)
		}
		a.bearer, _, err = unstructured.NestedString(answer.Object, "status", "token")
		a.issued = time.Now().Round(0) // The wall clock goes on while a laptop is suspended.
		return nil, err
	})
	return a.bearer, err
}

// serveSignedIn is Serve for HTTP, with a token added to each request that the gate admits.
func serveSignedIn(ctx context.Context, listeners []net.Listener, g *gate, dial forward.Dialer, token func(context.Context) (string, error), report func(error)) error {
	transport := &http.Transport{
		// A connection outlives the request that opened it.
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return dial(ctx) },
		IdleConnTimeout: idleLimit,
	}
	defer transport.CloseIdleConnections()
	fail := func(w http.ResponseWriter, r *http.Request, err error) {
		if r.Context().Err() == nil {
			report(err)
		}
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport, ErrorHandler: fail,
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: r.In.Host}) },
	}
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: g.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			bearer, err := token(r.Context())
			if err != nil {
				fail(w, r, err)
				return
			}
			r.Header.Set("Authorization", "Bearer "+bearer)
			proxy.ServeHTTP(w, r)
		})),
	}
	group, serving := errgroup.WithContext(ctx)
	context.AfterFunc(serving, func() { _ = server.Close() })
	for _, l := range listeners {
		group.Go(func() error { return server.Serve(l) })
	}
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
