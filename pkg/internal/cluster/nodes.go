package cluster

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// NodeInfo is one node in `node list -o json`. Fields are only ever added.
type NodeInfo struct {
	Name string
	Role profile.Role
	IP   string
	Host driver.State
}

// Nodes lists the nodes, without waking the cluster.
func (t Target) Nodes(ctx context.Context) (nodes []NodeInfo, err error) {
	err = t.read(ctx, func(o *operation) []step {
		return []step{{"ask the driver", func(ctx context.Context) error {
			nodes = make([]NodeInfo, len(o.Nodes))
			_ = o.EachNode(func(n *session.Node) error {
				state, err := o.Driver.State(ctx, n.Node)
				if err != nil {
					state = driver.Unreachable
				}
				nodes[slices.Index(o.Nodes, n)] = NodeInfo{n.Name, n.Role, n.IP, state}
				return nil
			})
			return ctx.Err()
		}}}
	})
	return nodes, err
}

// NodeIP is the address of a running node. No name means the first.
func (t Target) NodeIP(ctx context.Context, name string) (ip string, err error) {
	err = t.onNode(ctx, name, "read its address", func(n *session.Node, _ driver.Conn) error {
		ip = n.IP
		return nil
	})
	return ip, err
}

// Streams are a command's standard input and outputs.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Shell runs a command on a node, or a login shell if it is empty, and returns its exit code.
// With asGuest, it logs in to a container node as the docker user.
func (t Target) Shell(ctx context.Context, name, command string, asGuest bool, streams Streams) (code int, err error) {
	err = t.onNode(ctx, name, "run the command", func(n *session.Node, conn driver.Conn) (err error) {
		if asGuest {
			if conn, err = n.AsGuest(ctx); err != nil {
				return err
			}
		}
		return conn.Shell(ctx, command, streams.Stdin, streams.Stdout, streams.Stderr)
	})
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		return exit.Code, nil
	}
	return 0, err
}

// onNode is an operation of one step on one node, which must be running.
func (t Target) onNode(ctx context.Context, name, what string, do func(*session.Node, driver.Conn) error) error {
	var (
		node *session.Node
		conn driver.Conn
	)
	return t.read(ctx, func(o *operation) []step {
		return []step{
			{"connect to the node", func(ctx context.Context) (err error) {
				if node, err = o.Node(name); err == nil {
					conn, err = node.Conn(ctx)
				}
				return err
			}},
			{what, func(context.Context) error { return do(node, conn) }},
		}
	})
}

// Kubectl returns the path of a kubectl of the cluster's own version.
func (t Target) Kubectl(ctx context.Context) (string, error) {
	p, err := profile.Load(t.Dirs, t.Name)
	if err != nil {
		return "", err
	}
	return bundle.Kubectl(ctx, bundle.Options{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline, KubernetesVersion: p.KubernetesVersion})
}

// NodeStatus is Status with one node in place of the first and the others. No name means all.
func (t Target) NodeStatus(ctx context.Context, name string) (*Status, error) {
	status, err := t.Status(ctx)
	if err != nil || name == "" {
		return status, err
	}
	for _, n := range status.Nodes {
		if n.Name == name || n.Name == t.Name+"-"+name {
			status.Name, status.Host, status.Kubelet, status.Nodes = n.Name, n.Host, n.Kubelet, []NodeStatus{n}
			return status, nil
		}
	}
	return nil, fault.NoNode.New("cluster %s has no node %q", t.Name, name)
}
