package manager

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Secrets are swapped for these words before anything is rendered, so that no encoding that a template
// applies can give one away. Unlike a mask, a word is valid YAML where a template does not quote it.
const (
	sameWord    = "dozekubesecret"
	changedWord = "dozekubechangedsecret"
	changedNote = " (changed)"
)

func wordFor(same bool) string {
	if same {
		return sameWord
	}
	return changedWord
}

var wordsToMasks = strings.NewReplacer(sameWord, redact.Mask, strings.ToUpper(sameWord), redact.Mask,
	changedWord, redact.Mask+changedNote, strings.ToUpper(changedWord), redact.Mask+changedNote)

// Diff compares the settings, objects and node files before and after
// the plan, with secrets masked. It needs no cluster, and is empty if nothing changes.
func (p *Plan) Diff(ctx context.Context) (parts Diff, _ error) {
	for _, name := range sortedSet(slices.Collect(maps.Keys(p.after.Addons))) {
		a, err := p.manager.catalog.Get(name)
		if err != nil || (!slices.Contains(p.up, name) && sameChoices(p.before.Addons[name], p.after.Addons[name])) {
			continue
		}
		was, before, after := a, p.before, p.after
		if earlier, _ := p.manager.lastVersion(a, &record{Version: before.Addons[name].Digest}, after.Addons[name]); earlier != a {
			// Either version may be the one that knows a setting to be secret.
			was, before, after = maskSecrets(earlier, before, after)
			p.manager.maskChartValues(ctx, was, before, after)
		}
		moves := was != a
		if a, before, after = maskSecrets(a, before, after); !moves {
			was = a
		}
		p.manager.maskChartValues(ctx, a, before, after)
		// Saved values that no longer render are what the change may be there to mend.
		old, _ := p.manager.describe(ctx, was, before, nil)
		next, err := p.manager.describe(ctx, a, after, old)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil { // The plan has rendered it with the real values.
			p.manager.cluster.UI.Warn("the objects of %s are left out, as they do not render without its secrets", name)
			maps.DeleteFunc(old.texts, func(key string, _ []byte) bool { return next.texts[key] == nil })
		}
		parts = append(parts, next.diff(name, old)...)
	}
	return parts, nil
}

// DiffUpdate is Diff between two versions of an addon, as if it were on. It fails
// if the addon is on and the next version does not take its settings.
func (m *Manager) DiffUpdate(ctx context.Context, installed, next *addon.Addon) (Diff, error) {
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
	return descriptions[1].diff(next.Name, descriptions[0]), nil
}

func (d *description) diff(name string, old *description) (parts Diff) {
	for _, key := range sortedSet(slices.Collect(maps.Keys(old.texts)), slices.Collect(maps.Keys(d.texts))) {
		before, after, shown := old.texts[key], d.texts[key], wordsToMasks.Replace(key)
		if bytes.Equal(before, after) {
			continue
		}
		title := path.Join(name, shown)
		text := fmt.Appendf(nil, "Binary files old/%s and new/%s differ\n", title, title)
		if utf8.Valid(before) && utf8.Valid(after) {
			// The first line only repeats the names.
			_, text, _ = bytes.Cut(diff.Diff("old/"+title, before, "new/"+title, after), []byte("\n"))
		}
		parts = append(parts, newPart(name, shown, before, after, text))
	}
	return parts
}

// maskChartValues is maskSecrets for the values of an addon's chart. It changes the profiles.
func (m *Manager) maskChartValues(ctx context.Context, a *addon.Addon, before, after *profile.Profile) {
	if a.Chart == nil {
		return
	}
	archive, _ := m.charts.helm().ChartOf(ctx, a) // A chart that cannot be had is not rendered either.
	secrets := a.ChartSecrets(before, archive)
	// Values that cannot be read are not shown either.
	old, _ := a.SavedChartValues(before)
	for _, p := range []*profile.Profile{before, after} {
		values, _ := a.SavedChartValues(p)
		masked := secrets.Replace(values, func(s chart.Secret) any { return wordFor(old.At(s.Path) == s.Value) })
		if len(masked) > 0 {
			p.Addons[a.Name].Values[addon.ChartValuesKey] = profile.Value{Text: string(masked.JSON())}
		}
	}
}

