package cluster

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/remote"
	"github.com/dozekube/dozekube/pkg/internal/sleep/sleepstate"
)

// A node that is still being set up has no auto-pause, and so cannot sleep.
const keepAwakeScript = "if [ -x " + sleepstate.Program + " ]; then exec " + sleepstate.Program + " keep-awake; fi; echo awake"

// RequireAPI fails at once if a call to the API would get no answer, because the
// cluster is stopped or paused by hand. It does not wake the cluster.
func (c *Cluster) RequireAPI(ctx context.Context) error {
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	return c.explainHold(conn.Run(ctx, remote.Cmd{Script: "[ ! -e " + sleepstate.HoldFile + " ] || exit 11"}))
}

func (c *Cluster) explainHold(err error) error {
	if exit, ok := errors.AsType[*remote.ExitError](err); ok && exit.Code == sleepstate.ExitHeld {
		return fault.PausedByHand.New("cluster %s was paused by hand", c.Profile.Name)
	}
	return err
}

// KeepAwake wakes every node and holds off sleep until release is called or the
// connection ends. Call it before restarting a unit in layout.Slice: systemd
// cannot stop a frozen unit. The release function is never nil.
func (c *Cluster) KeepAwake(ctx context.Context) (release func(), err error) {
	var (
		mu       sync.Mutex
		releases []func()
	)
	release = func() {
		for _, r := range releases {
			r()
		}
	}
	err = c.Each(ctx, func(ctx context.Context, _ *Node, conn driver.Conn) error {
		r, err := c.KeepNodeAwake(ctx, conn)
		mu.Lock()
		defer mu.Unlock()
		releases = append(releases, r)
		return err
	})
	if err != nil {
		release()
	}
	return release, err
}

// KeepNodeAwake is KeepAwake for one node.
func (c *Cluster) KeepNodeAwake(ctx context.Context, conn remote.Runner) (release func(), err error) {
	stdin, hold := io.Pipe()
	said, stdout := io.Pipe()
	go func() {
		// The hold outlives a cancelled context, so that it covers the undoing of a failed change.
		err := conn.Run(context.WithoutCancel(ctx), remote.Cmd{Script: keepAwakeScript, Stdin: stdin, Stdout: stdout})
		stdout.CloseWithError(err)
	}()
	release = func() {
		_ = hold.Close()
		_ = said.Close()
	}
	defer context.AfterFunc(ctx, func() { stdout.CloseWithError(ctx.Err()) })()
	if _, err = bufio.NewReader(said).ReadString('\n'); err != nil {
		release()
	}
	return release, c.explainHold(err)
}
