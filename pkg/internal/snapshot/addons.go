package snapshot

import (
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
)

// OpenAddons returns the added addons that the snapshot's profile has, in order of name.
func (s *Snapshot) OpenAddons() (addons []*addon.Addon) {
	for _, name := range slices.Sorted(maps.Keys(s.Addons)) {
		if a, err := s.Addons[name].Open(name); err == nil && s.Profile.Addons[name].Digest != "" {
			addons = append(addons, a)
		}
	}
	return addons
}

// pinAddons records the versions that commit 3b77749 carried in a snapshot, and left out of its profile.
func (s *Snapshot) pinAddons() {
	for name, files := range s.Addons {
		entry := s.Profile.Addons[name]
		if entry.Digest != "" {
			continue
		}
		a, err := files.Open(name)
		if err == nil {
			entry.Digest, err = a.Version()
		}
		if err != nil {
			// That release left out links, and then the home's version is all there is.
			continue
		}
		entry.Kept = s.Profile.Listed.Addons[name].Sourced
		s.Profile.SetAddon(name, entry)
	}
}
