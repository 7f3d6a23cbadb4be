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

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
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
	opPageOut op = "page out"
	// opNotify alone goes from a worker to the control plane.
	opNotify op = "notify"
)

// message is a request if it has an Op, and otherwise the answer to the request with its ID.
type message struct {
	ID      uint64          `json:",omitempty"`
	Op      op              `json:",omitempty"`
	Cause   sleep.Reason    `json:",omitzero"`
	Reasons []sleep.Reason  `json:",omitempty"`
	Records conduct.Records `json:",omitempty"`
	// Pods are UIDs: of the pods to freeze with opPods, and otherwise of the controllers.
	Pods  []string `json:",omitempty"`
	Busy  bool     `json:",omitempty"`
	Error string   `json:",omitempty"`
}

func outcome(id uint64, err error) message {
	if err == nil {
		return message{ID: id}
	}
	return message{ID: id, Error: err.Error(), Busy: errors.Is(err, sleep.ErrBusy)}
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
	// Survey lists what needs the node, and what its pods have been seen to do.
	Survey(ctx context.Context, controllers []string) ([]sleep.Reason, conduct.Records)
	Freeze(ctx context.Context, controllers []string) error
	PageOut(ctx context.Context) error
	// FreezePods stops exactly these of its pods.
	FreezePods(ctx context.Context, uids []string) error
	Thaw()
}

// Uplink is a worker's connection to the control plane.
type Uplink struct {
	touches chan sleep.Reason
}

// NewUplink returns an uplink that is not connected until Run.
func NewUplink() *Uplink { return &Uplink{touches: make(chan sleep.Reason, 64)} }

// Notify passes activity on. It never blocks, and a burst becomes a few messages.
func (u *Uplink) Notify(cause sleep.Reason) {
	// Polls leave room for what wakes the cluster.
	if cause.Kind == sleep.Poll && len(u.touches) > cap(u.touches)/2 {
		return
	}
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
				c.send(message{Op: opNotify, Cause: cause})
			case <-ctx.Done():
				return
			}
		}
	})
	// endFreeze cuts a freeze or a page-out short and waits for it, so that a thaw is prompt and comes last.
	endFreeze := func() {}
	for decoder := json.NewDecoder(c); ; {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return err
		}
		switch m.Op {
		case opReasons:
			wg.Go(func() {
				reasons, records := node.Survey(ctx, m.Pods)
				c.send(message{ID: m.ID, Reasons: reasons, Records: records})
			})
		case opThaw:
			endFreeze()
			node.Thaw()
		case opPods:
			endFreeze()
			c.send(outcome(m.ID, node.FreezePods(ctx, m.Pods)))
		case opFreeze, opPageOut:
			endFreeze()
			ctx, cancel := context.WithCancel(ctx)
			done := make(chan struct{})
			endFreeze = func() { cancel(); <-done }
			wg.Go(func() {
				defer close(done)
				if m.Op == opPageOut {
					c.send(outcome(m.ID, node.PageOut(ctx)))
				} else {
					c.send(outcome(m.ID, node.Freeze(ctx, m.Pods)))
				}
			})
		default:
			c.send(message{ID: m.ID, Error: "unknown request " + string(m.Op)})
		}
	}
}
