package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/forward"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestServePassesAHalfCloseAndOutlivesAFailedDial(t *testing.T) {
	far, near := listen(t), listen(t)
	go func() {
		if conn, err := far.Accept(); err == nil {
			// It answers only once the client has closed its side.
			question, _ := io.ReadAll(conn)
			_, _ = conn.Write(append(question, '!'))
			_ = conn.Close()
		}
	}()
	var dials, held, reports atomic.Int32
	awake := &waker{hold: func(context.Context) (func(), error) {
		held.Add(1)
		return func() { held.Add(-1) }, nil
	}}
	dial := awake.around(func(context.Context) (net.Conn, error) {
		if held.Load() != 1 {
			t.Error("the cluster is not held awake")
		}
		if dials.Add(1) == 1 {
			return nil, errors.New("refused")
		}
		return net.Dial("tcp", far.Addr().String())
	})
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- forward.Serve(ctx, near, dial, func(error) { reports.Add(1) }) }()

	for _, want := range []string{"", "hi!"} {
		conn, err := net.Dial("tcp", near.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = conn.Write([]byte("hi"))
		_ = conn.(*net.TCPConn).CloseWrite()
		if got, _ := io.ReadAll(conn); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		_ = conn.Close()
	}
	stop()
	if err := <-done; err != nil || held.Load() != 0 || reports.Load() != 1 {
		t.Errorf("got %v with %d holds and %d reports", err, held.Load(), reports.Load())
	}
}

func TestPublished(t *testing.T) {
	p := &profile.Profile{
		Published: map[int]int{80: 40080},
		Ports:     []string{"8000-8002:30000-30002", "0.0.0.0:9000:31000", "5353:30053/udp"},
	}
	for port, want := range map[int]string{80: "127.0.0.1:40080", 30002: "127.0.0.1:8002", 30003: "", 31000: "127.0.0.1:9000", 30053: "", 0: ""} {
		if got := published(p, port); got != want {
			t.Errorf("port %d is at %q, want %q", port, got, want)
		}
	}
}
