package clusterfile

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Change returns what the file asks of the addons, and what it lists for each.
func (f *File) Change(catalog *addon.Catalog, p *profile.Profile) (change manager.Change, listed map[string]profile.ListedAddon, err error) {
	listed = map[string]profile.ListedAddon{}
	for _, name := range slices.Sorted(maps.Keys(f.Addons)) {
		a, err := catalog.Get(name)
		if err != nil {
			return change, nil, f.at(err, "addons", name)
		}
		entry := f.Addons[name]
		r := &addonReading{File: f, addon: a, entry: entry, change: &change, listed: profile.ListedAddon{
			Sourced: entry.Source != "" || entry.Content != "", Off: entry.Enabled != nil && !*entry.Enabled,
			Settings: map[string]profile.Reference{}, Values: map[string]profile.Reference{},
		}}
		for _, read := range []func() error{r.readSettings, r.readImages, r.readValues} {
			if err := read(); err != nil {
				return change, nil, err
			}
		}
		if listed[name] = r.listed; !r.listed.Off {
			change.Enable = append(change.Enable, name)
		} else if a.Enabled(p) {
			change.Disable = append(change.Disable, name)
		}
	}
	return change, listed, nil
}

// addonReading adds one entry of addons to a change.
type addonReading struct {
	*File
	addon  *addon.Addon
	entry  Addon
	change *manager.Change
	listed profile.ListedAddon
}

func (r *addonReading) fail(err error, keys ...string) error {
	return r.at(err, append([]string{"addons", r.addon.Name}, keys...)...)
}

func (r *addonReading) readSettings() error {
	for _, name := range slices.Sorted(maps.Keys(r.entry.Settings)) {
		setting, err := r.addon.Setting(name)
		if err != nil {
			return r.fail(err, "settings", name)
		}
		value, reference, err := r.readSetting(setting, r.entry.Settings[name])
		if err != nil {
			return r.fail(err, "settings", name)
		}
		r.change.Set(r.addon.Name, name, value)
		r.listed.Settings[name] = reference
	}
	return nil
}

func (r *addonReading) readSetting(setting *addon.Setting, n yaml.Node) (v profile.Value, reference profile.Reference, err error) {
	switch {
	case n.Kind == yaml.MappingNode && len(n.Content) == 2:
		var text string
		if text, reference, err = r.follow(n.Content[0].Value, n.Content[1].Value); err != nil {
			return v, reference, err
		}
		if v, err = setting.Parse(text); err != nil {
			err = redact.New(append(strings.Split(text, ","), text)...).Error(err)
		}
		return v, reference, err
	case setting.Type == addon.TypeCertificate && n.Value != "" && !strings.Contains(n.Value, "-----"):
		paths := strings.Split(n.Value, ",")
		for i, path := range paths {
			paths[i] = strings.ReplaceAll(filepath.Clean(r.resolve(strings.TrimSpace(path))), ",", `\,`)
		}
		n.Value = strings.Join(paths, ",")
	case setting.IsSecret() && (n.Value != "" || len(n.Content) > 0):
		return v, reference, fault.BadFile.New("%s is a secret, which has no place in a file that is shared", setting.Name).
			Next("Write {fromEnv: NAME} or {fromFile: PATH} in its place.")
	}
	v, err = manager.ParseNode(setting, &n)
	return v, reference, err
}

func (r *addonReading) readImages() error {
	r.listed.Images = slices.Sorted(maps.Keys(r.entry.Images))
	for _, key := range r.listed.Images {
		ref := string(r.entry.Images[key])
		if err := r.addon.CheckImage(key, ref); err != nil {
			return r.fail(err, "images", key)
		}
		if err := r.change.AddImages([]*addon.Addon{r.addon}, []string{key + "=" + ref}); err != nil {
			return r.fail(err, "images", key)
		}
	}
	return nil
}

func (r *addonReading) readValues() error {
	key := "values"
	if len(r.entry.ValuesFiles) > 0 {
		key = "valuesFiles"
	} else if r.entry.Values.IsZero() {
		return nil
	}
	if r.addon.Chart == nil {
		return r.fail(fault.BadFile.New("%s is for an addon with a Helm chart", key).Next("Use %s instead.", "settings"), key)
	}
	files, err := r.readValuesFiles()
	if err != nil {
		return err
	}
	text, err := yaml.Marshal(&r.entry.Values)
	if err != nil {
		return r.fail(err, "values")
	}
	values, err := chart.ParseValues(text)
	if err != nil {
		return r.fail(err, "values")
	}
	whole, err := replaceIn(nil, map[string]any(values), func(path chart.Path, value any) (any, error) {
		fields, _ := value.(map[string]any)
		for key, target := range fields {
			if !strings.EqualFold(key, fromEnv) && !strings.EqualFold(key, fromFile) {
				continue
			}
			if len(path) == 0 {
				return nil, r.fail(fault.BadFile.New("%s stands for one value, not for all of values", key).
					Next("To read a file of values, write: valuesFiles: [PATH]"), "values", key)
			}
			if target, isText := target.(string); isText && len(fields) == 1 {
				text, reference, err := r.follow(key, target)
				if r.listed.Values[path.String()] = reference; err != nil {
					return nil, r.fail(err, keysOf(path)...)
				}
				return text, nil
			}
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	edits := merge(files, whole.(map[string]any)).Edits()
	for _, e := range edits {
		if _, has := r.listed.Values[e.Path.String()]; !has {
			r.listed.Values[e.Path.String()] = profile.Reference{}
		}
	}
	r.change.EditChart(r.addon.Name, edits...)
	return nil
}

// keysOf leads from an addon's entry towards one of its chart's values.
func keysOf(path chart.Path) []string {
	keys := []string{"values"}
	for _, step := range path {
		keys = append(keys, step.Key)
	}
	return keys
}

// replaceIn copies a chart's values. Where with returns anything but nil, that takes the value's place.
func replaceIn(at chart.Path, value any, with func(chart.Path, any) (any, error)) (any, error) {
	other, err := with(at, value)
	if other != nil || err != nil {
		return other, err
	}
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if fields[key], err = replaceIn(append(slices.Clip(at), chart.Step{Key: key}), value[key], with); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			if list[i], err = replaceIn(append(slices.Clip(at), chart.Step{Index: i}), inner, with); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return value, nil
}
