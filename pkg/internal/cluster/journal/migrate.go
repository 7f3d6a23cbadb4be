package journal

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Migrate moves the unfinished work that commit 3b77749 noted in a profile to the journal.
// It comes before any save of the profile, which would leave that out.
func Migrate(dirs home.Dirs, lock *profile.Lock, p *profile.Profile) error {
	j := fromProfile(dirs, p)
	if j.Phase == Closed {
		return nil
	}
	if err := j.Save(dirs, p.Name); err != nil {
		return err
	}
	return lock.Save(p)
}

func fromProfile(dirs home.Dirs, p *profile.Profile) (j Journal) {
	var noted struct {
		Fallback  *profile.Tuning
		Upgrade   *struct{ To, Snapshot string }
		Restoring *struct {
			ID, From        string
			Foreign, Placed bool
			Surplus         []profile.Node
		}
	}
	if data, err := textfile.Read(profile.Path(dirs, p.Name)); err != nil || json.Unmarshal(data, &noted) != nil {
		return j
	}
	if u := noted.Upgrade; u != nil {
		j = Journal{Phase: Upgrading, UndoPoint: u.Snapshot, Upgrade: Upgrade{To: u.To, Tuning: p.Tuning, Before: *cmp.Or(noted.Fallback, &p.Tuning)}}
	} else if noted.Fallback != nil {
		j = Journal{Phase: Trying, Fallback: noted.Fallback}
	}
	r := noted.Restoring
	if r == nil {
		return j
	}
	j = Journal{Phase: Swapping, Fallback: noted.Fallback, Restore: Restore{ID: r.ID, Asked: r.From, Foreign: r.Foreign, Surplus: r.Surplus}}
	if r.Placed {
		j.Phase = Starting
	} else if former, err := snapshot.Open(bundle.Options{Dirs: dirs}).Get(p.Name, snapshot.Outgoing); err == nil {
		// No file was swapped, and the cluster has run on since its undo point was saved. So the restore is given up.
		j.Phase, j.Restore.Added = Halting, Lacking(former.Profile, p.Nodes)
	}
	return j
}

// Lacking returns those of the nodes that a profile does not have.
func Lacking(p *profile.Profile, nodes []profile.Node) []profile.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n profile.Node) bool {
		return slices.ContainsFunc(p.Nodes, func(had profile.Node) bool { return had.Index == n.Index })
	})
}
