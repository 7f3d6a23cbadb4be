// Package link joins the workers' daemons to the control plane's, which decides
// for the whole cluster. Both ends prove themselves with certificates from the
// cluster's authority. Messages are JSON, one after another.
package link

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log"
	"net"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// UserPrefix and a node's name make the user in that node's certificate.
const UserPrefix = "dozekube:addon:auto-pause:"

const (
	ioTimeout   = 20 * time.Second
	redialDelay = 500 * time.Millisecond
)

// KeepAlive finds a dead peer in under half a minute, with no work by either process.
var KeepAlive = net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}

type op string

const (
	opReasons op = "reasons"
	opFreeze  op = "freeze"
	opThaw    op = "thaw"
	opPods    op = "pods"
	// opTouch alone goes from a worker to the control plane.
	opTouch op = "touch"
)

// message is a request if it has an Op, and otherwise the answer to the request with its ID.
type message struct {
	ID      uint64              `json:",omitempty"`
	Op      op                  `json:",omitempty"`
	Cause   countdown.Cause     `json:",omitzero"`
	Reasons []sleepstate.Reason `json:",omitempty"`
	// Pods are UIDs: of the controllers with opReasons, and of the pods to freeze with opPods.
	Pods  []string `json:",omitempty"`
	Busy  bool     `json:",omitempty"`
	Error string   `json:",omitempty"`
}

func outcome(id uint64, err error) message {
	if err == nil {
		return message{ID: id}
	}
	return message{ID: id, Error: err.Error(), Busy: errors.Is(err, countdown.ErrBusy)}
}

type conn struct {
	net.Conn
	writing sync.Mutex
}

// send closes the connection when it fails, so that the reader reports the loss.
func (c *conn) send(m message) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.SetWriteDeadline(time.Now().Add(ioTimeout)) != nil || json.NewEncoder(c).Encode(m) != nil {
		c.Close()
	}
}

// Node is a worker's side of the work.
type Node interface {
	Reasons(ctx context.Context, controllers []string) []sleepstate.Reason
	Freeze(ctx context.Context) error
	// FreezePods stops exactly these of its pods.
	FreezePods(ctx context.Context, uids []string) error
	Thaw()
}

// Uplink is a worker's connection to the control plane.
type Uplink struct {
	touches chan countdown.Cause
}

// NewUplink returns an uplink that is not connected until Run.
func NewUplink() *Uplink { return &Uplink{touches: make(chan countdown.Cause, 1)} }

// Touch passes activity on. It never blocks, and a burst becomes a few messages.
func (u *Uplink) Touch(cause countdown.Cause) {
	select {
	case u.touches <- cause:
	default:
	}
}

// Run serves the control plane at address until ctx ends. The node is thawed whenever the link is down.
func (u *Uplink) Run(ctx context.Context, address string, config *tls.Config, node Node) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: ioTimeout, KeepAliveConfig: KeepAlive}, Config: config}
	for last := ""; ; {
		raw, err := dialer.DialContext(ctx, "tcp", address)
		if err == nil {
			err = u.serve(ctx, &conn{Conn: raw}, node)
			node.Thaw()
		}
		if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			log.Printf("no link to the control plane: %v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(redialDelay):
		}
	}
}

func (u *Uplink) serve(ctx context.Context, c *conn, node Node) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { c.Close() })
	wg.Go(func() {
		for {
			select {
			case cause := <-u.touches:
				c.send(message{Op: opTouch, Cause: cause})
			case <-ctx.Done():
				return
			}
		}
	})
	// endFreeze cuts a freeze short and waits for it, so that a thaw is prompt and comes last.
	endFreeze := func() {}
	for decoder := json.NewDecoder(c); ; {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		switch m.Op {
		case opReasons:
			wg.Go(func() { c.send(message{ID: m.ID, Reasons: node.Reasons(ctx, m.Pods)}) })
		case opThaw:
			endFreeze()
			node.Thaw()
		case opPods:
			endFreeze()
			c.send(outcome(m.ID, node.FreezePods(ctx, m.Pods)))
		case opFreeze:
			endFreeze()
			ctx, cancel := context.WithCancel(ctx)
			done := make(chan struct{})
			endFreeze = func() { cancel(); <-done }
			wg.Go(func() {
				defer close(done)
				c.send(outcome(m.ID, node.Freeze(ctx)))
			})
		default:
			c.send(message{ID: m.ID, Error: "unknown request " + string(m.Op)})
		}
	}
}
