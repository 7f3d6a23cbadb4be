package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// supplyPrograms lets a change to addons work on nodes that an earlier release
// started, and that lack a program which today's addons run.
func (c *convergence) supplyPrograms(ctx context.Context) error {
	return c.EachNode(func(n *session.Node) error {
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		if has, err := setup.HasPrograms(ctx, conn); has || err != nil {
			return err
		}
		if err := c.refuseIfPaused(ctx); err != nil {
			return err
		}
		programs, err := nodebin.Parts(ctx, c.Dirs, c.UI, n.Arch, c.Offline)
		if err != nil {
			return err
		}
		return setup.SyncPrograms(ctx, conn, programs)
	})
}
