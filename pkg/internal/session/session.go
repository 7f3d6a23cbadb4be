// Package session is an open cluster: the connections to its nodes, its API
// client, and the hold that keeps it awake while a command works on it.
package session

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Env is what a command knows about the user's machine.
type Env struct {
	Dirs    home.Dirs
	UI      *ui.UI
	Offline bool
	// Passphrase asks for the passphrase of an SSH key. It may be nil.
	Passphrase func(keyPath string) ([]byte, error)
	// Program is the path of a dozekube binary, for the subcommands that other processes run.
	Program string
}

// KubeconfigsOf are the files that are to know a profile's cluster.
func (e Env) KubeconfigsOf(p *profile.Profile) kubeconfig.Files {
	return kubeconfig.Files{Path: p.Kubeconfig, Home: e.Dirs.Home, Context: p.Names.Context}
}

// Kubeconfigs are the files that are to know the cluster.
func (c *Session) Kubeconfigs() kubeconfig.Files { return c.KubeconfigsOf(c.Profile) }

// Session connects to each node on first use, once. It is safe for concurrent use.
type Session struct {
	Env
	Profile *profile.Profile
	Driver  driver.Driver
	// Nodes point into Profile.Nodes. After adding or removing one, open a new session.
	Nodes []*Node
	PKI   *pki.Store

	// api is shared with the session's views.
	api *lazyClient
}

type lazyClient struct {
	mu     sync.Mutex
	client *kube.Client
}

// New returns a session, not yet connected, for a profile whose machines come from d.
func New(env Env, p *profile.Profile, d driver.Driver) *Session {
	c := &Session{Env: env, Profile: p, Driver: d, api: &lazyClient{}, PKI: pki.NewStore(PKIDir(env.Dirs, p.Name))}
	for i := range p.Nodes {
		c.Nodes = append(c.Nodes, &Node{Node: &p.Nodes[i], driver: d, cluster: p.Name})
	}
	return c
}

// PKIDir holds a profile's keys and certificates.
func PKIDir(dirs home.Dirs, name string) string { return filepath.Join(dirs.Profile(name), "pki") }

// Close drops every connection, which lets the cluster sleep.
func (c *Session) Close() {
	if c.api.client != nil {
		c.api.client.Close()
	}
	for _, n := range c.Nodes {
		n.Disconnect()
	}
}

// ControlPlane is the first node.
func (c *Session) ControlPlane() *Node { return c.Nodes[0] }

// Node finds a node by its name or its suffix, such as "m02". No name means the first node.
func (c *Session) Node(name string) (*Node, error) {
	for _, n := range c.Nodes {
		if name == "" || n.Name == name || n.MachineName() == name || n.MachineName() == cmp.Or(c.Profile.Names.NodePrefix, c.Profile.Name)+"-"+name {
			return n, nil
		}
	}
	return nil, fault.NoNode.New("cluster %s has no node %q", c.Profile.Name, name)
}

// Each connects to all nodes and runs do on them in parallel. One node's failure
// does not stop the others.
func (c *Session) Each(ctx context.Context, do func(context.Context, *Node, driver.Conn) error) error {
	return c.EachNode(func(n *Node) error {
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		return do(ctx, n, conn)
	})
}

// EachNode is Each for work that needs no connection. With several nodes, the error names those that failed.
func (c *Session) EachNode(do func(*Node) error) error {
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

// Reachable is a view of the cluster without the workers that cannot be connected
// to, and the failure of each of those. It fails if the first node is one of them.
func (c *Session) Reachable(ctx context.Context) (view *Session, down []Down, err error) {
	// The first node goes alone, so that its failure does not wait for a worker that hangs.
	if _, err := c.ControlPlane().Conn(ctx); err != nil {
		return nil, nil, err
	}
	_ = c.Each(ctx, func(context.Context, *Node, driver.Conn) error { return nil })
	view = &Session{Env: c.Env, Profile: c.Profile, Driver: c.Driver, PKI: c.PKI, api: c.api}
	for _, n := range c.Nodes {
		if _, err := n.Conn(ctx); err == nil {
			view.Nodes = append(view.Nodes, n)
		} else {
			down = append(down, Down{n.Name, err})
		}
	}
	return view, down, ctx.Err()
}

// Down is a node that cannot be connected to.
type Down struct {
	Node string
	Err  error
}

// Running reports whether the first node's machine is up. It does not wake the cluster.
func (c *Session) Running(ctx context.Context) (bool, error) {
	_, err := c.ControlPlane().Conn(ctx)
	if fault.Is(err, fault.NotRunning) {
		return false, nil
	}
	return err == nil, err
}
