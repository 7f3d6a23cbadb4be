package manager

import (
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// ChartChange changes the values that the user has given an addon's chart.
type ChartChange struct {
	// Reset first drops the saved values.
	Reset bool
	Edits []chart.Edit
	// Sets come after Edits, as flags win over files.
	Sets []chart.Set
}

// Apply returns the values after the change.
func (c ChartChange) Apply(values chart.Values) (chart.Values, error) {
	return values.With(c.Edits...).WithSets(c.Sets...)
}

// EditChart adds values for an addon's chart.
func (c *Change) EditChart(name string, edits ...chart.Edit) { c.addToChart(name, edits) }

func (c *Change) addToChart(name string, edits []chart.Edit, sets ...chart.Set) {
	if c.Charts == nil {
		c.Charts = map[string]ChartChange{}
	}
	old := c.Charts[name]
	c.Charts[name] = ChartChange{old.Reset, append(old.Edits, edits...), append(old.Sets, sets...)}
}

// ResetCharts drops the saved values of the addons' charts. Call it before any are added.
func (c *Change) ResetCharts(addons []*addon.Addon) error {
	a, err := onlyChart("--reset-values", addons)
	if err == nil {
		c.Charts = map[string]ChartChange{a.Name: {Reset: true}}
	}
	return err
}

// AddChartValues reads the pairs of --set, or of a flag like it.
func (c *Change) AddChartValues(flag string, addons []*addon.Addon, pairs []string, parse func(string) (chart.Set, error)) error {
	for _, pair := range pairs {
		a, err := onlyChart(flag, addons)
		if err != nil {
			return err
		}
		set, err := parse(pair)
		if err != nil {
			return err
		}
		c.addToChart(a.Name, nil, set)
	}
	return nil
}

// addChartFile takes from a file what is not a setting.
func (c *Change) addChartFile(a *addon.Addon, text []byte) error {
	if a.Chart == nil {
		return nil
	}
	values, err := chart.ParseValues(append(slices.Clip(text), '\n'))
	maps.DeleteFunc(values, func(key string, _ any) bool { return !isChartValue([]*addon.Addon{a}, key) })
	c.EditChart(a.Name, values.Edits()...)
	return err
}

func hasChart(a *addon.Addon) bool { return a.Chart != nil }

func onlyChart(flag string, addons []*addon.Addon) (*addon.Addon, error) {
	switch charts := slices.DeleteFunc(slices.Clone(addons), func(a *addon.Addon) bool { return !hasChart(a) }); len(charts) {
	case 0:
		return nil, fault.Usage.New("%s is for an addon with a Helm chart", flag)
	case 1:
		return charts[0], nil
	}
	return nil, fault.Usage.New("%s could be meant for more than one of these addons", flag).Next("Enable them one at a time.")
}

// isChartValue reports whether a key is for a chart: it is no addon's setting, nor a slip for one.
func isChartValue(addons []*addon.Addon, key string) bool {
	key = strings.TrimSpace(key)
	return slices.ContainsFunc(addons, hasChart) && !slices.ContainsFunc(addons, func(a *addon.Addon) bool {
		near := value.Nearest(key, a.SettingNames())
		// A part of a setting's name, such as "image" for "image-size", is no slip.
		return near == key || near != "" && !strings.ContainsAny(key, ".[") && len(near)-len(key) < 2 && strings.ToLower(key) == key
	})
}

func (p *Plan) configureChart(name string, change ChartChange) error {
	a, err := p.manager.catalog.Get(name)
	if err != nil {
		return err
	}
	values := chart.Values{}
	if !change.Reset {
		if values, err = a.SavedChartValues(p.after); err != nil {
			return err
		}
	}
	entry := p.after.Addons[name]
	if entry.Values == nil {
		entry.Values = map[string]profile.Value{}
	}
	if values, err = change.Apply(values); err != nil {
		return err
	}
	if entry.Values[addon.ChartValuesKey] = (profile.Value{Text: string(values.JSON())}); len(values) == 0 {
		delete(entry.Values, addon.ChartValuesKey)
	}
	setEntry(p.after, name, entry)
	return nil
}
