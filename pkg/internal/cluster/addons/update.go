package addons

import (
	"context"
	"errors"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// renderer is a manager that only renders. Before the profile exists, it uses the addon's defaults.
func renderer(t operation.Target, a *addon.Addon) (*manager.Manager, error) {
	p, err := profile.Load(t.Dirs, t.Name)
	if fault.Is(err, fault.NoProfile) {
		p, err = a.SampleProfile(), nil
		p.Name, p.KubernetesVersion = t.Name, ""
	}
	if err != nil {
		return nil, err
	}
	return manager.New(session.New(t.Env, p, nil), addon.Open(t.Dirs), nil), nil
}

// ChartImages lists the images that an addon's chart has with the profile's values. It needs no cluster.
func ChartImages(ctx context.Context, t operation.Target, a *addon.Addon) ([]string, error) {
	m, err := renderer(t, a)
	if err != nil {
		return nil, err
	}
	return m.ChartImages(ctx, a)
}

// PreviewUpdate is the dry run of Update. It returns a diff.
func PreviewUpdate(ctx context.Context, t operation.Target, installed, next *addon.Addon) ([]byte, error) {
	m, err := renderer(t, next)
	if err != nil {
		return nil, err
	}
	return m.DiffUpdate(ctx, installed, next)
}

// Update installs another version of an added addon, and applies it if the profile's
// cluster runs the addon. If that fails, the installed version comes back, there too.
func Update(ctx context.Context, t operation.Target, installed, next *addon.Addon, timeout time.Duration) (Outcome, error) {
	if _, err := profile.Load(t.Dirs, t.Name); fault.Is(err, fault.NoProfile) {
		return Outcome{Dormant: next.Name}, addon.Open(t.Dirs).Install(ctx, next)
	}
	earlier, err := installed.InMemory()
	if err != nil {
		return Outcome{}, err
	}
	u := &addonUpdate{earlier: earlier, timeout: timeout}
	err = t.Change(ctx, func(o *operation.Operation) error {
		u.Operation = o
		return step.Run(ctx, t.UI,
			step.Look("look for a pause by hand", u.refuseIfPausedAndEnabled),
			step.Do("install and apply the new version", func(ctx context.Context) error { return u.moveOrGoBack(ctx, next) }),
		)
	})
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Live: u.last.live, Dormant: u.last.plan.Dormant(), Profile: u.Profile}, nil
}

type addonUpdate struct {
	*operation.Operation
	earlier *addon.Addon
	timeout time.Duration
	last    *addonChange
}

func (u *addonUpdate) refuseIfPausedAndEnabled(ctx context.Context) error {
	if !u.earlier.Enabled(u.Profile) {
		return nil
	}
	return u.RefuseIfPaused(ctx)
}

func (u *addonUpdate) moveOrGoBack(ctx context.Context, next *addon.Addon) error {
	cause := u.move(ctx, next, u.timeout)
	// A worker that is down gets the new version at the next start.
	if cause == nil || fault.From(cause).Kind == fault.Node && u.last != nil && u.last.live {
		return cause
	}
	var err error
	if u.last != nil && u.last.live && ctx.Err() == nil {
		// A short timeout is meant for the change, not for going back.
		err = u.move(ctx, u.earlier, max(u.timeout, manager.DefaultTimeout))
	} else {
		err = u.Catalog.Install(context.WithoutCancel(ctx), u.earlier)
	}
	if err != nil {
		return errors.Join(cause, err)
	}
	return fault.AddonFailed.Wrap(cause, "the update of %s failed and was undone", next.Name)
}

func (u *addonUpdate) move(ctx context.Context, to *addon.Addon, timeout time.Duration) error {
	if err := u.Catalog.Install(ctx, to); err != nil {
		return err
	}
	u.Catalog = addon.Open(u.Dirs)
	u.last = &addonChange{Operation: u.Operation, change: manager.Change{Values: map[string]map[string]profile.Value{to.Name: {}}}}
	return step.Run(ctx, u.UI, u.last.steps(timeout)...)
}
