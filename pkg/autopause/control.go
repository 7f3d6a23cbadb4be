//go:build linux

package autopause

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// controlSocket takes one request on each connection, from root, and answers with the status.
const controlSocket = layout.RunDir + "/auto-pause.sock"

const controlTimeout = 30 * time.Second

type request string

const (
	requestStatus request = "status"
	// requestWake is answered once the node is fully thawed.
	requestWake request = "wake"
)

// answer has the daemon's own figures beside the status, which scripts depend on.
type answer struct {
	sleepstate.Status
	Goroutines int
}

var errNoDaemon = errors.New("the daemon is not running")

func askDaemon(ctx context.Context, r request) (answer, error) {
	var status answer
	conn, err := new(net.Dialer).DialContext(ctx, "unix", controlSocket)
	if err == nil {
		defer conn.Close()
		err = errors.Join(conn.SetDeadline(time.Now().Add(controlTimeout)), json.NewEncoder(conn).Encode(r))
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&status)
	}
	for _, gone := range []error{syscall.ENOENT, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.EPIPE, io.EOF} {
		if errors.Is(err, gone) {
			return answer{}, errNoDaemon
		}
	}
	if err != nil {
		return status, fmt.Errorf("the daemon does not answer: %w", err)
	}
	return status, nil
}

// listenControl replaces any socket left behind. The caller is the only daemon.
func listenControl() (net.Listener, error) {
	if err := os.Remove(controlSocket); err != nil && !errors.Is(err, syscall.ENOENT) {
		return nil, err
	}
	defer syscall.Umask(syscall.Umask(0o177))
	return net.Listen("unix", controlSocket)
}

// serveControl answers requests until ctx ends.
func serveControl(ctx context.Context, listener net.Listener, handle func(context.Context, request) sleepstate.Status) error {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		go func() {
			defer conn.Close()
			ctx, cancel := context.WithTimeout(ctx, controlTimeout)
			defer cancel()
			var r request
			if conn.SetDeadline(time.Now().Add(controlTimeout)) == nil && json.NewDecoder(io.LimitReader(conn, 64)).Decode(&r) == nil {
				_ = json.NewEncoder(conn).Encode(answer{handle(ctx, r), runtime.NumGoroutine()}) // The caller may have left.
			}
		}()
	}
}
