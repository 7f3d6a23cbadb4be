// Package snapshots holds the operations on a profile's snapshots.
package snapshots

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/machines"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
)

// Info is one snapshot in `snapshot list -o json`. Fields are only ever added.
type Info struct {
	Name, Profile     string
	Created           time.Time
	KubernetesVersion string
	Nodes             int
	// StoredBytes is what the store holds for it and for no older snapshot. Only ListWithSizes knows it.
	StoredBytes int64
	// SizeBytes counts the snapshot's files as they are on the nodes.
	SizeBytes int64
	// UndoPoint says that dozekube saved it before a restore or an upgrade.
	UndoPoint bool `json:",omitempty"`
	// Error is why a snapshot cannot be read.
	Error string `json:",omitempty"`
}

// List lists the profile's snapshots, or those of all profiles, oldest first. It asks no node.
func List(t operation.Target, all bool) ([]Info, error) {
	store, owner := t.Snapshots(), t.Name
	if all {
		owner = ""
	}
	refs, err := store.List(owner)
	infos := []Info{}
	for _, ref := range refs {
		info := Info{Name: ref.Name, Profile: ref.Profile}
		if snap, err := store.Get(ref.Profile, ref.Name); err != nil {
			info.Error = err.Error()
		} else {
			info.Created, info.KubernetesVersion, info.Nodes, info.SizeBytes = snap.Created, snap.Profile.KubernetesVersion, len(snap.Nodes), snap.Bytes()
			info.UndoPoint = snap.UndoPoint != ""
		}
		infos = append(infos, info)
	}
	slices.SortStableFunc(infos, func(a, b Info) int { return a.Created.Compare(b.Created) })
	return infos, err
}

// ListWithSizes lists a damaged store too, without them.
func ListWithSizes(ctx context.Context, t operation.Target, all bool) ([]Info, error) {
	infos, err := List(t, all)
	if err != nil || len(infos) == 0 {
		return infos, err
	}
	sizes, err := t.Snapshots().Sizes(ctx)
	if err != nil && ctx.Err() == nil {
		t.UI.Warn("not all of %s could be measured: %s", t.Dirs.Snapshots(), err)
	}
	for i, info := range infos {
		infos[i].StoredBytes = sizes[snapshot.Ref{Profile: info.Profile, Name: info.Name}]
	}
	return infos, ctx.Err()
}

// Save stores the cluster's state, and leaves it as it was: awake, asleep, paused or stopped.
func Save(ctx context.Context, t operation.Target, name string, replace bool) error {
	return machines.Transact(ctx, t, func(tx *transaction.Transaction) error {
		if err := checkNew(t, name, replace); err != nil {
			return err
		}
		return tx.Save(ctx, name)
	})
}

// Restore brings the cluster back to a snapshot, NAME or NAME@PROFILE, and leaves it running.
// With keepImages, the images that the nodes have now stay under their names.
func Restore(ctx context.Context, t operation.Target, name string, keepImages bool) error {
	ref, err := snapshot.ParseRef(t.Name, name)
	if err != nil {
		return err
	}
	err = machines.Transact(ctx, t, func(tx *transaction.Transaction) error { return tx.Restore(ctx, ref, keepImages) })
	switch {
	case fault.Is(err, fault.NoProfile) && t.Snapshots().Has(ref.Profile, ref.Name):
		return fault.From(err).Next("Make a cluster from the snapshot with: dozekube start --from-snapshot %s", name)
	case fault.Is(err, fault.NoSnapshot):
		// Unlike a new cluster, this one has data to lose, so it never gets another profile's snapshot unasked.
		refs, _ := t.Snapshots().List("")
		if i := slices.IndexFunc(refs, func(other snapshot.Ref) bool { return other.Name == ref.Name }); i >= 0 {
			return fault.From(err).Next("Profile %s has one of that name. Restore it with: dozekube snapshot restore %s", refs[i].Profile, refs[i].String())
		}
	case err == nil && keepImages:
		return t.Read(func(o *operation.Operation) error {
			return o.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
				if err := snapshot.CheckKeptImages(ctx, conn); err != nil {
					return fault.SnapshotFailed.Wrap(err, "snapshot %s is restored, but the images to keep were not imported", name).
						Next("Correct the cause, and import them with: dozekube start")
				}
				return nil
			})
		})
	}
	return err
}

// Delete also frees the space that only this snapshot needed. The profile need not exist.
func Delete(ctx context.Context, t operation.Target, name string) error {
	if err := snapshot.ValidateName(name); err != nil {
		return err
	}
	lock, err := t.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := t.Snapshots().Remove(t.Name, name); err != nil {
		return err
	}
	if err := t.Snapshots().Prune(ctx, true); err != nil {
		return fault.SnapshotFailed.Wrap(err, "snapshot %s is deleted, but its space was not freed", name)
	}
	return nil
}

// Export writes a snapshot to a file. The profile need not exist.
func Export(ctx context.Context, t operation.Target, name, path string, replace bool) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fault.BadValue.New("%s is not a plain file", path).Next("Name a file in a folder that you can write to.")
	} else if err == nil && !replace {
		return fault.BadValue.New("%s exists already", path).Next("Choose another name, or replace it with --force.")
	}
	if err := snapshot.ValidateName(name); err != nil {
		return err
	}
	store := t.Snapshots()
	release, err := store.Use(ctx)
	if err != nil {
		return err
	}
	defer release()
	snap, err := store.Get(t.Name, name)
	if err != nil {
		return err
	}
	snap.Name = name
	return t.UI.Step("Writing %s", path).End(store.Export(ctx, snap, path))
}

// Import adds a file's snapshot to those of the profile, which need not
// exist, and returns its name. With no name given, that is the one in the file.
func Import(ctx context.Context, t operation.Target, path, name string, replace bool) (string, error) {
	snap, err := snapshot.Describe(path)
	if err != nil {
		return "", err
	}
	name = cmp.Or(name, snap.Name)
	lock, err := t.Lock(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Release()
	if err := checkNew(t, name, replace); err != nil {
		return "", err
	}
	store := t.Snapshots()
	defer t.PruneSnapshots(ctx) // The store may have had some of the data already.
	release, err := store.Use(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	if err := t.UI.Step("Reading %s", path).End(store.Import(ctx, path, snap)); err != nil {
		return "", err
	}
	snap.Name, snap.UndoPoint = name, "" // The user has asked for this one, so it never expires.
	return name, store.Put(t.Name, name, snap)
}

func checkNew(t operation.Target, name string, replace bool) error {
	if err := snapshot.ValidateName(name); err != nil || !t.Snapshots().Has(t.Name, name) {
		return err
	}
	if !replace {
		return fault.BadValue.New("profile %s has a snapshot %s already", t.Name, name).Next("Choose another name, or replace it with --force.")
	}
	_, j, _ := t.Load(nil) // Without a profile, nothing is open.
	return j.RefuseToReplace(name)
}
