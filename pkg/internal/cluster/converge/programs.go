package converge

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// supplyPrograms gives the nodes this release's program, which its addons run.
func supplyPrograms(ctx context.Context, c *operation.Operation) error {
	return c.EachNode(func(n *session.Node) error {
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		part, err := nodebin.Part(ctx, c.Dirs, c.UI, n.Arch, c.Offline)
		if err != nil {
			return err
		}
		if runs, err := setup.RunsProgram(ctx, conn, part); runs || err != nil {
			return err
		}
		if err := n.KeepAwake(ctx); err != nil {
			return err
		}
		return setup.SyncProgram(ctx, conn, part)
	})
}
