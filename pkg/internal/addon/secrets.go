package addon

import (
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// listed is what a cluster file has said of the addon. p may be nil.
func (a *Addon) listed(p *profile.Profile) profile.ListedAddon {
	if p == nil {
		return profile.ListedAddon{}
	}
	return p.Listed.Addons[a.Name]
}

// secretsIn returns what must not be quoted of a value. The name of a switch or a choice says nothing, as anyone can list its values.
func (s *Setting) secretsIn(v profile.Value, referenced bool) (secrets []string) {
	for _, text := range append([]string{v.Text}, v.List...) {
		value := redact.Value{Text: text, Declared: referenced || s.IsSecret()}
		if s.scalar() != TypeBool && s.scalar() != TypeEnum {
			value.Keys = []string{s.Name}
		}
		secrets = append(secrets, value.Judge().Parts...)
	}
	return secrets
}

// Hides reports whether a value of one of the addon's settings stays out of output. p may be nil.
func (a *Addon) Hides(p *profile.Profile, s *Setting, v profile.Value) bool {
	return s.secretsIn(v, a.listed(p).Settings[s.Name].IsSet()) != nil
}

// AsksUnseen reports whether a prompt for a setting must show neither its value nor the answer.
func (a *Addon) AsksUnseen(p *profile.Profile, s *Setting) bool {
	return a.Hides(p, s, a.Value(p, s)) || a.Hides(p, s, profile.Value{Text: "any answer"})
}

// Show spells a setting's value for people to read, with a mask in place of a secret.
func (a *Addon) Show(p *profile.Profile, s *Setting, v profile.Value) string {
	if a.Hides(p, s, v) {
		return redact.Mask
	}
	return s.Format(v)
}

// ChartSecrets tells which values of the addon's chart stay out of output. archive is nil if the chart is not at hand.
func (a *Addon) ChartSecrets(p *profile.Profile, archive *chart.Archive) chart.Secrets {
	secrets := archive.Secrets()
	for path, reference := range a.listed(p).Values {
		if reference.IsSet() {
			secrets[path] = true
		}
	}
	return secrets
}

// Secrets returns what must not be quoted of the addon's settings and of the values saved for its chart.
// A saved setting that the addon no longer declares may have been of any type, and so counts.
func (a *Addon) Secrets(p *profile.Profile, archive *chart.Archive) (secrets []string) {
	for _, s := range a.Settings {
		secrets = append(secrets, s.secretsIn(a.Value(p, s), a.listed(p).Settings[s.Name].IsSet())...)
	}
	for name, v := range a.choices(p).Values {
		if name != ChartValuesKey && !slices.Contains(a.SettingNames(), name) {
			secrets = append(append(secrets, v.Text), v.List...)
		}
	}
	values, _ := a.SavedChartValues(p) // Values that cannot be read reach no program that could quote them.
	return append(secrets, a.ChartSecrets(p, archive).In(values)...)
}

// Secrets is Addon.Secrets for each addon that has saved values, with the charts that are in the addons' folders.
func (c *Catalog) Secrets(p *profile.Profile) (secrets []string) {
	for name, chosen := range p.Addons {
		if len(chosen.Values) == 0 {
			continue
		}
		a, err := c.Get(name)
		if err != nil {
			a = &Addon{Name: name}
		}
		var archive *chart.Archive
		if a.Chart != nil && !a.Chart.IsRemote() {
			archive, _ = a.BundledChart()
		}
		secrets = append(secrets, a.Secrets(p, archive)...)
	}
	return secrets
}
