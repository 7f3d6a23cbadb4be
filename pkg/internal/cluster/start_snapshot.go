package cluster

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// recordSnapshot is --from-snapshot. It makes the new profile one whose restore is decided, for converge to carry out.
func (s *start) recordSnapshot(context.Context) error {
	from := s.request.FromSnapshot
	switch {
	case from.Value == "":
		return nil
	case s.isNew:
		return s.readSnapshot()
	case from.Source != spec.FromFlag: // A variable stays set for the starts that follow.
		return nil
	case s.Profile.Restoring != nil && s.Profile.Restoring.From == from.Value: // The same command was cut short.
		return nil
	}
	return fault.Immutable.New("%s is for a new cluster, and %s exists", from.Label(), s.Profile.Name).
		Next("Name another profile with -p, or bring this one back with: dozekube snapshot restore NAME")
}

// original is a snapshot in the store, or in the file at path.
type original struct {
	*snapshot.Snapshot
	path string
}

func (s *start) readSnapshot() (err error) {
	from, o := s.request.FromSnapshot.Value, &original{}
	o.Snapshot, err = s.target.snapshots().Find(s.Profile.Name, from)
	if _, noFile := os.Stat(from); noFile == nil && fault.Is(err, fault.NoSnapshot) {
		o.path = from
		o.Snapshot, err = snapshot.Describe(from)
	}
	if err != nil {
		return err
	}
	p, err := s.profileFrom(o.Snapshot)
	if err != nil {
		return err
	}
	// Ports would clash with the original's, and a file must not choose which folders it is shown.
	if had := slices.Concat(o.Profile.Ports, o.Profile.Mounts); len(had) > 0 && len(p.Ports)+len(p.Mounts) == 0 {
		s.UI.Warn("a copy has only the --ports and --mount-string that it is given, and the original had %s", strings.Join(had, ", "))
	}
	s.original, p.Restoring.From = o, from
	s.open(p, container.Options{})
	return nil
}

// takeInSnapshot makes sure that the store has the original's data until the copy is made.
func (s *start) takeInSnapshot(ctx context.Context) error {
	o, store := s.original, s.target.snapshots()
	if o == nil {
		return nil
	}
	return s.run(ctx, s.usingSnapshots(
		step{"read the file", func(ctx context.Context) error {
			if o.path == "" {
				return nil
			}
			return s.UI.Step("Reading %s", o.path).End(store.Import(ctx, o.path, o.Snapshot))
		}},
		step{"hold on to the snapshot", func(context.Context) error {
			store.EndRestore(s.Profile.Name)
			return store.Put(s.Profile.Name, snapshot.Incoming, o.Snapshot)
		}},
		// The containers publish these addons' ports from the start.
		step{"add the addons that the home lacks", func(ctx context.Context) error {
			maps.DeleteFunc(o.Addons, func(name string, _ addon.Files) bool { return s.catalog.Has(name) })
			return s.adoptAddons(ctx, o.Snapshot)
		}},
	))
}

// profileFrom applies the request to the snapshot's settings as it would to an existing cluster's.
func (s *start) profileFrom(snap *snapshot.Snapshot) (*profile.Profile, error) {
	if v := s.request.KubernetesVersion; v.Source.Explicit() && v.Value != snap.Profile.KubernetesVersion {
		return nil, fault.BadValue.New("%s is %s, but the snapshot is of %s", v.Label(), v.Value, snap.Profile.KubernetesVersion).Next("Leave the flag out.")
	}
	bare := s.Profile.Clone()
	bare.Nodes = bare.Nodes[:1]
	p, err := restoredProfile(snap, bare)
	if err != nil {
		return nil, err
	}
	if err := s.request.Update(p); err != nil {
		return nil, fault.BadValue.Wrap(err, "snapshot %s", snap.Name).Next("Leave the flag out.")
	}
	// Defaults for new clusters must not undo the snapshot's choices of addons.
	s.isNew = false
	return p, nil
}
