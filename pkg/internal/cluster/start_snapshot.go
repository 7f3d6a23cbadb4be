package cluster

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// recordSnapshot is --from-snapshot.
func (s *start) recordSnapshot(context.Context) error {
	from := s.request.FromSnapshot
	switch {
	case from.Value == "":
		return nil
	case s.tx.Profile == nil:
		return s.readSnapshot()
	case from.Source != spec.FromFlag: // A variable stays set for the starts that follow.
		return nil
	case s.tx.Journal.Restore.Asked == from.Value && s.tx.Journal.UndoPoint == "": // The same command was cut short.
		return nil
	}
	return fault.Immutable.New("%s is for a new cluster, and %s exists", from.Label(), s.next.Name).
		Next("Name another profile with -p, or bring this one back with: dozekube snapshot restore NAME")
}

// original is a snapshot in the store, or in the file at path.
type original struct {
	*snapshot.Snapshot
	path string
	// profile is the copy's before the request's settings, and restore leads to it.
	profile *profile.Profile
	restore journal.Restore
}

func (s *start) readSnapshot() (err error) {
	from, o := s.request.FromSnapshot.Value, &original{}
	o.Snapshot, err = s.Snapshots().Find(s.next.Name, from)
	if _, noFile := os.Stat(from); noFile == nil && fault.Is(err, fault.NoSnapshot) {
		o.path = from
		o.Snapshot, err = snapshot.Describe(from)
	}
	if err != nil {
		return err
	}
	if v := s.request.KubernetesVersion; v.Source.Explicit() && !s.wish().Allows(o.Profile.KubernetesVersion) {
		return fault.BadValue.New("%s is %s, but the snapshot is of %s", v.Label(), v.Value, o.Profile.KubernetesVersion).Next("Leave the flag out.")
	}
	s.next.Nodes = s.next.Nodes[:1]
	if o.profile, o.restore, err = transaction.Plan(o.Snapshot, s.next, journal.Restore{Asked: from}); err != nil {
		return err
	}
	// The request applies to the snapshot's settings as it would to an existing cluster's.
	p := o.profile.Clone()
	if err := s.request.Update(p); err != nil {
		return fault.BadValue.Wrap(err, "snapshot %s", o.Name).Next("Leave the flag out.")
	}
	// Ports would clash with the original's, and a file must not choose which folders it is shown.
	if had := slices.Concat(o.Profile.Sharing().All()); len(had) > 0 && len(slices.Concat(p.Sharing().All())) == 0 {
		s.UI.Warn("a copy has only the --ports and --mount-string that it is given, and the original had %s", strings.Join(had, ", "))
	}
	s.original, s.next = o, p
	return nil
}

// takeInSnapshot makes sure that the store has the original's data until the copy is made.
func (s *start) takeInSnapshot(ctx context.Context) error {
	o := s.original
	if o == nil {
		return nil
	}
	return s.tx.BeginCopy(ctx, o.profile, o.Snapshot, o.restore, func() error {
		if o.path == "" {
			return nil
		}
		return s.UI.Step("Reading %s", o.path).End(s.Snapshots().Import(ctx, o.path, o.Snapshot))
	})
}
