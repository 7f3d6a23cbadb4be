package clusterfile

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Difference is a key of the cluster file whose value changes. An empty value is the default.
type Difference struct{ Key, Before, After string }

// fact is one key of a cluster's file.
type fact struct {
	// shown is the value for people, and exact is what tells whether it has changed.
	shown, exact string
	hidden       bool
}

// Compare lists how the files of two states of a cluster differ, with a mask for each secret.
// before has no profile if the cluster is new.
func Compare(ctx context.Context, before, after Exporter) (differences []Difference) {
	var keys []string
	for field := range reflect.TypeFor[Cluster]().Fields() {
		keys = append(keys, keyOf(field))
	}
	// The home's other addons have nothing to do with a new cluster.
	concerns := func(a *addon.Addon) bool {
		_, chosen := after.Profile.Addons[a.Name]
		return before.Profile != nil || chosen || a.Enabled(after.Profile)
	}
	old, next := before.facts(ctx, concerns), after.facts(ctx, concerns)
	all := maps.Clone(old)
	maps.Copy(all, next)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		a, b := old[key], next[key]
		if a.exact == b.exact {
			continue
		}
		for _, f := range []*fact{&a, &b} {
			if (a.hidden || b.hidden) && f.shown != "" {
				f.shown = redact.Mask
			}
		}
		differences = append(differences, Difference{key, a.shown, b.shown})
	}
	place := func(d Difference) int {
		top, _, _ := strings.Cut(d.Key, ".")
		return slices.Index(keys, top)
	}
	slices.SortStableFunc(differences, func(a, b Difference) int { return place(a) - place(b) })
	return differences
}

func (e *Exporter) facts(ctx context.Context, concerns func(*addon.Addon) bool) map[string]fact {
	facts := map[string]fact{}
	if e.Profile == nil {
		return facts
	}
	for field, v := range reflect.ValueOf(e.settings()).Fields() {
		if field.Tag.Get("flag") != "" {
			facts[keyOf(field)] = joined(textsOf(v))
		}
	}
	e.nodeFacts(facts)
	e.imageFacts(facts)
	shown := spec.MaskExtras(spec.ExtrasByPlace(e.Profile), func(text string) bool { return spec.JudgeExtra(e.Profile, text).Parts != nil })
	facts["extraConfig"] = fact{shown: strings.Join(shown, ", "), exact: facts["extraConfig"].exact}
	for name, chosen := range e.Profile.Addons {
		if chosen.Enabled != nil && *chosen.Enabled { // It may be broken.
			facts["addons."+name] = plain("enabled")
		}
	}
	for _, a := range e.Catalog.All() {
		if concerns(a) {
			e.addonFacts(ctx, a, func(key string, f fact) { facts["addons."+a.Name+key] = f })
		}
	}
	return facts
}

func plain(text string) fact { return fact{shown: text, exact: text} }

func joined(items []string) fact { return plain(strings.Join(items, ", ")) }

// quoted is for a value that may be set and empty.
func quoted(text string) fact { return fact{shown: cmp.Or(text, `""`), exact: strconv.Quote(text)} }

func (e *Exporter) addonFacts(ctx context.Context, a *addon.Addon, add func(key string, f fact)) {
	if a.Enabled(e.Profile) {
		add("", plain("enabled"))
	} else {
		add("", fact{shown: "disabled"})
	}
	chosen, touched := e.Profile.Addons[a.Name]
	if origin, _ := a.Origin(); origin != nil && (touched || a.Enabled(e.Profile)) {
		files, _ := a.Digest()
		digest := strings.TrimPrefix(origin.Digest, "sha256:")
		shown := strings.Join(strings.Fields(source.Shown(origin)+" "+origin.Version), " ") + " (" + digest[:min(len(digest), 8)] + ")"
		add(".source", fact{shown: shown, exact: digest + files})
		add(".namespace", plain(origin.Namespace))
	}
	for _, setting := range a.Settings {
		if v, has := chosen.Values[setting.Name]; has {
			add(".settings."+setting.Name, fact{cmp.Or(setting.Format(v), `""`), strconv.Quote(setting.Format(v)), a.Hides(e.Profile, setting, v)})
		}
	}
	for key, ref := range chosen.Images {
		add(".images."+key, plain(ref))
	}
	saved, _ := a.SavedChartValues(e.Profile)
	shown, _ := e.hideValues(ctx, a, func(chart.Secret) any { return redact.Mask })
	for _, edit := range shown.Edits() {
		text := chart.Format(edit.Value)
		exact := chart.Values{"": saved.At(edit.Path)}.JSON()
		add(".values."+edit.Path.String(), fact{text, string(exact), strings.Contains(text, redact.Mask)})
	}
}
