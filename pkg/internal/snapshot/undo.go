package snapshot

import (
	"os"
	"slices"
	"time"
)

// These hold a transaction's snapshots for a while. No user can choose them, and List leaves them out.
const (
	// Incoming is what is being restored.
	Incoming = ".incoming"
	// Outgoing is an undo point that is not listed yet.
	Outgoing = ".outgoing"
)

// BeforeRestore names the state that the last restore replaced.
const BeforeRestore = "before-restore"

// BeforeUpgrade names the state that the last upgrade from a version of Kubernetes began with.
func BeforeUpgrade(version string) string { return "before-upgrade-from-" + version }

// UndoPointsKept is how many undo points of one name a profile keeps.
const UndoPointsKept = 10

// Drop removes Incoming or Outgoing, if it is there.
func (s *Store) Drop(owner, held string) error {
	if !s.Has(owner, held) {
		return nil
	}
	return s.Remove(owner, held)
}

// Rename gives a snapshot a name that is free.
func (s *Store) Rename(owner, from, to string) error {
	return writeError(os.Rename(s.path(owner, from), s.path(owner, to)), s.path(owner, to))
}

// SetAside renames a snapshot to base and the time at which it was saved, and returns that name.
func (s *Store) SetAside(owner, name, base string) (string, error) {
	saved := time.Now() // A damaged one is kept too.
	if snap, err := s.Get(owner, name); err == nil {
		saved = snap.Created
	}
	for ; ; saved = saved.Add(time.Second) {
		if dated := base + saved.Local().Format("-20060102-150405"); !s.Has(owner, dated) {
			return dated, s.Rename(owner, name, dated)
		}
	}
}

// Expire removes the oldest undo points that were set aside from a name, beyond UndoPointsKept, and returns
// their names. A snapshot that the user saved or imported stays, whatever it is called.
func (s *Store) Expire(owner, base string) (expired []string, err error) {
	refs, err := s.List(owner)
	var older []*Snapshot
	for _, ref := range refs {
		if snap, err := s.Get(owner, ref.Name); err == nil && snap.UndoPoint == base && ref.Name != base {
			snap.Name, older = ref.Name, append(older, snap)
		}
	}
	slices.SortFunc(older, func(a, b *Snapshot) int { return b.Created.Compare(a.Created) })
	for _, snap := range older[min(len(older), UndoPointsKept-1):] {
		if err := s.Remove(owner, snap.Name); err != nil {
			return expired, err
		}
		expired = append(expired, snap.Name)
	}
	return expired, err
}

// IsLastOfItsData reports whether Incoming or Outgoing is there, and no listed snapshot of its name has the same trees.
func (s *Store) IsLastOfItsData(owner, held string) bool {
	snap, err := s.Get(owner, held)
	if err != nil {
		return s.Has(owner, held)
	}
	refs, _ := s.List("") // Without them, the store is pruned for nothing.
	return !slices.ContainsFunc(refs, func(ref Ref) bool {
		if ref.Name != snap.Name {
			return false
		}
		other, err := s.Get(ref.Profile, ref.Name)
		return err == nil && slices.Equal(other.trees(), snap.trees())
	})
}
