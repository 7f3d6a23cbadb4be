package addons

import (
	"cmp"
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
)

// TakeOver makes an enabled addon of a Helm release that runs in the cluster, with its values. It runs no Helm there, so nothing restarts.
// from is the source of its chart. Without one, the chart is that of an addon of the same name and namespace, or else the release's own.
func TakeOver(ctx context.Context, t operation.Target, name, from string, opts source.Options) error {
	if err := addon.ValidateName(name); err != nil {
		return fault.From(err).Next("An addon has the name of its release. Install the release under another name.")
	}
	if err := operation.PinAddons(ctx, t.Env); err != nil {
		return err
	}
	return t.Change(ctx, func(o *operation.Operation) error {
		revision, err := manager.New(o.Session, o.Catalog, nil).UsersRelease(ctx, name, opts.Namespace)
		if err != nil {
			return err
		}
		inputs, err := revision.Inputs()
		if err != nil {
			return err
		}
		opts.Name, opts.Namespace = name, revision.Namespace
		made, err := addonFor(ctx, o, revision, from, opts)
		if err != nil {
			return err
		}
		c := &addonChange{Operation: o, change: manager.Change{
			Enable: []string{name}, TakeOver: name, Charts: map[string]manager.ChartChange{name: {Reset: true, Edits: inputs.Values.Edits()}},
		}}
		if made != nil {
			// The home's list gets the addon only once the change is known to be sound.
			o.Catalog = o.Catalog.With(made)
			if plan, err := manager.New(o.Session, o.Catalog, nil).Plan(c.change); err != nil {
				return err
			} else if err := cmp.Or(plan.CheckCharts(ctx), ctx.Err()); err != nil {
				return err
			}
			if err := o.Catalog.Install(ctx, made); err != nil {
				return err
			}
			o.Catalog = t.Catalog().With(made)
		}
		return step.Run(ctx, t.UI, c.steps(manager.DefaultTimeout)...)
	})
}

// addonFor returns nil if an addon that is there already fits the release.
func addonFor(ctx context.Context, o *operation.Operation, revision *helm.Revision, from string, opts source.Options) (*addon.Addon, error) {
	name, shown := revision.Name, revision.Namespace+"/"+revision.Name
	existing, _ := o.Catalog.Renewed(name).Get(name)
	fits := existing != nil && existing.Chart != nil && existing.Chart.Namespace == revision.Namespace
	switch {
	case fits && from == "":
		return nil, nil
	case o.Catalog.IsBuiltIn(name):
		return nil, fault.BadValue.New("%s is a built-in addon", name).Next("An addon has the name of its release. Install the release under another name.")
	case existing != nil && !fits && (from == "" || existing.Enabled(o.Profile)):
		return nil, fault.AddonConflict.New("there is an addon %s already, and the Helm release %s is not its own", name, shown).
			Next("Disable it, and remove it with: dozekube addons remove %s", name)
	}
	read, err := source.ReadRelease(ctx, o.Catalog.Home(), revision, from, opts)
	if err == nil {
		err = read.Report(opts.UI)
	}
	return read.Addon, err
}
