package manager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const changedMask = mask + " (changed)"

// Diff is a unified diff of the settings, objects and node files before and after
// the plan, with secrets masked. It needs no cluster, and is empty if nothing changes.
func (p *Plan) Diff(ctx context.Context) ([]byte, error) {
	var out bytes.Buffer
	for _, name := range sortedSet(slices.Collect(maps.Keys(p.after.Addons))) {
		a, err := p.manager.catalog.Get(name)
		if err != nil || (!slices.Contains(p.up, name) && sameChoices(p.before.Addons[name], p.after.Addons[name])) {
			continue
		}
		a, before, after := maskSecrets(a, p.before, p.after)
		p.manager.maskChartValues(ctx, a, before, after)
		// Saved values that no longer render are what the change may be there to mend.
		old, _ := p.manager.describe(ctx, a, before, nil)
		next, err := p.manager.describe(ctx, a, after, old)
		if err != nil {
			return nil, err
		}
		next.writeDiff(&out, name, old)
	}
	return out.Bytes(), nil
}

// DiffUpdate is Diff between two versions of an addon, as if it were on. It fails
// if the addon is on and the next version does not take its settings.
func (m *Manager) DiffUpdate(ctx context.Context, installed, next *addon.Addon) ([]byte, error) {
	p := m.cluster.Profile
	if next.Enabled(p) {
		r, err := m.render(next, p)
		if err == nil && r.release != nil {
			_, err = m.template(ctx, r)
		}
		if err != nil && !mayRenderInCluster(err) {
			return nil, err
		}
	}
	var descriptions [2]*description
	for i, a := range []*addon.Addon{installed, next} {
		// Either version may be the one that knows a setting to be secret.
		_, shown, _ := maskSecrets(installed, p, p)
		_, shown, _ = maskSecrets(next, shown, shown)
		a, _, _ = maskSecrets(a, p, p)
		m.maskChartValues(ctx, installed, shown.Clone(), shown)
		m.maskChartValues(ctx, next, shown.Clone(), shown)
		entry := shown.Addons[a.Name]
		entry.Enabled = new(true)
		setEntry(shown, a.Name, entry)
		// An addon that is off may lack settings, and then there is less to show.
		descriptions[i], _ = m.describe(ctx, a, shown, descriptions[0])
	}
	var out bytes.Buffer
	descriptions[1].writeDiff(&out, next.Name, descriptions[0])
	return out.Bytes(), nil
}

func (d *description) writeDiff(out *bytes.Buffer, name string, old *description) {
	for _, key := range sortedSet(slices.Collect(maps.Keys(old.texts)), slices.Collect(maps.Keys(d.texts))) {
		title := path.Join(name, key)
		if !utf8.Valid(old.texts[key]) || !utf8.Valid(d.texts[key]) {
			if !bytes.Equal(old.texts[key], d.texts[key]) {
				fmt.Fprintf(out, "Binary files old/%s and new/%s differ\n", title, title)
			}
			continue
		}
		// The first line only repeats the names.
		_, hunks, _ := bytes.Cut(diff.Diff("old/"+title, old.texts[key], "new/"+title, d.texts[key]), []byte("\n"))
		out.Write(hunks)
	}
}

// maskChartValues is maskSecrets for the values of an addon's chart. It changes the profiles.
func (m *Manager) maskChartValues(ctx context.Context, a *addon.Addon, before, after *profile.Profile) {
	if a.Chart == nil {
		return
	}
	var secrets chart.Secrets
	if archive, err := m.charts.helm().ChartOf(ctx, a); err == nil {
		secrets = archive.Secrets()
	}
	// Values that cannot be read are not shown either.
	old, _ := a.SavedChartValues(before)
	for _, p := range []*profile.Profile{before, after} {
		values, _ := a.SavedChartValues(p)
		masked := secrets.Replace(values, func(e chart.Edit) any {
			if old.At(e.Path) == e.Value {
				return mask
			}
			return changedMask
		})
		if len(masked) > 0 {
			p.Addons[a.Name].Values[addon.ChartValuesKey] = profile.Value{Text: string(masked.JSON())}
		}
	}
}

// maskSecrets swaps the secrets for masks before anything is rendered, so that no
// encoding that a template applies can give one away.
func maskSecrets(a *addon.Addon, before, after *profile.Profile) (_ *addon.Addon, _, _ *profile.Profile) {
	masked := *a
	masked.Settings = slices.Clone(a.Settings)
	before, after = before.Clone(), after.Clone()
	for i, s := range a.Settings {
		if !s.IsSecret() {
			continue
		}
		// The stand-in has no pattern or format that a mask could break.
		masked.Settings[i] = &addon.Setting{Name: s.Name, Type: addon.TypeSecret, Required: s.Required}
		if s.Type == addon.TypeList {
			masked.Settings[i].Type, masked.Settings[i].Items = addon.TypeList, addon.TypeSecret
		}
		old := swap(before, a, s, func(profile.Value) string { return mask })
		swap(after, a, s, func(v profile.Value) string {
			if sameValue(v, old) {
				return mask
			}
			return changedMask
		})
	}
	return &masked, before, after
}

