package nodes

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// StopAll stops every node and keeps all data.
func StopAll(ctx context.Context, t operation.Target) error {
	return t.ReadInTurn(ctx, func(o *operation.Operation) error {
		addons.NoteEdits(ctx, o)
		return o.EachNode(func(n *session.Node) error { return stop(ctx, o, n) })
	})
}

// Stop stops one node and keeps its data. It returns the node's full name.
func Stop(ctx context.Context, t operation.Target, name string) (string, error) {
	err := t.ReadInTurn(ctx, func(o *operation.Operation) error {
		n, err := o.Node(name)
		if err != nil {
			return err
		}
		name = n.MachineName()
		return stop(ctx, o, n)
	})
	return name, err
}

func stop(ctx context.Context, o *operation.Operation, n *session.Node) error {
	progress := o.UI.Step("Stopping node %s", n.MachineName())
	// The driver can stop even a node that does not take this gentler part.
	if conn, err := n.Conn(ctx); err == nil {
		if program.Supply(ctx, conn, bundle.Options{Dirs: o.Dirs, UI: o.UI, Arch: n.Arch, Offline: o.Offline}) == nil {
			_ = conn.Run(ctx, remote.Cmd{Script: program.Command("stop")})
		}
	}
	n.Disconnect()
	return progress.End(o.Driver.Stop(ctx, n.Node))
}
