package operation

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/node/kernel"
)

// Shortages are the kernel's limits that are nearly used up for the nodes that are up.
func (o *Operation) Shortages(ctx context.Context) []kernel.Shortage {
	var up []kernel.Node
	for _, n := range o.Nodes {
		if conn, err := n.Conn(ctx); err == nil {
			up = append(up, kernel.Node{Node: *n.Node, Conn: conn})
		}
	}
	return kernel.CheckInotify(ctx, o.Profile.Driver, up)
}