// maskSecrets swaps the secret settings that are free text for words. Templates compute
// with the other types, so those are rendered as they are and hidden afterwards.
func maskSecrets(a *addon.Addon, before, after *profile.Profile) (_ *addon.Addon, _, _ *profile.Profile) {
	masked := *a
	masked.Settings = slices.Clone(a.Settings)
	before, after = before.Clone(), after.Clone()
	for i, s := range a.Settings {
		old, next := a.Value(before, s), a.Value(after, s)
		if !s.IsText() || !s.IsSecret() && !a.Hides(before, s, old) && !a.Hides(after, s, next) {
			continue
		}
		// The stand-in has no pattern or format that a word could break.
		masked.Settings[i] = &addon.Setting{Name: s.Name, Type: addon.TypeSecret, Required: s.Required}
		if s.Type == addon.TypeList {
			masked.Settings[i].Type, masked.Settings[i].Items = addon.TypeList, addon.TypeSecret
		}
		swap(before, a, s, sameWord)
		swap(after, a, s, wordFor(sameValue(old, next)))
	}
	return &masked, before, after
}

// swap replaces a setting's value in p, unless it is empty.
func swap(p *profile.Profile, a *addon.Addon, s *addon.Setting, word string) {
	entry, value := p.Addons[a.Name], a.Value(p, s)
	if s.Format(value) != "" {
		value = profile.Value{Text: word}
	}
	if entry.Values == nil {
		entry.Values = map[string]profile.Value{}
	}
	entry.Values[s.Name] = value
	setEntry(p, a.Name, entry)
}

// description is an addon as named texts.
type description struct {
	texts map[string][]byte
	// hidden holds what the texts have masks for, by text and place, to tell from earlier which has changed.
	hidden  map[[2]string]string
	earlier *description
	// computed hides the secret settings that were not swapped for words.
	computed redact.Redactor
	// fromChart are the objects of the release with this digest.
	fromChart     []*apply.Object
	releaseDigest string
}

// describe returns as much as it could describe, even with an error. earlier may be nil.
func (m *Manager) describe(ctx context.Context, a *addon.Addon, p *profile.Profile, earlier *description) (*description, error) {
	d := &description{texts: map[string][]byte{}, hidden: map[[2]string]string{}, earlier: earlier}
	values, err := a.Values(p)
	if err != nil {
		return d, err
	}
	var computed []string
	for _, s := range a.Settings {
		if v := values[s.Name]; !s.IsText() && a.Hides(p, s, v) {
			computed = append(append(computed, v.Text), v.List...)
			values[s.Name] = profile.Value{Text: d.hide("profile", s.Name, s.Format(v), redact.Mask)}
		}
	}
	d.computed = redact.New(computed...)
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
	if d.texts["profile"], err = asYAML(summary); err != nil || !a.Enabled(p) {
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
		text, err := asYAML(d.hideFields(key, o))
		if err != nil {
			return d, err
		}
		d.texts[key] = []byte(d.computed.Known(string(text)))
	}
	for node, set := range r.sets {
		for _, f := range set.Files {
			key, text := path.Join("nodes", node, f.Path), string(f.Data)
			if utf8.Valid(f.Data) {
				text = d.computed.Known(wordsToMasks.Replace(text))
				text = d.hide(key, "", strings.Join(redact.Value{Text: text}.Judge().Parts, "\n"), redact.Text(text))
			}
			d.texts[key] = []byte(text)
		}
	}
	return d, nil
}

func asYAML(fields map[string]any) ([]byte, error) {
	return yaml.JSONToYAML([]byte(wordsToMasks.Replace(string(chart.Values(fields).JSON()))))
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

// hideFields masks a Secret's data, and the secrets that a manifest or a chart has of its own.
func (d *description) hideFields(key string, o *apply.Object) map[string]any {
	if o.GetKind() == "CustomResourceDefinition" { // Its keys are those of a schema.
		return o.Object
	}
	declared := chart.Secrets{}
	if o.GetAPIVersion() == "v1" && o.GetKind() == "Secret" {
		for _, section := range []string{"data", "stringData"} {
			fields, _ := o.Object[section].(map[string]any)
			for name, value := range fields {
				fields[name], declared[chart.Path{{Key: section}, {Key: name}}.String()] = fmt.Sprintf("%q", value), true
			}
		}
	}
	return declared.Replace(o.Object, func(s chart.Secret) any {
		if s.Whole {
			return d.hide(key, s.Path.String(), chart.Format(s.Value), redact.Mask)
		}
		return d.hide(key, s.Path.String(), strings.Join(s.Parts, "\n"), redact.Text(chart.Format(s.Value)))
	})
}

// hide returns shown, with a note if the secret behind it is not what it was.
func (d *description) hide(key, place, secret, shown string) string {
	id := [2]string{key, place}
	if d.hidden[id] = secret; secret != "" && d.earlier != nil && d.earlier.hidden[id] != "" && d.earlier.hidden[id] != secret {
		return shown + changedNote
	}
	return shown
}
