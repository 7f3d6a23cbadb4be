package manager

import (
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Change is what a command asks for. Its maps are keyed by addon.
type Change struct {
	Enable, Disable []string
	Values          map[string]map[string]profile.Value
	// Images overrides images by their key. An empty reference restores the addon's own.
	Images map[string]map[string]string
	Charts map[string]ChartChange
	// Reset drops the user's edits to the addons in Enable.
	Reset bool
	// TakeOver names one of them that is to adopt the user's Helm release of its name.
	TakeOver string
}

// Plan is a Change that has passed every check that needs no cluster.
type Plan struct {
	manager       *Manager
	before, after *profile.Profile
	// enable are the addons to turn on, with their requirements. up adds the
	// running addons that are reconfigured.
	enable, up, down []string
	// pulledIn are the requirements that were off, each with the addon that needs it.
	pulledIn [][2]string
	dormant  string
	// withCharts are left for CheckCharts.
	withCharts []*rendering
	// changing are the renderings of up.
	changing []*rendering
	takeOver string
}

// Plan checks a change: its names and values, requirements and conflicts, and
// that everything renders. It touches neither the profile nor the cluster.
func (m *Manager) Plan(change Change) (*Plan, error) {
	p := &Plan{manager: m, takeOver: change.TakeOver, before: m.cluster.Profile.Clone(), after: m.cluster.Profile.Clone()}
	configured := sortedSet(slices.Collect(maps.Keys(change.Values)), slices.Collect(maps.Keys(change.Images)), slices.Collect(maps.Keys(change.Charts)))
	for _, name := range configured {
		if err := p.configure(name, change.Values[name], change.Images[name]); err != nil {
			return nil, err
		}
	}
	for name, values := range change.Charts {
		if err := p.configureChart(name, values); err != nil {
			return nil, err
		}
	}
	for _, name := range sortedSet(change.Enable) {
		if err := p.turnOn(name, change.Enable); err != nil {
			return nil, err
		}
		if entry := p.after.Addons[name]; change.Reset {
			entry.Reset = true
			p.after.SetAddon(name, entry)
		}
	}
	for _, name := range sortedSet(change.Disable) {
		// An addon that is broken, or whose folder has gone, can still be turned off.
		if _, known := p.after.Addons[name]; !known && !m.catalog.Has(name) {
			_, err := m.catalog.Get(name)
			return nil, err
		}
		p.choose(name, false)
		p.down = append(p.down, name)
	}
	if err := p.checkRelations(); err != nil {
		return nil, err
	}
	m.catalog.Pin(p.after, slices.Concat(p.enable, p.down)...)
	for _, name := range sortedSet(p.enable, configured) {
		a, err := m.catalog.Get(name)
		if err != nil {
			return nil, err
		}
		if a.Enabled(p.after) {
			p.up = append(p.up, name)
		} else if p.dormant = name; len(a.Missing(p.after)) > 0 {
			continue // The settings of an addon that is off may be filled in one at a time.
		}
		r, err := m.render(a, p.after)
		if err != nil {
			return nil, err
		}
		if a.Enabled(p.after) {
			p.changing = append(p.changing, r)
		}
		if r.release != nil {
			p.withCharts = append(p.withCharts, r)
		}
	}
	if err := p.checkClaims(p.changing); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) configure(name string, values map[string]profile.Value, images map[string]string) error {
	a, err := p.manager.catalog.Get(name)
	if err != nil {
		return err
	}
	entry := p.after.Addons[name]
	for _, key := range slices.Sorted(maps.Keys(values)) {
		setting, err := a.Setting(key)
		if err != nil {
			return err
		}
		if entry.Values == nil {
			entry.Values = map[string]profile.Value{}
		}
		if entry.Values[key], err = setting.Check(values[key]); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(images)) {
		ref := images[key]
		if _, known := a.Images[key]; known && ref == "" {
			delete(entry.Images, key)
			continue
		}
		if err := a.CheckImage(key, ref); err != nil {
			return err
		}
		if entry.Images == nil {
			entry.Images = map[string]string{}
		}
		entry.Images[key] = ref
	}
	setEntry(p.after, name, entry)
	return nil
}

func (p *Plan) choose(name string, on bool) {
	entry := p.after.Addons[name]
	entry.Enabled = &on
	setEntry(p.after, name, entry)
}

func (p *Plan) turnOn(name string, asked []string) error {
	return p.manager.walk(name, nil, func(a *addon.Addon, neededBy string) {
		working := a.Enabled(p.before) && p.before.Addons[a.Name].Failure == "" && !p.before.Addons[a.Name].Unfinished
		if slices.Contains(p.enable, a.Name) || (working && !slices.Contains(asked, a.Name)) {
			return
		}
		if !a.Enabled(p.before) && !slices.Contains(asked, a.Name) {
			p.pulledIn = append(p.pulledIn, [2]string{a.Name, neededBy})
		}
		p.choose(a.Name, true)
		p.enable = append(p.enable, a.Name)
	})
}

// walk visits all that an addon requires, and then the addon. path holds the addons that led to it.
func (m *Manager) walk(name string, path []string, visit func(a *addon.Addon, neededBy string)) error {
	return (&walker{catalog: m.catalog, visit: visit, seen: map[string]bool{}}).walk(name, path)
}

type walker struct {
	catalog *addon.Catalog
	visit   func(a *addon.Addon, neededBy string)
	seen    map[string]bool
}

func (w *walker) walk(name string, path []string) error {
	if i := slices.Index(path, name); i >= 0 {
		return fault.AddonConflict.New("these addons require each other: %s", strings.Join(append(path[i:], name), " -> ")).
			Next("Remove one of the requirements from its addon.yaml.")
	}
	if w.seen[name] {
		return nil
	}
	w.seen[name] = true
	neededBy := ""
	if len(path) > 0 {
		neededBy = path[len(path)-1]
	}
	a, err := w.catalog.Get(name)
	if err != nil && neededBy != "" {
		return fault.BrokenAddon.Wrap(err, "%s requires %s", neededBy, name)
	} else if err != nil {
		return err
	}
	for _, required := range a.Requires {
		if err := w.walk(required, append(slices.Clip(path), name)); err != nil {
			return err
		}
	}
	w.visit(a, neededBy)
	return nil
}

// checkRelations looks only at pairs that the change touches, so that old trouble does not block it.
func (p *Plan) checkRelations() error {
	if len(p.enable)+len(p.down) == 0 {
		return nil
	}
	m := p.manager
	for _, a := range m.catalog.All() {
		if !a.Enabled(p.after) {
			continue
		}
		for _, required := range a.Requires {
			if slices.Contains(p.down, required) {
				return fault.AddonConflict.New("%s requires %s", a.Name, required).
					Next("Turn off both with: dozekube addons disable %s %s", a.Name, required)
			}
		}
		for _, other := range a.Conflicts {
			if !m.wanted(p.after, other, false) {
				continue
			}
			newcomer, rival := a.Name, other
			if !slices.Contains(p.enable, newcomer) {
				newcomer, rival = rival, newcomer
			}
			switch {
			case slices.Contains(p.enable, rival):
				return fault.AddonConflict.New("%s conflicts with %s", newcomer, rival)
			case slices.Contains(p.enable, newcomer):
				return fault.AddonConflict.New("%s conflicts with %s", newcomer, rival).Next("First run: dozekube addons disable %s", rival)
			}
		}
	}
	return nil
}

// Record writes the plan into the profile in memory, and announces the requirements that it turns on.
// If it is about to be applied, its addons count as unfinished until Converge has
// settled them. If not, their earlier failures say nothing about the new choice.
func (p *Plan) Record(applying bool) {
	c := p.manager.cluster
	for _, pair := range p.pulledIn {
		c.UI.Info("Enabling %s first, because %s requires it.", pair[0], pair[1])
	}
	c.Profile.Addons = p.after.Clone().Addons
	for _, name := range slices.Concat(p.up, p.down) {
		entry := c.Profile.Addons[name]
		if entry.Unfinished = applying; !applying {
			entry.Failure = ""
		}
		setEntry(c.Profile, name, entry)
	}
}

// TouchesCluster reports whether the plan changes more than the settings of an addon that is off.
func (p *Plan) TouchesCluster() bool { return len(p.up)+len(p.down) > 0 }

// Dormant names an addon whose settings the plan changes while it stays off, if there is one.
func (p *Plan) Dormant() string { return p.dormant }
