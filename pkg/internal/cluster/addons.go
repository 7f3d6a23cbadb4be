package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// AddonOutcome is what became of a change to addons.
type AddonOutcome struct {
	// Live says that a running cluster has the change. Otherwise it is only saved.
	Live bool
	// Dormant names an addon whose settings changed while it stays off, if there is one.
	Dormant string
	Profile *profile.Profile
}

// ChangeAddons enables, disables or reconfigures addons. timeout applies to each.
func (t Target) ChangeAddons(ctx context.Context, change manager.Change, timeout time.Duration) (AddonOutcome, error) {
	c := &addonChange{change: change}
	err := t.change(ctx, func(o *operation) []step {
		c.operation = o
		return c.steps(timeout)
	})
	if err != nil {
		return AddonOutcome{}, err
	}
	return AddonOutcome{Live: c.live, Dormant: c.plan.Dormant(), Profile: c.Profile}, nil
}

// PreviewAddons is the dry run of ChangeAddons. It returns a diff.
func (t Target) PreviewAddons(ctx context.Context, change manager.Change) ([]byte, error) {
	c := &addonChange{change: change}
	err := t.read(ctx, func(o *operation) []step {
		c.operation = o
		return []step{{"check the change", c.check}, {"check its charts", c.checkCharts}}
	})
	if err != nil {
		return nil, err
	}
	return c.plan.Diff(ctx)
}

type addonChange struct {
	*operation
	change manager.Change
	plan   *manager.Plan
	live   bool
}

func (c *addonChange) steps(timeout time.Duration) []step {
	return []step{
		{"check the change", c.check},
		{"check its charts, and connect", c.checkChartsAndConnect},
		{"only save it, if nothing runs", c.saveIfNotLive},
		{"converge", func(ctx context.Context) error { return c.converge(ctx, goal{addons: c.plan, timeout: timeout}) }},
	}
}

func (c *addonChange) check(context.Context) (err error) {
	c.plan, err = manager.New(c.Session, c.catalog, nil).Plan(c.change)
	return err
}

func (c *addonChange) checkCharts(ctx context.Context) error { return c.plan.CheckCharts(ctx) }

// checkChartsAndConnect hides the time that Helm takes to render behind that of connecting.
func (c *addonChange) checkChartsAndConnect(ctx context.Context) error {
	if !c.plan.TouchesCluster() {
		return c.checkCharts(ctx)
	}
	checked := make(chan error, 1)
	go func() { checked <- c.checkCharts(ctx) }()
	_, _ = c.Running(ctx) // The session keeps the outcome for the next step.
	return <-checked
}

func (c *addonChange) saveIfNotLive(ctx context.Context) (err error) {
	if c.plan.TouchesCluster() {
		if c.live, err = c.Running(ctx); err != nil || c.live {
			return err
		}
	}
	c.plan.Record(false)
	return cmp.Or(c.save(), errDone)
}

// RemoveAddon uninstalls an addon that the user added and that no profile has enabled.
func RemoveAddon(ctx context.Context, env Env, name string) error {
	catalog := addon.Open(env.Dirs)
	if err := catalog.CheckRemovable(name); err != nil {
		return err
	}
	removed, err := catalog.Get(name)
	if err != nil {
		removed = &addon.Addon{Name: name} // A broken addon can still be enabled.
	}
	profiles, err := profile.List(env.Dirs)
	if err != nil {
		return err
	}
	for _, profileName := range profiles {
		// A damaged profile must not make the addon impossible to remove.
		if p, err := profile.Load(env.Dirs, profileName); err == nil && removed.Enabled(p) {
			return fault.AddonInUse.New("%s is enabled in profile %s", name, profileName).
				Next("Turn it off with: dozekube addons disable %s", name+" -p "+profileName)
		}
	}
	dependants := slices.DeleteFunc(catalog.All(), func(other *addon.Addon) bool { return !slices.Contains(other.Requires, name) })
	if err := catalog.Remove(ctx, name); err != nil {
		return err
	}
	for _, other := range dependants {
		env.UI.Warn("%s cannot be enabled until you add %s again", other.Name, name)
	}
	return nil
}
