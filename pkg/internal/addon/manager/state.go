package manager

import (
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// State is an addon's status in `addons list`.
type State string

// The states.
const (
	Enabled  State = "enabled"
	Disabled State = "disabled"
	// Failed is an addon that did not come up, did not go, or is wanted but cannot be read.
	Failed State = "failed"
)

// StateOf reads only local files. reason is set for an addon that failed or is broken.
func StateOf(cat *addon.Catalog, p *profile.Profile, name string) (state State, reason string) {
	entry := p.Addons[name]
	a, err := cat.Get(name)
	switch {
	case err != nil && entry.Enabled != nil && *entry.Enabled:
		return Failed, err.Error()
	case entry.Failure != "":
		return Failed, entry.Failure
	case entry.Unfinished:
		return Failed, i18n.T("its last change was cut short, or is still under way")
	case err != nil:
		return Disabled, err.Error()
	case a.Enabled(p):
		return Enabled, ""
	}
	return Disabled, ""
}

// Names lists the catalog's addons, and those that the profile still wants though their folders are gone.
func Names(cat *addon.Catalog, p *profile.Profile) []string {
	var orphans []string
	for name := range p.Addons {
		if state, _ := StateOf(cat, p, name); state == Failed {
			orphans = append(orphans, name)
		}
	}
	return sortedSet(cat.Names(), orphans)
}
