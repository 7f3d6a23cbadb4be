// Package addons holds the operations on a cluster's addons.
package addons

import (
	"cmp"
	"context"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Outcome is what became of a change to addons.
type Outcome struct {
	// Live says that a running cluster has the change. Otherwise it is only saved.
	Live bool
	// Dormant names an addon whose settings changed while it stays off, if there is one.
	Dormant string
	// UpToDate is set if an update has found nothing new.
	UpToDate *addon.Origin
	Profile  *profile.Profile
}

// Effects are what a change would do.
type Effects struct {
	Diff manager.Diff
	// Dropped are the edits that a reset would undo, by addon.
	Dropped     map[string][]apply.Edit
	Recreations []apply.Recreation
}

// Change enables, disables or reconfigures addons. timeout applies to each.
func Change(ctx context.Context, t operation.Target, change manager.Change, timeout time.Duration) (Outcome, error) {
	c := &addonChange{change: change}
	err := t.Change(ctx, func(o *operation.Operation) error {
		c.Operation = o
		return step.Run(ctx, t.UI, c.steps(timeout)...)
	})
	if err != nil {
		return Outcome{}, err
	}
	return c.outcome(), nil
}

// Preview is the dry run of Change.
func Preview(ctx context.Context, t operation.Target, change manager.Change) (effects Effects, err error) {
	err = t.Read(func(o *operation.Operation) error {
		c := &addonChange{Operation: o, change: change}
		if err := step.DryRun(ctx, t.UI, c.steps(0)...); err != nil {
			return err
		}
		if effects.Diff, err = c.plan.Diff(ctx); err == nil {
			effects.Recreations, err = c.plan.Recreations(ctx)
		}
		if change.Reset {
			effects.Dropped, _ = look(ctx, o, change.Enable)
		}
		return err
	})
	return effects, err
}

type addonChange struct {
	*operation.Operation
	change manager.Change
	plan   *manager.Plan
	live   bool
}

func (c *addonChange) steps(timeout time.Duration) []step.Step {
	return []step.Step{
		step.Look("check the change", c.check),
		step.Look("check its charts, and connect", c.checkChartsAndConnect),
		step.Do("store the cluster's own addons", func(context.Context) error { return c.plan.StoreVersions() }),
		step.Do("only save it, if nothing runs", c.saveIfNotLive),
		step.Do("converge the addons", func(ctx context.Context) error { return converge.Addons(ctx, c.Operation, c.plan, timeout) }),
	}
}

func (c *addonChange) outcome() Outcome {
	return Outcome{Live: c.live, Dormant: c.plan.Dormant(), Profile: c.Profile}
}

func (c *addonChange) check(context.Context) (err error) {
	had := c.Catalog
	c.Catalog = had.Renewed(c.change.Enable...)
	if c.plan, err = manager.New(c.Session, c.Catalog, nil).Plan(c.change); err != nil {
		return err
	}
	for _, name := range c.change.Enable {
		own, _ := had.Get(name)
		if next, _ := c.Catalog.Get(name); own != nil && own != next && !addon.SameVersion(own, next) {
			c.UI.Info("%s moves from %s to %s.", name, own.ShowVersion(), next.ShowVersion())
		}
	}
	return nil
}

// checkChartsAndConnect hides the time that Helm takes to render behind that of connecting.
func (c *addonChange) checkChartsAndConnect(ctx context.Context) error {
	if !c.plan.TouchesCluster() {
		return c.plan.CheckCharts(ctx)
	}
	checked := make(chan error, 1)
	go func() { checked <- c.plan.CheckCharts(ctx) }()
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
	return cmp.Or(c.Save(), step.ErrDone)
}
