package cluster

import (
	"context"
	"sync/atomic"

	"github.com/dozekube/dozekube/pkg/internal/host/mount"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Mount shows a folder on every node that is up, until ctx ends. It does not keep the cluster awake.
func (t Target) Mount(ctx context.Context, m mount.Mount, mounted func()) error {
	return t.read(ctx, func(o *operation) []step {
		return []step{
			{"find the nodes that are up", o.leaveOutDownNodes},
			{"name the nodes that are down", o.warnOfDownNodes},
			{"serve the folder", func(ctx context.Context) error {
				ctx, endAll := context.WithCancel(ctx)
				defer endAll()
				var ready atomic.Int32
				return o.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
					defer endAll()
					return m.Serve(ctx, conn, func() {
						if int(ready.Add(1)) == len(o.Nodes) {
							mounted()
						}
					})
				})
			}},
		}
	})
}
