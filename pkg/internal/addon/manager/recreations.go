package manager

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Recreations lists the objects that the plan would delete and make anew. It changes nothing, and fails where the plan would be refused for an edit.
func (p *Plan) Recreations(ctx context.Context) ([]apply.Recreation, error) {
	var addons []*addon.Addon
	for _, name := range p.up {
		a, _ := p.manager.catalog.Get(name) // The plan has loaded it.
		addons = append(addons, a)
	}
	return p.manager.recreations(ctx, p.after, addons)
}

// Recreations is Plan.Recreations for a start, which applies all the addons that are on.
func (m *Manager) Recreations(ctx context.Context) ([]apply.Recreation, error) {
	return m.recreations(ctx, m.cluster.Profile, m.catalog.All())
}

// recreations asks the cluster if it can, since only its server knows all that is immutable.
func (m *Manager) recreations(ctx context.Context, p *profile.Profile, addons []*addon.Addon) (all []apply.Recreation, err error) {
	var changing []*rendering
	for _, a := range addons {
		last, entry := m.recall(a.Name), m.cluster.Profile.Addons[a.Name]
		if !a.Enabled(p) || last == nil && entry.Failure == "" {
			continue
		}
		// One that does not render is not applied either.
		r, err := m.render(a, p)
		if err == nil && (r.release != nil || len(r.objects) > 0 && (last == nil || last.Digest != r.digest || entry.Failure != "")) {
			changing = append(changing, r)
		}
	}
	if len(changing) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	api := m.apiIfRunning(ctx)
	if api != nil {
		if err := m.newRun(DefaultTimeout, nil).checkPlan(ctx, changing); err != nil {
			return nil, err
		}
	}
	for _, r := range changing {
		fromChart, err := m.chartObjects(ctx, r)
		if err != nil {
			m.cluster.UI.Warn("cannot tell which objects of %s would be recreated: %v", r.Name, err)
		}
		if api == nil {
			all = append(all, apply.Foresee(m.lastObjects(ctx, r.Name), slices.Concat(fromChart, r.objects))...)
			continue
		}
		found, err := api.Set(r.Name, m.cluster.UI.Trace).Recreations(ctx, r.objects, fromChart, helm.FieldManager)
		if err != nil {
			return nil, r.redactor().Error(err)
		}
		all = append(all, found...)
	}
	return all, ctx.Err()
}

// apiIfRunning returns nil for a cluster that is stopped, paused by hand or broken. It wakes one that sleeps.
func (m *Manager) apiIfRunning(ctx context.Context) *apply.Client {
	if m.cluster.ControlPlane().KeepAwake(ctx) != nil {
		return nil
	}
	k, err := m.cluster.Kube()
	if err == nil {
		_, err = k.Get(ctx, "/version")
	}
	if err != nil {
		return nil
	}
	return apply.New(k, m.cluster.UI, nil)
}

// chartObjects are those that the addon's release would have and may recreate, if it has a release.
func (m *Manager) chartObjects(ctx context.Context, r *rendering) ([]*apply.Object, error) {
	if r.release == nil {
		return nil, nil
	}
	rendered, err := m.template(ctx, r)
	return helm.Replaceable(r.release.stamp.Preview(rendered)), err
}

// lastObjects are those of lastRendering, and of its chart.
func (m *Manager) lastObjects(ctx context.Context, name string) []*apply.Object {
	r := m.lastRendering(name)
	if r == nil {
		return nil
	}
	fromChart, _ := m.chartObjects(ctx, r)
	return slices.Concat(fromChart, r.objects)
}
