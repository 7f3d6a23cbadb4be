// Package tunnel makes a cluster's Services reachable from the user's machine.
package tunnel

import (
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/forward"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

const loopback = "127.0.0.1"

// Route leads from the user's machine to one port of a Service.
type Route struct {
	// Service and Port are empty for an addon's endpoint.
	Service string
	Port    int
	// Name is the port's name, and may be empty.
	Name   string
	Scheme string
	// Local is the host:port to connect to. It is empty for a tunnel until Listen.
	Local string
	// Remote is the host:port at the far end of a tunnel, and empty for a published port.
	Remote string

	// listeners has one item, unless the route signs in.
	listeners []net.Listener
	// here says that Remote is dialled from this machine, and not from the node.
	here bool
	// account is set if the tunnel signs its requests in.
	account *account
}

// URL is where the route starts. A path may be added to it.
func (r *Route) URL() string {
	u := url.URL{Scheme: r.Scheme, Host: r.Local}
	if r.SignsIn() {
		u.Scheme, u.Path = "http", r.account.gate.key
	}
	return u.String()
}

// SignsIn reports whether the URL is a secret, as it gives its holder the rights of an account.
func (r *Route) SignsIn() bool { return r.account != nil }

func (r *Route) listen(local string) (err error) {
	if r.SignsIn() {
		r.listeners, err = listenTwice(local)
		return err
	}
	l, err := net.Listen("tcp", local)
	r.listeners = []net.Listener{l}
	return err
}

// Secure keeps the routes that are known to speak HTTPS. If there are none, it takes the user's word that all do.
func Secure(routes []*Route) []*Route {
	if known := slices.DeleteFunc(slices.Clone(routes), func(r *Route) bool { return r.Scheme != "https" }); len(known) > 0 {
		return known
	}
	for _, r := range routes {
		r.Scheme = "https"
	}
	return routes
}

// Listen gives the first routes the given ports of the loopback address, and each
// other tunnel a free one. It reports whether there is anything to serve.
func Listen(routes []*Route, ports ...int) (tunnelled bool, err error) {
	for i, r := range routes {
		local := address(loopback, 0)
		if i < len(ports) && ports[i] != 0 {
			if local = address(loopback, ports[i]); r.Remote == "" && r.Local != local {
				r.Remote, r.here = r.Local, true
			}
		}
		if r.Remote == "" {
			continue
		}
		if err := r.listen(local); err != nil {
			return false, fault.PortTaken.Wrap(errors.Unwrap(err), "cannot publish a port on %s", local)
		}
		r.Local, tunnelled = r.listeners[0].Addr().String(), true
	}
	return tunnelled, nil
}

// Run serves the tunnels until ctx ends, or fails when the connection to the node is lost.
func Run(ctx context.Context, c *session.Session, routes []*Route) error {
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	forward := forwarder(c, conn)
	var tunnels []func(context.Context) error
	for _, r := range routes {
		if r.listeners != nil {
			tunnels = append(tunnels, func(ctx context.Context) error { return forward(ctx, r) })
		}
	}
	return whileConnected(ctx, conn, tunnels...)
}

// forwarder returns a function that serves one tunnel until its context ends.
func forwarder(c *session.Session, conn remote.Runner) func(context.Context, *Route) error {
	awake := &waker{hold: c.ControlPlane().Hold}
	return func(ctx context.Context, r *Route) error {
		dial := awake.around(func(ctx context.Context) (net.Conn, error) {
			if r.here {
				return new(net.Dialer).DialContext(ctx, "tcp", r.Remote)
			}
			return conn.Dial(ctx, "tcp", r.Remote)
		})
		report := func(err error) { c.UI.Warn("cannot reach %s: %s", r.Remote, err) }
		if r.SignsIn() {
			return serveSignedIn(ctx, r.listeners, r.account.gate, dial, r.account.token, report)
		}
		return forward.Serve(ctx, r.listeners[0], dial, report)
	}
}

// whileConnected runs jobs side by side until ctx ends, one fails, or the connection is lost.
func whileConnected(ctx context.Context, conn remote.Runner, jobs ...func(context.Context) error) error {
	g, gctx := errgroup.WithContext(ctx)
	for _, job := range jobs {
		g.Go(func() error { return job(gctx) })
	}
	g.Go(func() error {
		err := idle(gctx, conn)
		if ctx.Err() != nil {
			return nil
		}
		return fault.Node.Wrap(err, "the tunnel has closed")
	})
	return g.Wait()
}

// idle runs a command that does nothing for as long as the connection lasts.
func idle(ctx context.Context, conn remote.Runner) error {
	never, end := net.Pipe()
	defer end.Close()
	return conn.Run(ctx, remote.Cmd{Script: "read -r _", Stdin: never})
}

// waker holds the cluster awake while any connection is open, as a port-forward
// does. The traffic comes out of the node's own sshd, so it would not wake frozen pods.
type waker struct {
	hold func(context.Context) (release func(), err error)

	mu      sync.Mutex
	open    int
	release func()
}

func (w *waker) around(dial forward.Dialer) forward.Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		w.enter(ctx)
		conn, err := dial(ctx)
		if err != nil {
			w.leave()
			return nil, err
		}
		return &heldConn{Conn: conn, leave: sync.OnceFunc(w.leave)}, nil
	}
}

func (w *waker) enter(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open++; w.open == 1 {
		// A cluster that was paused by hand refuses, but its pods may serve all the same.
		w.release, _ = w.hold(ctx)
	}
}

func (w *waker) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open--; w.open == 0 {
		w.release()
	}
}

type heldConn struct {
	net.Conn
	leave func()
}

func (c *heldConn) Close() error {
	defer c.leave()
	return c.Conn.Close()
}

func (c *heldConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
