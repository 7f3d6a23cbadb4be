// Package cluster reaches an existing cluster: its nodes over SSH, and its API.
package cluster

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/home"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/pki"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/ui"
)

// Env is what a command knows about the user's machine.
type Env struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Offline bool
	// Passphrase asks for the passphrase of an SSH key. It may be nil.
	Passphrase func(keyPath string) ([]byte, error)
}

// Cluster connects to each node on first use, once. It is safe for concurrent use.
type Cluster struct {
	Env
	Profile *profile.Profile
	Driver  driver.Driver
	// Nodes point into Profile.Nodes. After adding or removing one, open the cluster again.
	Nodes []*Node
	PKI   *pki.Store

	mu   sync.Mutex
	kube *kube.Client
}

// New returns the cluster of a profile whose machines come from d.
func New(env Env, p *profile.Profile, d driver.Driver) *Cluster {
	c := &Cluster{Env: env, Profile: p, Driver: d, PKI: pki.NewStore(filepath.Join(env.Dirs.Profile(p.Name), "pki"))}
	for i := range p.Nodes {
		c.Nodes = append(c.Nodes, &Node{Node: &p.Nodes[i], driver: d})
	}
	return c
}

// Close drops every connection.
func (c *Cluster) Close() {
	if c.kube != nil {
		c.kube.Close()
	}
	for _, n := range c.Nodes {
		n.Disconnect()
	}
}

// ControlPlane is the first node.
func (c *Cluster) ControlPlane() *Node { return c.Nodes[0] }

// Node finds a node by its name or its suffix, such as "m02". No name means the first node.
func (c *Cluster) Node(name string) (*Node, error) {
	for _, n := range c.Nodes {
		if name == "" || n.Name == name || n.Name == c.Profile.Name+"-"+name {
			return n, nil
		}
	}
	return nil, fault.NoNode.New("cluster %s has no node %q", c.Profile.Name, name)
}

// Each connects to all nodes and runs do on them in parallel. One node's failure
// does not stop the others.
func (c *Cluster) Each(ctx context.Context, do func(context.Context, *Node, driver.Conn) error) error {
	return c.EachNode(func(n *Node) error {
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		return do(ctx, n, conn)
	})
}

// EachNode is Each for work that needs no connection. With several nodes, the error names those that failed.
func (c *Cluster) EachNode(do func(*Node) error) error {
	errs := make([]error, len(c.Nodes))
	var wg sync.WaitGroup
	for i, n := range c.Nodes {
		wg.Go(func() {
			err := do(n)
			_, classed := errors.AsType[*fault.Error](err)
			if err != nil && (len(c.Nodes) > 1 || !classed) {
				err = fault.Node.Wrap(err, "node %s", n.Name)
			}
			errs[i] = err
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Reachable is a view of the cluster without the nodes that cannot be connected to.
func (c *Cluster) Reachable(ctx context.Context) *Cluster {
	view := &Cluster{Env: c.Env, Profile: c.Profile, Driver: c.Driver, PKI: c.PKI}
	for _, n := range c.Nodes {
		if _, err := n.Conn(ctx); err == nil {
			view.Nodes = append(view.Nodes, n)
		}
	}
	return view
}

// Running reports whether the first node's machine is up. It does not wake the cluster.
func (c *Cluster) Running(ctx context.Context) (bool, error) {
	_, err := c.ControlPlane().Conn(ctx)
	if fault.Is(err, fault.NotRunning) {
		return false, nil
	}
	return err == nil, err
}

// Node is one machine of a cluster.
type Node struct {
	*profile.Node

	driver driver.Driver
	mu     sync.Mutex
	conn   driver.Conn
	err    error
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
	if n.conn != nil {
		_ = n.conn.Close()
	}
	n.conn, n.err = nil, nil
}
