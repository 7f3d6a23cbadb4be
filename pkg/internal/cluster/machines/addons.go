package machines

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// carryAddons gives a snapshot the files of each added addon that its profile has.
func carryAddons(catalog *addon.Catalog, snap *snapshot.Snapshot) (err error) {
	catalog.Pin(snap.Profile, catalog.Added()...)
	snap.Addons = map[string]addon.Files{}
	for _, a := range catalog.All() {
		if snap.Profile.Addons[a.Name].Digest != "" {
			if snap.Addons[a.Name], err = a.Files(); err != nil {
				return err
			}
		}
	}
	return nil
}

// stageAddons gives a profile copies of the snapshot's addons, beside those that it uses.
func (m *machines) stageAddons(p *profile.Profile, snap *snapshot.Snapshot) error {
	catalog := addon.Open(m.Dirs).For(p)
	for _, a := range snap.OpenAddons() {
		if err := catalog.StoreCopy(a, snap.Profile.Addons[a.Name].Digest); err != nil {
			return err
		}
	}
	return nil
}

// adoptAddons makes the snapshot's addons the profile's, which keeps those that the home has in another
// version. The home gets those that it lacks.
func (m *machines) adoptAddons(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot) error {
	if err := m.stageAddons(p, snap); err != nil {
		return err
	}
	home := addon.Open(m.Dirs)
	for _, a := range snap.OpenAddons() {
		added, err := home.Offer(ctx, a)
		if err != nil {
			return err
		} else if added {
			m.UI.Info("Added addon %s from the snapshot.", a.Name)
		}
		if entry := p.Addons[a.Name]; !entry.Kept { // A copy's cluster file may have brought its own.
			listed, _ := home.Get(a.Name)
			entry.Digest, entry.Kept = snap.Profile.Addons[a.Name].Digest, !added && !addon.SameVersion(a, listed)
			p.SetAddon(a.Name, entry)
		}
	}
	return nil
}
