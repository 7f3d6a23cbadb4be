package session

import (
	"context"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Node is one machine of a cluster.
type Node struct {
	*profile.Node

	cluster string
	driver  driver.Driver
	mu      sync.Mutex
	conn    driver.Conn
	err     error
	// letSleep ends the hold of KeepAwake. It is nil while there is none.
	letSleep func()
}

// Conn is the command's one connection to the node. A failure is remembered
// too, so that a host that hangs is waited for only once.
func (n *Node) Conn(ctx context.Context) (driver.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conn != nil || n.err != nil {
		return n.conn, n.err
	}
	conn, err := n.driver.Connect(ctx, n.Node)
	if err != nil {
		if ctx.Err() == nil {
			n.err = err
		}
		return nil, err
	}
	n.conn = conn
	return conn, nil
}

// AsGuest makes Conn a login as the docker user, on a node that dozekube has given one.
func (n *Node) AsGuest(ctx context.Context) (driver.Conn, error) {
	conn, err := n.Conn(ctx)
	if err != nil || conn.Run(ctx, remote.Cmd{Script: "[ -e " + layout.UnitDir + "/" + layout.GuestUnit + " ] && id docker"}) != nil {
		return conn, err
	}
	n.Disconnect()
	n.SSH.User = "docker"
	return n.Conn(ctx)
}

// Up creates or starts the node's machine, and keeps the connection for Conn.
func (n *Node) Up(ctx context.Context) (driver.Conn, error) {
	n.Disconnect()
	n.mu.Lock()
	defer n.mu.Unlock()
	conn, err := n.driver.Up(ctx, n.Node)
	if err != nil {
		n.err = err
		return nil, err
	}
	n.conn = conn
	return conn, nil
}

// Disconnect closes the connection, so that the next Conn makes a new one.
func (n *Node) Disconnect() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.letSleep != nil {
		n.letSleep()
	}
	if n.conn != nil {
		_ = n.conn.Close()
	}
	n.conn, n.err, n.letSleep = nil, nil, nil
}
