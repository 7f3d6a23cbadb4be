package manager

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// release is the Helm release that an addon wants. Working it out needs neither Helm nor the cache.
type release struct {
	values chart.Values
	stamp  helm.Stamp
	// digest stands for the chart, the values and the stamp.
	digest string
	// archive is nil for a chart from an address, until it is loaded.
	archive *chart.Archive
}

func (m *Manager) renderRelease(r *rendering, p *profile.Profile) (*release, error) {
	if r.Chart == nil {
		return nil, nil
	}
	values, err := r.RenderChartValues(p)
	if err != nil {
		return nil, err
	}
	// Any value may be a secret, so the key is one too.
	key := sha256.Sum256([]byte(m.secretKey()))
	want := &release{values: values, stamp: helm.Stamp{
		Stamp:            apply.Stamp{Addon: r.Name, Key: hex.EncodeToString(key[:])},
		ReleaseNamespace: r.Chart.Namespace,
	}}
	if r.FreezePods {
		want.stamp.AutoPause = layout.AutoPauseFreeze
	}
	var content string
	if r.Chart.IsRemote() {
		content, err = helm.LockOf(r.Addon)
		content += helm.AddressOf(r.Chart).String() + " " + r.Chart.Version
	} else if want.archive, err = r.BundledChart(); err == nil {
		content = want.archive.Digest()
	}
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, key[:])
	err = json.NewEncoder(mac).Encode([]any{content, values, want.stamp.AutoPause, r.Chart.Namespace})
	want.digest = hex.EncodeToString(mac.Sum(nil)[:16])
	return want, err
}

// charts is Helm for one command. A check and the change that follows it share what they have rendered.
type charts struct {
	helm func() *helm.Program
	// rendered maps a release's digest to its objects.
	rendered sync.Map
}

// helmRelease loads the chart.
func (m *Manager) helmRelease(ctx context.Context, r *rendering) (_ helm.Release, err error) {
	if r.release.archive == nil {
		r.release.archive, err = m.charts.helm().ChartOf(ctx, r.Addon)
	}
	return helm.Release{Name: r.Name, Namespace: r.Chart.Namespace, Chart: r.release.archive, Values: r.release.values}, err
}

// needsCluster is the error of a chart that does not render here, and yet may in a cluster.
type needsCluster struct{ error }

func (n needsCluster) Unwrap() error { return n.error }

func mayRenderInCluster(err error) bool {
	_, ok := errors.AsType[needsCluster](err)
	return ok
}

// template renders an addon's chart with no cluster. The caller must not change the objects.
func (m *Manager) template(ctx context.Context, r *rendering) ([]*apply.Object, error) {
	want, err := m.helmRelease(ctx, r)
	if err != nil {
		return nil, err
	}
	if known, ok := m.charts.rendered.Load(r.release.digest); ok {
		return known.([]*apply.Object), nil
	}
	objects, err := m.charts.helm().Template(ctx, want, m.kubernetesVersion(), true)
	if _, fromHelm := errors.AsType[helm.Error](err); fromHelm {
		if want.Chart.AsksCluster() && !helm.BreaksSchema(err) {
			return nil, needsCluster{r.redactor().Error(fault.BadValue.Wrap(err, "the chart of %s does not render without a cluster", r.Name))}
		}
		return nil, r.redactor().Error(fault.BadValue.Wrap(err, "bad value for %s", r.Name))
	}
	if err == nil {
		m.charts.rendered.Store(r.release.digest, objects)
	}
	return objects, err
}

// CheckCharts is the part of checking a plan that needs Helm: the charts can be had, and render with their values.
func (p *Plan) CheckCharts(ctx context.Context) error {
	for _, r := range p.withCharts {
		_, err := p.manager.template(ctx, r)
		// An addon that is off may get the values that it requires one at a time.
		incomplete := !r.Enabled(p.after) && fault.Is(err, fault.BadValue) && helm.LacksValue(err)
		if err != nil && !mayRenderInCluster(err) && !incomplete {
			return err
		}
		p.warnOfSlips(r)
	}
	return nil
}

// maxSlips is how many unknown keys may still be slips. Each is compared with every key that the chart has.
const maxSlips = 50

// warnOfSlips looks at the values that the plan adds. Helm ignores those that a chart does not read.
func (p *Plan) warnOfSlips(r *rendering) {
	before, _ := r.SavedChartValues(p.before)
	after, _ := r.SavedChartValues(p.after)
	defaults := r.release.archive.Defaults()
	maps.DeleteFunc(after, func(key string, _ any) bool {
		_, old := before[key]
		_, known := defaults[key]
		return old || known
	})
	if len(after) > maxSlips {
		return
	}
	known := slices.Sorted(maps.Keys(defaults))
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if near := value.Nearest(key, known); near != "" {
			p.manager.cluster.UI.Warn("the chart of %s has no value %s. Did you mean %s?", r.Name, key, near)
		}
	}
}

func (m *Manager) kubernetesVersion() string {
	return cmp.Or(m.cluster.Profile.KubernetesVersion, bundle.DefaultKubernetesVersion)
}

// ImagesOf lists the images that an addon's objects and its chart name, with the profile's values. It needs no cluster.
func (m *Manager) ImagesOf(ctx context.Context, a *addon.Addon) ([]string, error) {
	r, err := m.render(a, m.cluster.Profile)
	if err != nil {
		return nil, err
	}
	var fromChart []*apply.Object
	if r.release != nil {
		fromChart, err = m.template(ctx, r)
	}
	return helm.Images(slices.Concat(fromChart, r.objects)), err
}
