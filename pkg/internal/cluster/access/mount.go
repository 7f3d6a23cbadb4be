package access

import (
	"context"
	"sync/atomic"

	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/host/mount"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Mount shows a folder on every node that is up, until ctx ends. It does not keep the cluster awake.
func Mount(ctx context.Context, t operation.Target, m mount.Mount, mounted func()) error {
	return t.Read(func(o *operation.Operation) error {
		up, err := o.WithoutDownNodes(ctx)
		if err != nil {
			return err
		}
		up.WarnOfDownNodes()
		ctx, endAll := context.WithCancel(ctx)
		defer endAll()
		var ready atomic.Int32
		return up.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
			defer endAll()
			return m.Serve(ctx, conn, func() {
				if int(ready.Add(1)) == len(up.Nodes) {
					mounted()
				}
			})
		})
	})
}
