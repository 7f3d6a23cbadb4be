package cli

import (
	"al.essio.dev/pkg/shellescape"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// tellOfOtherVersions names the addons that the home has in another version than the profile, and the way to it.
func (a *app) tellOfOtherVersions(cat *addon.Catalog, p *profile.Profile, names ...string) {
	for _, name := range names {
		if p.Addons[name].Digest == "" {
			continue
		}
		other := cat.Other(name)
		if other == nil {
			continue
		}
		own, _ := cat.Get(name) // Other has loaded it.
		if p.Addons[name].Kept {
			a.ui.Info("This cluster keeps version %s of %s, and the home has %s. To take that one, first run: dozekube addons add %s",
				own.ShowVersion(), name, other.ShowVersion(), shellescape.Quote(other.Dir))
		} else {
			a.ui.Info("This cluster has version %s of %s, and the home has %s. Take that one with: dozekube addons enable %[2]s",
				own.ShowVersion(), name, other.ShowVersion())
		}
	}
}

// addonFolder is the home's folder of an addon if that holds the same version, since it is the one that may be edited.
func addonFolder(cat *addon.Catalog, shown *addon.Addon) string {
	if listed, _ := cat.Home().Get(shown.Name); addon.SameVersion(shown, listed) {
		return listed.Dir
	}
	return shown.Dir
}
