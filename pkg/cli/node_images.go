package cli

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/driver"
	"github.com/dozekube/dozekube/pkg/internal/image"
)

// spreadImages gives each worker the images that were loaded before it joined, or while it was away.
func spreadImages(ctx context.Context, c *cluster.Cluster) error {
	if len(c.Nodes) == 1 {
		return nil
	}
	release, err := c.KeepAwake(ctx)
	defer release()
	if err != nil {
		return err
	}
	first := c.ControlPlane()
	source, err := first.Conn(ctx)
	if err != nil {
		return err
	}
	have, err := image.List(ctx, source)
	if err != nil {
		return err
	}
	return c.Each(ctx, func(ctx context.Context, n *cluster.Node, conn driver.Conn) error {
		if n == first || n.Arch != first.Arch {
			return nil
		}
		return image.Spread(ctx, source, have, conn)
	})
}
