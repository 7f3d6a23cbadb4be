package manager

import (
	"cmp"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// withVersion completes the record of an addon that has just been applied.
func (r record) withVersion(a *addon.Addon) record {
	if version, _ := a.Version(); a.BuiltIn { // It has been rendered, so it can be read.
		r.BuiltIn = version
	} else {
		r.Version = version
	}
	return r
}

// lastVersion returns the version of an addon that last worked, and the digest under which the profile has it.
// That is a itself unless the profile has moved on from a version that it still has.
func (m *Manager) lastVersion(a *addon.Addon, last *record, entry profile.Addon) (*addon.Addon, string) {
	if last != nil && last.Version != "" && entry.Digest != "" && last.Version != entry.Digest {
		if earlier, err := m.catalog.Earlier(a.Name, last.Version); err == nil {
			return earlier, last.Version
		}
	}
	return a, entry.Digest
}

// StoreVersions gives the profile its copies of the addons that the plan turns on. It comes before Record.
func (p *Plan) StoreVersions() error { return p.manager.catalog.Store(p.after) }

// Unpinned names the added addons that the cluster has, or has asked for, without
// a record of their version. Releases up to commit 3b77749 kept none.
func (m *Manager) Unpinned() []string {
	p := m.cluster.Profile
	return slices.DeleteFunc(m.catalog.Added(), func(name string) bool {
		if p.Addons[name].Digest != "" || p.Addons[name].Enabled == nil && m.recall(name) == nil {
			return true
		}
		a, err := m.catalog.Get(name)
		if err != nil || !a.Enabled(p) {
			return true
		}
		_, err = a.Version()
		return err != nil
	})
}

// PinVersions gives the profile the home's version of each addon that Unpinned names.
func (m *Manager) PinVersions() error {
	p, names := m.cluster.Profile, m.Unpinned()
	if len(names) == 0 {
		return nil
	}
	m.catalog.Pin(p, names...)
	for _, name := range names {
		entry := p.Addons[name]
		entry.Kept = p.Listed.Addons[name].Sourced
		p.SetAddon(name, entry)
		if last := m.recall(name); last != nil {
			last.Version = cmp.Or(last.Version, entry.Digest)
			if err := m.remember(name, *last); err != nil {
				return err
			}
		}
	}
	if err := m.catalog.Store(p); err != nil {
		return err
	}
	return m.save()
}

// DropUnusedVersions removes the profile's copies of addons, apart from those that it wants and those that last worked.
func (m *Manager) DropUnusedVersions() error {
	used := map[string][]string{}
	for name, entry := range m.cluster.Profile.Addons {
		if entry.Digest == "" {
			continue
		}
		used[name] = []string{entry.Digest}
		if last := m.recall(name); last != nil {
			used[name] = append(used[name], last.Version)
		}
	}
	return m.catalog.DropCopies(used)
}

// Move is an addon that a start would bring to another version.
type Move struct {
	Name string
	// From is empty if it is not known.
	From, To string
}

// Moves lists the addons that are on, and whose version is not the one that was last applied.
// A built-in addon moves with dozekube itself.
func (m *Manager) Moves() (moves []Move) {
	for _, a := range m.catalog.All() {
		last := m.recall(a.Name)
		if last == nil || !a.Enabled(m.cluster.Profile) || !a.BuiltIn && last.Version == "" {
			continue
		}
		from := cmp.Or(last.Version, last.BuiltIn)
		if to, err := a.Version(); err == nil && to != from {
			moves = append(moves, Move{a.Name, addon.Origin{Digest: from}.String(), addon.Origin{Digest: to}.String()})
		}
	}
	return moves
}
