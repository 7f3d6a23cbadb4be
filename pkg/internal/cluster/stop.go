package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Stop stops every node and keeps all data.
func (t Target) Stop(ctx context.Context) error {
	return t.change(ctx, func(o *operation) []step { return []step{{"stop the nodes", o.stopNodes}} })
}

func (o *operation) stopNodes(ctx context.Context) error {
	return o.EachNode(func(n *session.Node) error { return o.stopNode(ctx, n) })
}

func (o *operation) stopNode(ctx context.Context, n *session.Node) error {
	step := o.UI.Step("Stopping node %s", n.Name)
	// The driver can stop even a node that does not take this gentler part.
	if conn, err := n.Conn(ctx); err == nil {
		if part, err := nodebin.Part(ctx, o.Dirs, o.UI, n.Arch, o.Offline); err == nil && program.Install(ctx, conn, part) == nil {
			_ = conn.Run(ctx, remote.Cmd{Script: program.Command("stop")})
		}
	}
	n.Disconnect()
	return step.End(o.Driver.Stop(ctx, n.Node))
}
