// Package nodes holds the operations that add, list, stop, pause and delete nodes.
package nodes

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Info is one node in `node list -o json`. Fields are only ever added.
type Info struct {
	Name string
	Role profile.Role
	IP   string
	Host driver.State
}

// List lists the nodes, without waking the cluster.
func List(ctx context.Context, t operation.Target) (nodes []Info, err error) {
	err = t.Read(func(o *operation.Operation) error {
		nodes = make([]Info, len(o.Nodes))
		_ = o.EachNode(func(n *session.Node) error {
			state, err := o.Driver.State(ctx, n.Node)
			if err != nil {
				state = driver.Unreachable
			}
			nodes[slices.Index(o.Nodes, n)] = Info{n.Name, n.Role, n.IP, state}
			return nil
		})
		return ctx.Err()
	})
	return nodes, err
}
