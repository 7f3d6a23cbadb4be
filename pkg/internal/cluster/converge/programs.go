package converge

import (
	"context"
	"errors"

	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/program"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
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
		if err := keepAwake(ctx, c, n); err != nil {
			return err
		}
		return setup.SyncProgram(ctx, conn, part)
	})
}

// keepAwake also serves a node that has lost the program which wakes it.
func keepAwake(ctx context.Context, c *operation.Operation, n *session.Node) error {
	const cannotRun, notFound = 126, 127
	err := n.KeepAwake(ctx)
	if exit, ok := errors.AsType[*remote.ExitError](err); !ok || exit.Code != cannotRun && exit.Code != notFound {
		return err
	}
	conn, err := n.Conn(ctx)
	if err == nil {
		err = program.Supply(ctx, conn, bundle.Options{Dirs: c.Dirs, UI: c.UI, Arch: n.Arch, Offline: c.Offline})
	}
	if err != nil {
		return err
	}
	return n.KeepAwake(ctx)
}
