package images

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// hasLayers fails for a folder that was deleted while it was mounted, too.
const hasLayers = `[ "$(stat -c %h ` + layout.LayerStore + `)" -gt 0 ]`

// AttachLayers gives the home's store of pulled layers to the nodes that lack it:
// those whose container was made without it, and those whose store was deleted.
func AttachLayers(ctx context.Context, o *operation.Operation) error {
	if !o.Profile.Driver.Can().OwnMachines {
		return nil
	}
	return o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		if conn.Run(ctx, remote.Cmd{Script: hasLayers}) == nil {
			return nil
		}
		if err := container.AttachLayers(ctx, o.Dirs, o.Profile, n.Node); err != nil && ctx.Err() == nil { // The cluster is of use without it.
			o.UI.Warn("node %s will download images that other clusters have already, since it cannot mount %s: %v", n.Name, o.Dirs.Layers(), err)
		}
		return ctx.Err()
	})
}
