package nodes

import (
	"context"
	"errors"

	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Pause freezes Kubernetes, and the pods too if asked, until Unpause. It pauses
// all the nodes that are up, or none.
func Pause(ctx context.Context, t operation.Target, pods bool) error {
	return t.Change(ctx, func(o *operation.Operation) error { return pause(ctx, o, pods) })
}

func pause(ctx context.Context, o *operation.Operation, pods bool) error {
	return o.OnNodesThatAreUp(ctx, func(up *operation.Operation) error { return freeze(ctx, up, pods) })
}

// Unpause ends a pause, whoever began it, on all the nodes that are up.
func Unpause(ctx context.Context, t operation.Target) error {
	return t.ReadInTurn(ctx, func(o *operation.Operation) error { return unpause(ctx, o) })
}

func unpause(ctx context.Context, o *operation.Operation) error {
	return o.OnNodesThatAreUp(ctx, func(up *operation.Operation) error { return thaw(ctx, up) })
}

// Workers go first and come back last, so that no kubelet runs without its API server.
func freeze(ctx context.Context, o *operation.Operation, pods bool) error {
	script := sleepstate.PauseScript
	if pods {
		script += " --all"
	}
	wasPaused := o.RefuseIfPaused(ctx) != nil
	err := runOn(ctx, o, profile.Worker, script)
	if err == nil {
		err = runOn(ctx, o, profile.ControlPlane, script)
	}
	if err != nil && !wasPaused {
		return errors.Join(err, thaw(context.WithoutCancel(ctx), o))
	}
	return err
}

func thaw(ctx context.Context, o *operation.Operation) error {
	return errors.Join(runOn(ctx, o, profile.ControlPlane, sleepstate.UnpauseScript), runOn(ctx, o, profile.Worker, sleepstate.UnpauseScript))
}

func runOn(ctx context.Context, o *operation.Operation, role profile.Role, script string) error {
	return o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		if n.Role != role {
			return nil
		}
		return conn.Run(ctx, remote.Cmd{Script: script})
	})
}
