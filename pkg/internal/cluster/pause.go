package cluster

import (
	"context"
	"errors"

	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const (
	pauseScript   = "auto-pause hold"
	unpauseScript = "auto-pause release"
)

// Pause freezes Kubernetes, and the pods too if asked, until Unpause. It pauses
// all the nodes that are up, or none.
func (t Target) Pause(ctx context.Context, pods bool) error {
	return t.change(ctx, func(o *operation) []step { return o.pauseSteps(pods) })
}

func (o *operation) pauseSteps(pods bool) []step {
	return []step{
		{"find the nodes that are up", o.leaveOutDownNodes},
		{"freeze the nodes", func(ctx context.Context) error { return o.freeze(ctx, pods) }},
		{"name the nodes that are down", o.warnOfDownNodes},
	}
}

// Unpause ends a pause, whoever began it, on all the nodes that are up.
func (t Target) Unpause(ctx context.Context) error {
	return t.change(ctx, (*operation).unpauseSteps)
}

func (o *operation) unpauseSteps() []step {
	return []step{
		{"find the nodes that are up", o.leaveOutDownNodes},
		{"thaw the nodes", o.thaw},
		{"name the nodes that are down", o.warnOfDownNodes},
	}
}

// Workers go first and come back last, so that no kubelet runs without its API server.
func (o *operation) freeze(ctx context.Context, pods bool) error {
	script := pauseScript
	if pods {
		script += " --all"
	}
	wasPaused := o.refuseIfPaused(ctx) != nil
	err := o.runOn(ctx, profile.Worker, script)
	if err == nil {
		err = o.runOn(ctx, profile.ControlPlane, script)
	}
	if err != nil && !wasPaused {
		return errors.Join(err, o.thaw(context.WithoutCancel(ctx)))
	}
	return err
}

func (o *operation) thaw(ctx context.Context) error {
	return errors.Join(o.runOn(ctx, profile.ControlPlane, unpauseScript), o.runOn(ctx, profile.Worker, unpauseScript))
}

func (o *operation) runOn(ctx context.Context, role profile.Role, script string) error {
	return o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		if n.Role != role {
			return nil
		}
		return conn.Run(ctx, remote.Cmd{Script: script})
	})
}
