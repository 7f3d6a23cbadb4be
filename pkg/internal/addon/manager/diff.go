package manager

import (
	"bytes"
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
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const changedMask = mask + " (changed)"

// Diff is a unified diff of the settings, objects and node files before and after
// the plan, with secrets masked. It needs no cluster, and is empty if nothing changes.
func (p *Plan) Diff() ([]byte, error) {
	var out bytes.Buffer
	for _, name := range sortedSet(slices.Collect(maps.Keys(p.after.Addons))) {
		a, err := p.manager.catalog.Get(name)
		if err != nil || (!slices.Contains(p.up, name) && sameChoices(p.before.Addons[name], p.after.Addons[name])) {
			continue
		}
		a, before, after := maskSecrets(a, p.before, p.after)
		// Saved values that no longer render are what the change may be there to mend.
		old, _ := p.manager.describe(a, before, nil)
		next, err := p.manager.describe(a, after, old)
		if err != nil {
			return nil, err
		}
		for _, key := range sortedSet(slices.Collect(maps.Keys(old.texts)), slices.Collect(maps.Keys(next.texts))) {
			title := path.Join(name, key)
			if !utf8.Valid(old.texts[key]) || !utf8.Valid(next.texts[key]) {
				if !bytes.Equal(old.texts[key], next.texts[key]) {
					fmt.Fprintf(&out, "Binary files old/%s and new/%s differ\n", title, title)
				}
				continue
			}
			// The first line only repeats the names.
			_, hunks, _ := bytes.Cut(diff.Diff("old/"+title, old.texts[key], "new/"+title, next.texts[key]), []byte("\n"))
			out.Write(hunks)
		}
	}
	return out.Bytes(), nil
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
}

// describe returns as much as it could describe, even with an error. earlier may be nil.
func (m *Manager) describe(a *addon.Addon, p *profile.Profile, earlier *description) (*description, error) {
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
	if d.texts["profile"], err = yaml.Marshal(summary); err != nil || !a.Enabled(p) {
		return d, err
	}
	r, err := m.render(a, p)
	if err != nil {
		return d, err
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
