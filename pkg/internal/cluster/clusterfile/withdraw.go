package clusterfile

import (
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Withdraw takes back what the file listed last time. Its settings leave the profile, for the
// change to bring back those that are still listed, and an addon that is not among listed
// returns to its default. What the user chose by hand stays.
func Withdraw(catalog *addon.Catalog, p *profile.Profile, listed map[string]profile.ListedAddon, change *manager.Change, u *ui.UI) {
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(p.Listed.Addons)) {
		was := p.Listed.Addons[name]
		a, err := catalog.Get(name)
		if err != nil {
			a = &addon.Addon{Name: name} // An addon that is broken or gone can still be turned off.
		}
		unset(a, p, was)
		_, still := listed[name]
		switch {
		case still || slices.Contains(change.Enable, name) || slices.Contains(change.Disable, name):
		case was.Off && a.ComesWith(p) && !a.Enabled(p):
			change.Enable = append(change.Enable, name)
		case !was.Off && !a.ComesWith(p) && a.Enabled(p):
			dropped = append(dropped, name)
		}
	}
	// An addon that stays keeps its requirements, and they keep theirs.
	for kept := true; kept; {
		kept = false
		for _, a := range catalog.All() {
			stays := slices.Contains(change.Enable, a.Name) || a.Enabled(p) && !slices.Contains(dropped, a.Name) && !slices.Contains(change.Disable, a.Name)
			for _, required := range a.Requires {
				if i := slices.Index(dropped, required); stays && i >= 0 {
					u.Info("%s stays on, because %s requires it.", required, a.Name)
					dropped, kept = slices.Delete(dropped, i, i+1), true
				}
			}
		}
	}
	change.Disable = append(change.Disable, dropped...)
}

func unset(a *addon.Addon, p *profile.Profile, was profile.ListedAddon) {
	entry := p.Addons[a.Name]
	for name := range was.Settings {
		delete(entry.Values, name)
	}
	for _, key := range was.Images {
		delete(entry.Images, key)
	}
	saved, err := a.SavedChartValues(p)
	if err != nil || len(saved) == 0 || len(was.Values) == 0 {
		return
	}
	rest := chart.Values{}.With(slices.DeleteFunc(saved.Edits(), func(e chart.Edit) bool {
		_, listed := was.Values[e.Path.String()]
		return listed
	})...)
	if entry.Values[addon.ChartValuesKey] = (profile.Value{Text: string(rest.JSON())}); len(rest) == 0 {
		delete(entry.Values, addon.ChartValuesKey)
	}
}
