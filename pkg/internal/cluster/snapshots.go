package cluster

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
)

func (t Target) snapshots() *snapshot.Store {
	return snapshot.Open(bundle.Options{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline})
}

// usingSnapshots makes one step of those during which the store may not be pruned.
func (o *operation) usingSnapshots(steps ...step) step {
	return step{"the steps above, with the snapshots' store", func(ctx context.Context) error {
		release, err := o.target.snapshots().Use(ctx)
		if err != nil {
			return err
		}
		defer release()
		return o.run(ctx, steps...)
	}}
}

// pruneSnapshots is for an operation whose own job does not depend on it.
func (o *operation) pruneSnapshots(ctx context.Context) error {
	if err := o.target.snapshots().Prune(ctx, false); err != nil && ctx.Err() == nil {
		o.target.UI.Warn("the space of old snapshots was not freed: %v", err)
	}
	return nil
}

// SnapshotInfo is one snapshot in `snapshot list -o json`. Fields are only ever added.
type SnapshotInfo struct {
	Name, Profile     string
	Created           time.Time
	KubernetesVersion string
	Nodes             int
	// SizeBytes counts the snapshot's files, those that it shares with others too.
	SizeBytes int64
	// Error is why a snapshot cannot be read.
	Error string `json:",omitempty"`
}

// Snapshots lists the profile's snapshots, or those of all profiles, oldest first. It asks no node.
func (t Target) Snapshots(all bool) ([]SnapshotInfo, error) {
	store, owner := t.snapshots(), t.Name
	if all {
		owner = ""
	}
	refs, err := store.List(owner)
	infos := []SnapshotInfo{}
	for _, ref := range refs {
		info := SnapshotInfo{Name: ref.Name, Profile: ref.Profile}
		if snap, err := store.Get(ref.Profile, ref.Name); err != nil {
			info.Error = err.Error()
		} else {
			info.Created, info.KubernetesVersion, info.Nodes, info.SizeBytes = snap.Created, snap.Profile.KubernetesVersion, len(snap.Nodes), snap.Bytes()
		}
		infos = append(infos, info)
	}
	slices.SortStableFunc(infos, func(a, b SnapshotInfo) int { return a.Created.Compare(b.Created) })
	return infos, err
}

// DeleteSnapshot also frees the space that only this snapshot needed. The profile need not exist.
func (t Target) DeleteSnapshot(ctx context.Context, name string) error {
	o := t.operation()
	defer o.close()
	return o.run(ctx,
		step{"check the name", func(context.Context) error { return snapshot.ValidateName(name) }},
		step{"lock the profile", o.acquire},
		step{"remove the snapshot", func(context.Context) error { return t.snapshots().Remove(t.Name, name) }},
		step{"free its space", func(ctx context.Context) error {
			if err := t.snapshots().Prune(ctx, true); err != nil {
				return fault.SnapshotFailed.Wrap(err, "snapshot %s is deleted, but its space was not freed", name)
			}
			return nil
		}},
	)
}

// ExportSnapshot writes a snapshot to a file. The profile need not exist.
func (t Target) ExportSnapshot(ctx context.Context, name, path string, replace bool) error {
	o, store := t.operation(), t.snapshots()
	return o.run(ctx,
		step{"check the names", func(context.Context) error {
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
				return fault.BadValue.New("%s is not a plain file", path).Next("Name a file in a folder that you can write to.")
			} else if err == nil && !replace {
				return fault.BadValue.New("%s exists already", path).Next("Choose another name, or replace it with --force.")
			}
			return snapshot.ValidateName(name)
		}},
		o.usingSnapshots(step{"write the file", func(ctx context.Context) error {
			snap, err := store.Get(t.Name, name)
			if err != nil {
				return err
			}
			snap.Name = name
			return t.UI.Step("Writing %s", path).End(store.Export(ctx, snap, path))
		}}),
	)
}

// ImportSnapshot adds a file's snapshot to those of the profile, which need not
// exist, and returns its name. With no name given, that is the one in the file.
func (t Target) ImportSnapshot(ctx context.Context, path, name string, replace bool) (string, error) {
	o, store := t.operation(), t.snapshots()
	defer o.close()
	var snap *snapshot.Snapshot
	err := o.run(ctx,
		step{"read the file's description", func(context.Context) (err error) {
			if snap, err = snapshot.Describe(path); err == nil && name == "" {
				name = snap.Name
			}
			return err
		}},
		step{"lock the profile", o.acquire},
		step{"check the name", func(context.Context) error { return t.checkNewSnapshot(name, replace) }},
		o.usingSnapshots(
			step{"read the file", func(ctx context.Context) error {
				return t.UI.Step("Reading %s", path).End(store.Import(ctx, path, snap))
			}},
			step{"record the snapshot", func(context.Context) error {
				snap.Name = name
				return store.Put(t.Name, name, snap)
			}},
		),
		step{"drop what the store had already", o.pruneSnapshots},
	)
	return name, err
}

func (t Target) checkNewSnapshot(name string, replace bool) error {
	if err := snapshot.ValidateName(name); err != nil {
		return err
	}
	if !replace && t.snapshots().Has(t.Name, name) {
		return fault.BadValue.New("profile %s has a snapshot %s already", t.Name, name).Next("Choose another name, or replace it with --force.")
	}
	return nil
}
