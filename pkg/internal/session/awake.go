package session

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// A node that is still being set up has no auto-pause, and so cannot sleep.
const (
	noProgram  = "absent"
	holdScript = "if [ -x " + sleepstate.Program + " ]; then exec " + sleepstate.Program + " keep-awake; fi; echo " + noProgram
)

// RequireAPI fails at once if a call to the API would get no answer, because the
// cluster is stopped or paused by hand. It does not wake the cluster.
func (c *Session) RequireAPI(ctx context.Context) error {
	n := c.ControlPlane()
	conn, err := n.Conn(ctx)
	if err != nil {
		return err
	}
	return n.explainPause(conn.Run(ctx, remote.Cmd{Script: "[ ! -e " + sleepstate.HoldFile + " ] || exit 11"}))
}

func (n *Node) explainPause(err error) error {
	if exit, ok := errors.AsType[*remote.ExitError](err); ok && exit.Code == sleepstate.ExitHeld {
		return fault.PausedByHand.New("cluster %s was paused by hand", n.cluster)
	}
	return err
}

// KeepAwake wakes every node and holds off sleep until the session closes. Call
// it before restarting a unit in layout.Slice: systemd cannot stop a frozen unit.
// Calling it again costs nothing for a node that is held already.
func (c *Session) KeepAwake(ctx context.Context) error {
	// The first node goes alone, so that a pause by hand is reported once.
	if err := c.ControlPlane().KeepAwake(ctx); err != nil {
		return err
	}
	return c.EachNode(func(n *Node) error { return n.KeepAwake(ctx) })
}

// KeepAwake is Session.KeepAwake for one node.
func (n *Node) KeepAwake(ctx context.Context) error {
	n.mu.Lock()
	held := n.letSleep != nil
	n.mu.Unlock()
	if held {
		return nil
	}
	release, answer, err := n.hold(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil || answer == noProgram || n.letSleep != nil {
		release()
		return err
	}
	n.letSleep = release
	return nil
}

// Hold keeps the node awake only until release is called, for a command that outlasts its need.
func (n *Node) Hold(ctx context.Context) (release func(), err error) {
	if release, _, err = n.hold(ctx); err != nil {
		release()
	}
	return release, err
}

func (n *Node) hold(ctx context.Context) (release func(), answer string, err error) {
	conn, err := n.Conn(ctx)
	if err != nil {
		return func() {}, "", err
	}
	stdin, hold := io.Pipe()
	said, stdout := io.Pipe()
	go func() {
		// The hold outlives a cancelled context, so that it covers the undoing of a failed change.
		err := conn.Run(context.WithoutCancel(ctx), remote.Cmd{Script: holdScript, Stdin: stdin, Stdout: stdout})
		stdout.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { stdout.CloseWithError(ctx.Err()) })()
	answer, err = bufio.NewReader(said).ReadString('\n')
	return func() { _, _ = hold.Close(), said.Close() }, strings.TrimSpace(answer), n.explainPause(err)
}
