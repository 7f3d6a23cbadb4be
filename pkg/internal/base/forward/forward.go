// Package forward joins the TCP connections that reach a listener with those that it opens elsewhere.
package forward

import (
	"context"
	"io"
	"net"
	"sync"
)

// Dialer opens the far end of one connection.
type Dialer func(context.Context) (net.Conn, error)

// Serve forwards each connection on l to one from dial, until ctx ends or l fails.
// It then closes them all. A connection that dial fails is reported and dropped.
func Serve(ctx context.Context, l net.Listener, dial Dialer, report func(error)) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = l.Close() })
	for {
		near, err := l.Accept()
		if ctx.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return err
		}
		wg.Go(func() {
			defer near.Close()
			far, err := dial(ctx)
			if err != nil {
				if ctx.Err() == nil {
					report(err)
				}
				return
			}
			defer far.Close()
			join(ctx, near, far)
		})
	}
}

// join copies both ways. One side's end of input is passed on, so a client that
// has sent all it has still gets its answer.
func join(ctx context.Context, a, b net.Conn) {
	cut := func() { _, _ = a.Close(), b.Close() }
	defer context.AfterFunc(ctx, cut)()
	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			cut()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { pour(a, b) })
	pour(b, a)
	wg.Wait()
}
