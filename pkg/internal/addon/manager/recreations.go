package manager

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Recreations lists the objects that the plan would delete and make anew. It changes nothing.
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

// recreations has to ask the cluster, since only its server knows what is immutable, in custom resources above all.
func (m *Manager) recreations(ctx context.Context, p *profile.Profile, addons []*addon.Addon) (all []apply.Recreation, err error) {
	var changing []*rendering
	for _, a := range addons {
		last, entry := m.recall(a.Name), m.cluster.Profile.Addons[a.Name]
		if !a.Enabled(p) || last == nil && entry.Failure == "" && !entry.Unfinished {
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
	c := m.cluster
	if err := c.ControlPlane().KeepAwake(ctx); fault.Is(err, fault.NotRunning) || fault.Is(err, fault.PausedByHand) {
		c.UI.Warn("only a running cluster can tell which objects would be recreated")
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	k, err := c.Kube()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	api := apply.New(k, c.UI, nil)
	for _, r := range changing {
		var fromChart []*apply.Object
		if r.release != nil {
			rendered, err := m.template(ctx, r)
			if mayRenderInCluster(err) {
				c.UI.Warn("%v", err)
			} else if err != nil {
				return nil, err
			}
			fromChart = r.release.stamp.Preview(rendered)
		}
		found, err := api.Set(r.Name, c.UI.Trace).Recreations(ctx, r.objects, fromChart, helm.FieldManager)
		if err != nil {
			return nil, r.redactor().Error(err)
		}
		all = append(all, found...)
	}
	return all, nil
}
