package addons

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// UpdateRequest asks for an added addon as its source has it now.
type UpdateRequest struct {
	Name    string
	Source  source.Options
	Timeout time.Duration
	DryRun  bool
	// Show is told what would change, before anything does.
	Show func(Effects) error
}

// Update applies another version of an added addon, if the profile's cluster runs the addon, and then
// records it. Until then the profile and the home keep the version that worked, however the command ends.
func Update(ctx context.Context, t operation.Target, r UpdateRequest) (Outcome, error) {
	catalog := t.Catalog()
	installed, err := catalog.Get(r.Name)
	if err != nil {
		return Outcome{}, err
	}
	read, err := source.ReadAgain(ctx, catalog, installed, r.Source)
	if err == nil {
		err = read.Report(t.UI)
	}
	if err != nil {
		return Outcome{}, err
	}
	next := read.Addon
	// ReadAgain has read the one and made the other.
	from, _ := installed.Origin()
	to, _ := next.Origin()
	if *from == *to {
		return Outcome{UpToDate: to}, nil
	}
	effects, err := previewUpdate(ctx, t, installed, next, r.DryRun)
	if err != nil {
		return Outcome{}, err
	}
	t.UI.Info("%s moves from %s to %s.", r.Name, from, to)
	if err := r.Show(effects); err != nil || r.DryRun {
		return Outcome{}, err
	}
	if err := read.WarnOfReach(t.UI); err != nil {
		return Outcome{}, err
	}
	if err := operation.PinAddons(ctx, t.Env); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Dormant: r.Name}
	err = t.Change(ctx, func(o *operation.Operation) (err error) {
		outcome, err = update(ctx, o, next, r.Timeout)
		return err
	})
	if fault.Is(err, fault.NoProfile) {
		err = catalog.Install(ctx, next)
	}
	return outcome, err
}

// previewUpdate looks for recreations only in a dry run. A real one names them as it goes.
func previewUpdate(ctx context.Context, t operation.Target, installed, next *addon.Addon, dryRun bool) (effects Effects, err error) {
	m, err := renderer(t, next)
	if err != nil {
		return effects, err
	}
	if effects.Diff, err = m.DiffUpdate(ctx, installed, next); err != nil || !dryRun {
		return effects, err
	}
	err = t.Read(func(o *operation.Operation) (err error) {
		c := moveTo(o, next)
		if err = step.DryRun(ctx, t.UI, c.steps(0)...); err == nil {
			effects.Recreations, err = c.plan.Recreations(ctx)
		}
		return err
	})
	if fault.Is(err, fault.NoProfile) {
		err = nil
	}
	return effects, err
}

// moveTo is the change that brings the cluster to a version of an addon, which need not be installed.
func moveTo(o *operation.Operation, version *addon.Addon) *addonChange {
	o.Catalog = o.Catalog.With(version)
	return &addonChange{Operation: o, change: manager.Change{Values: map[string]map[string]profile.Value{version.Name: {}}}}
}

func update(ctx context.Context, o *operation.Operation, next *addon.Addon, timeout time.Duration) (Outcome, error) {
	installed, err := o.Catalog.Get(next.Name)
	if err != nil {
		return Outcome{}, err
	}
	if installed.Enabled(o.Profile) {
		if err := o.RefuseIfPaused(ctx); err != nil {
			return Outcome{}, err
		}
	}
	c := moveTo(o, next)
	cause := step.Run(ctx, o.UI, c.steps(timeout)...)
	if fault.Is(cause, fault.AddonEdited) {
		return Outcome{}, cause // Nothing has changed.
	}
	// A worker that is down gets the new version at the next start.
	if cause == nil || c.live && fault.From(cause).Kind == fault.Node {
		err := recordUpdate(context.WithoutCancel(ctx), o, next)
		if err == nil {
			return c.outcome(), cause
		}
		cause = err
	}
	if c.live {
		if ctx.Err() != nil {
			return Outcome{}, fault.From(cause).Next("Run the command again to finish the update, or go back with: dozekube start")
		}
		// A short timeout is meant for the change, not for going back.
		if err := step.Run(ctx, o.UI, moveTo(o, installed).steps(max(timeout, manager.DefaultTimeout))...); err != nil {
			return Outcome{}, errors.Join(cause, err)
		}
	}
	return Outcome{}, fault.AddonFailed.Wrap(cause, "the update of %s failed and was undone", next.Name)
}

// recordUpdate makes a version the profile's, and the home's too unless that came from another source.
func recordUpdate(ctx context.Context, o *operation.Operation, next *addon.Addon) error {
	var from *addon.Origin
	if listed, err := o.Catalog.Home().Get(next.Name); err == nil {
		from, _ = listed.Origin()
	}
	to, _ := next.Origin()
	shared := from != nil && source.SamePlace(*from, *to)
	if shared {
		if err := o.Catalog.Install(ctx, next); err != nil {
			return err
		}
	}
	entry := o.Profile.Addons[next.Name]
	entry.Kept = !shared || entry.Kept && o.Profile.Listed.Addons[next.Name].Sourced
	o.Profile.SetAddon(next.Name, entry)
	o.Catalog.Pin(o.Profile, next.Name)
	if err := o.Catalog.Store(o.Profile); err != nil {
		return err
	}
	return o.Save()
}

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
	return manager.New(session.New(t.Env, p, nil), addon.Open(t.Dirs).For(p), nil), nil
}

// OtherImages lists the images that an addon names with the profile's values, and has no key for. It needs no cluster.
func OtherImages(ctx context.Context, t operation.Target, a *addon.Addon, p *profile.Profile) ([]string, error) {
	// A built-in addon has listed its images, and the settings that one lacks may be needed to render it.
	if a.BuiltIn && (a.Chart == nil || len(a.Images) > 0) || a.Chart == nil && len(a.Missing(p)) > 0 {
		return nil, nil
	}
	m, err := renderer(t, a)
	if err != nil {
		return nil, err
	}
	refs, err := m.ImagesOf(ctx, a)
	if err != nil && len(a.Images) > 0 && ctx.Err() == nil {
		t.UI.Warn("only the images that have a key are listed: %v", err)
		return nil, nil
	}
	keyed := slices.Collect(maps.Values(a.ImageRefs(p)))
	return slices.DeleteFunc(refs, func(ref string) bool { return slices.Contains(keyed, ref) }), err
}
