package lifecycle

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/remote"
)

// Pause freezes Kubernetes, and the pods too if asked, until Unpause.
func Pause(ctx context.Context, c *cluster.Cluster, pods bool) error {
	script := "auto-pause hold"
	if pods {
		script += " --all"
	}
	// Workers go first and come back last, so that no kubelet runs without its API server.
	return inTurn(ctx, c, script, profile.Worker, profile.ControlPlane)
}

// Unpause ends a pause, whoever began it.
func Unpause(ctx context.Context, c *cluster.Cluster) error {
	return inTurn(ctx, c, "auto-pause release", profile.ControlPlane, profile.Worker)
}

func inTurn(ctx context.Context, c *cluster.Cluster, script string, roles ...profile.Role) error {
	for _, role := range roles {
		err := c.EachNode(func(n *cluster.Node) error {
			if n.Role != role {
				return nil
			}
			conn, err := n.Conn(ctx)
			if err != nil {
				return err
			}
			return conn.Run(ctx, remote.Cmd{Script: script})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