// swap replaces a setting's value in p, unless it is empty, and returns what it was.
func swap(p *profile.Profile, a *addon.Addon, s *addon.Setting, with func(profile.Value) string) profile.Value {
	entry := p.Addons[a.Name]
	value, set := entry.Values[s.Name]
	if !set {
		value = s.Default
	}
	if entry.Values == nil {
		entry.Values = map[string]profile.Value{}
	}
	entry.Values[s.Name] = value
	if s.Format(value) != "" {
		entry.Values[s.Name] = profile.Value{Text: with(value)}
	}
	setEntry(p, a.Name, entry)
	return value
}

// description is an addon as named texts.
type description struct {
	texts map[string][]byte
	// hidden holds the values of Secrets, to tell which have changed.
	hidden map[[3]string]any
	// fromChart are the objects of the release with this digest.
	fromChart     []*apply.Object
	releaseDigest string
}

// describe returns as much as it could describe, even with an error. earlier may be nil.
func (m *Manager) describe(ctx context.Context, a *addon.Addon, p *profile.Profile, earlier *description) (*description, error) {
	d := &description{texts: map[string][]byte{}, hidden: map[[3]string]any{}}
	values, err := a.Values(p)
	if err != nil {
		return d, err
	}
	summary := map[string]any{"enabled": a.Enabled(p)}
	if len(values) > 0 {
		summary["settings"] = values
	}
	if len(a.Images) > 0 {
		summary["images"] = a.ImageRefs(p)
	}
	if saved, _ := a.SavedChartValues(p); len(saved) > 0 {
		summary["values"] = saved
	}
	if d.texts["profile"], err = yaml.Marshal(summary); err != nil || !a.Enabled(p) {
		return d, err
	}
	r, err := m.render(a, p)
	if err != nil {
		return d, err
	}
	if err := m.describeRelease(ctx, d, r, earlier); err != nil {
		return d, err
	}
	for _, o := range d.fromChart {
		r.objects = append(r.objects, o.DeepCopy())
	}
	for _, o := range r.objects {
		key := path.Join("cluster", o.GetKind(), o.GetNamespace(), o.GetName())
		apply.DropDigest(o)
		if o.GetAPIVersion() == "v1" && o.GetKind() == "Secret" {
			d.hide(key, o, earlier)
		}
		if d.texts[key], err = yaml.Marshal(o.Object); err != nil {
			return d, err
		}
	}
	for node, set := range r.sets {
		for _, f := range set.Files {
			d.texts[path.Join("nodes", node, f.Path)] = f.Data
		}
	}
	return d, nil
}

func (m *Manager) describeRelease(ctx context.Context, d *description, r *rendering, earlier *description) error {
	if r.release == nil {
		return nil
	}
	want, err := m.helmRelease(ctx, r)
	if err != nil {
		return err
	}
	d.releaseDigest = r.release.digest
	d.texts["release"] = fmt.Appendf(nil, "chart: %s\nnamespace: %s\nversion: %s\n", want.Chart.Name, want.Namespace, want.Chart.Version)
	if earlier != nil && earlier.releaseDigest == d.releaseDigest {
		d.fromChart = earlier.fromChart // A chart may make up keys and passwords each time.
		return nil
	}
	// The real values have been checked against the schema, which a mask may break.
	d.fromChart, err = m.charts.helm().Template(ctx, want, m.kubernetesVersion(), false)
	if _, fromHelm := errors.AsType[helm.Error](err); fromHelm {
		m.cluster.UI.Warn("the objects of %s are left out, as its chart does not render without a cluster, its secrets or more values", r.Name)
		return nil
	}
	return err
}

func (d *description) hide(key string, secret *unstructured.Unstructured, earlier *description) {
	for _, section := range []string{"data", "stringData"} {
		fields, _ := secret.Object[section].(map[string]any)
		for name, value := range fields {
			id := [3]string{key, section, name}
			d.hidden[id], fields[name] = fmt.Sprint(value), mask
			if earlier != nil && earlier.hidden[id] != nil && earlier.hidden[id] != d.hidden[id] {
				fields[name] = changedMask
			}
		}
	}
}
