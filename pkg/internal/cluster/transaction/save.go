package transaction

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Save stores the cluster as a snapshot, in place of any of that name, and leaves the cluster as it was.
func (t *Transaction) Save(ctx context.Context, name string) error {
	if err := t.Settle(ctx); err != nil {
		return err
	}
	replaces := t.store.Has(t.Name, name)
	err := t.withStore(ctx, func() error {
		booted, err := t.machines.Boot(ctx, t.Profile)
		if err == nil {
			err = t.capture(ctx, name, name, nil)
		}
		return errors.Join(err, t.stop(ctx, booted))
	})
	t.Untidy = t.Untidy || replaces || err != nil
	return err
}

// withStore keeps the store from being pruned meanwhile.
func (t *Transaction) withStore(ctx context.Context, do func() error) error {
	release, err := t.store.Use(ctx)
	if err != nil {
		return err
	}
	defer release()
	return do()
}

// capture makes a snapshot of a name, and stores it as slot. One that is stored as Outgoing is an undo point.
func (t *Transaction) capture(ctx context.Context, name, slot string, halt func(context.Context) error) error {
	j := t.Journal
	if j.Earlier != nil {
		j = *j.Earlier
	}
	progress := t.UI.Step("Saving snapshot %s", name)
	snap, err := t.machines.Capture(ctx, t.Profile, halt)
	if err == nil {
		if snap.Name = name; slot == snapshot.Outgoing {
			snap.UndoPoint = name
		}
		snap.Profile.Tuning = proven(j, snap.Profile.Tuning)
		err = t.store.Put(t.Name, slot, snap)
	}
	if err != nil {
		err = fault.SnapshotFailed.Wrap(err, "cannot save snapshot %s", name)
	}
	return progress.End(err)
}

// proven is a tuning without what is still on trial, since a snapshot must start.
func proven(j journal.Journal, now profile.Tuning) profile.Tuning {
	switch {
	case j.Fallback != nil:
		return keepEncryption(*j.Fallback, now)
	case j.Phase != journal.Upgrading:
		return now
	}
	// A flag that an upgrade drops may be one that the new version refuses.
	kept := func(before, now []string) []string {
		return slices.DeleteFunc(slices.Clone(before), func(flag string) bool { return !slices.Contains(now, flag) })
	}
	t := j.Upgrade.Before
	t.ExtraConfig, t.FeatureGates = kept(t.ExtraConfig, now.ExtraConfig), kept(t.FeatureGates, now.FeatureGates)
	return keepEncryption(t, now)
}

// listUndoPoint gives Outgoing, if it is there, a name. Whichever of it and its namesake is not to have that name is set aside.
func (t *Transaction) listUndoPoint(name string, takesName bool) error {
	if !t.store.Has(t.Name, snapshot.Outgoing) {
		return nil
	}
	if t.store.Has(t.Name, name) && !takesName {
		dated, err := t.store.SetAside(t.Name, snapshot.Outgoing, name)
		if err != nil {
			return err
		}
		t.UI.Info("Snapshot %s stays as the first try saved it. The state since then is in snapshot %s.", name, dated)
	} else {
		if t.store.Has(t.Name, name) {
			dated, err := t.store.SetAside(t.Name, name, name)
			if err != nil {
				return err
			}
			t.UI.Info("The earlier snapshot %s is now called %s.", name, dated)
		}
		if err := t.store.Rename(t.Name, snapshot.Outgoing, name); err != nil {
			return err
		}
	}
	expired, err := t.store.Expire(t.Name, name)
	if len(expired) > 0 {
		t.Untidy = true
		t.UI.Info("The last %d undo points are kept, so this one was deleted: %s", snapshot.UndoPointsKept, strings.Join(expired, ", "))
	}
	return err
}
