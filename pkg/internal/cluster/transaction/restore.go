package transaction

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Restore brings back a snapshot, with its version, tuning, addons and nodes, and leaves the cluster running.
// The snapshot may be another profile's. With keepImages, the nodes' present images stay under their names.
func (t *Transaction) Restore(ctx context.Context, ref snapshot.Ref, keepImages bool) error {
	if t.Profile == nil {
		return t.noProfile
	}
	name := ref.Name
	if ref.Profile != t.Name {
		name = ref.String()
	}
	snap, again, err := t.choose(ref, name)
	if err != nil {
		return err
	}
	// Nothing has run since a swap began, so to finish it is to do that restore again.
	finishes := again && t.Journal.Phase == journal.Swapping && t.Journal.Restore.KeepImages == keepImages
	if err = t.tidy(ctx); err == nil && t.Journal.Phase == journal.Swapping {
		err = t.swap(ctx)
	}
	if err == nil && !finishes {
		err = t.replace(ctx, snap, journal.Restore{Asked: name, Again: again, KeepImages: keepImages})
	}
	if err != nil {
		return err
	}
	var pruning sync.WaitGroup
	if t.Untidy && t.Prune != nil {
		t.Untidy = false
		pruning.Go(t.Prune)
	}
	defer pruning.Wait()
	if _, err := t.converge(ctx, converge.Routine, converge.Options{}); ctx.Err() != nil {
		t.UI.Warn("snapshot %s is restored, and the former state is in snapshot %s. Finish starting the cluster with: dozekube start", name, snapshot.BeforeRestore)
		return err
	} else if err != nil {
		return fault.Node.Wrap(err, "snapshot %s is restored, and the former state is in snapshot %s, but the start failed", name, snapshot.BeforeRestore)
	}
	return nil
}

// choose finds the snapshot that a name stands for, and reports whether its restore was cut short before.
// The undo point's name then means what it meant that time.
func (t *Transaction) choose(ref snapshot.Ref, name string) (snap *snapshot.Snapshot, again bool, err error) {
	snap, err = t.store.Get(ref.Profile, ref.Name)
	if t.Journal.Restore.Asked != name {
		return snap, false, err
	}
	held, notHeld := t.store.Get(t.Name, snapshot.Incoming)
	if notHeld == nil && (err != nil || name == t.Journal.UndoPoint || snap.Created.Equal(held.Created)) {
		return held, true, nil
	}
	return snap, false, err
}

// Plan is the profile that a cluster has once it holds a snapshot, and the restore that leads there.
func Plan(snap *snapshot.Snapshot, have *profile.Profile, r journal.Restore) (*profile.Profile, journal.Restore, error) {
	p, surplus := snap.Over(have)
	r.ID, r.Foreign, r.Added, r.Surplus = rand.Text(), snap.Profile.ID != p.ID, journal.Lacking(have, p.Nodes), surplus
	if !p.Driver.Can().OwnMachines && len(r.Added)+len(r.Surplus) > 0 {
		return nil, r, fault.BadValue.New("the nodes of snapshot %s are not those of cluster %s, and SSH hosts cannot be made or removed for it", snap.Name, p.Name).
			Next("Make them alike with dozekube node add or dozekube node delete. The snapshot has %d.", len(p.Nodes))
	}
	if have.Nodes[0].IP == "" { // Its machines are yet to be made.
		return p, r, nil
	}
	network, next := p.Network(), i18n.M("Make a new cluster from it with: dozekube start -p NAME --from-snapshot %s", r.Asked)
	if had := have.Network(); !slices.Equal(network.Families(), had.Families()) {
		return nil, r, fault.BadValue.New("snapshot %s has the Service range %s, and the nodes of cluster %s are for the families of %s", snap.Name, network.ServiceCIDR, p.Name, had.ServiceCIDR).Next("%s", next)
	}
	for _, subnet := range p.Subnets().All() {
		if at := slices.IndexFunc(network.Inside(), subnet.Overlaps); at >= 0 {
			return nil, r, fault.BadValue.New("snapshot %s has the range %s, which overlaps the nodes' network %s", snap.Name, network.Inside()[at], subnet).Next("%s", next)
		}
	}
	return p, r, nil
}

// replace puts a snapshot's files in use, or leaves the cluster with its own.
func (t *Transaction) replace(ctx context.Context, snap *snapshot.Snapshot, r journal.Restore) error {
	if _, _, err := Plan(snap, t.Profile, r); err != nil {
		return err
	}
	var booted []string
	var restored *profile.Profile
	former, wasSettled := t.Profile, t.Journal.Phase == journal.Closed
	err := t.withStore(ctx, func() error {
		return step.Run(ctx, t.UI,
			step.Do("boot the nodes that are stopped", func(ctx context.Context) (err error) {
				booted, err = t.machines.Boot(ctx, t.Profile)
				return err
			}),
			step.Do("open the journal", func(context.Context) (err error) {
				// The profile may have new addresses since the boot.
				if restored, r, err = Plan(snap, t.Profile, r); err != nil {
					return err
				}
				return t.beginRestore(snap, r)
			}),
			step.Do("stage the snapshot", func(ctx context.Context) error { return t.machines.Stage(ctx, restored, snap, r) }),
			step.Do("halt the cluster and save the undo point", func(ctx context.Context) error {
				return t.capture(ctx, snapshot.BeforeRestore, snapshot.Outgoing, t.halt)
			}),
			step.Do("stage what has changed meanwhile", func(ctx context.Context) error { return t.machines.TopUp(ctx, restored, r) }),
			step.Do("save the profile", func(context.Context) error { return t.SaveProfile(restored) }),
			step.Do("decide the restore", func(context.Context) error {
				return t.enter(journal.Journal{Phase: journal.Swapping, UndoPoint: snapshot.BeforeRestore, Restore: r})
			}),
		)
	})
	if err != nil {
		t.Untidy = true
		return t.leaveAsItWas(ctx, fault.SnapshotFailed.Wrap(err, "snapshot %s was not restored, and the cluster is unchanged", r.Asked), booted)
	}
	t.Profile = restored
	if err := t.swap(ctx); err != nil {
		return err
	}
	if wasSettled && !r.Foreign && startsAlike(former, restored) {
		t.machines.Resume(ctx, restored)
	}
	return nil
}

// startsAlike reports whether nodes that are set up for one profile can start Kubernetes for another.
// Flags may name files among the data, which only converging brings back.
func startsAlike(a, b *profile.Profile) bool {
	return a.KubernetesVersion == b.KubernetesVersion && a.Tuning.Equal(b.Tuning) && len(a.Tuning.ExtraConfig) == 0 &&
		a.OwnCNI == b.OwnCNI && a.Network() == b.Network() &&
		slices.EqualFunc(a.Nodes, b.Nodes, func(a, b profile.Node) bool { return a.Name == b.Name })
}

func (t *Transaction) beginRestore(snap *snapshot.Snapshot, r journal.Restore) error {
	next := journal.Journal{Phase: journal.Staging, Restore: r}
	if earlier := t.Journal; earlier.Phase != journal.Closed {
		if !r.Again {
			earlier.Restore.Asked = "" // Its snapshot is held no longer.
		}
		next.Earlier = &earlier
	}
	if err := t.store.Drop(t.Name, snapshot.Outgoing); err != nil {
		return err
	}
	if err := t.enter(next); err != nil {
		return err
	}
	return t.store.Put(t.Name, snapshot.Incoming, snap)
}

func (t *Transaction) halt(ctx context.Context) error {
	j := t.Journal
	j.Phase = journal.Halting
	if err := t.enter(j); err != nil {
		return err
	}
	return step.Run(ctx, t.UI, step.Do("halt the cluster", func(ctx context.Context) error { return t.machines.Halt(ctx, t.Profile) }))
}

// leaveAsItWas gives up a restore that has failed, and lets the nodes run that did before.
func (t *Transaction) leaveAsItWas(ctx context.Context, cause error, booted []string) error {
	phase := t.Journal.Phase
	restart := phase == journal.Halting && !slices.Contains(booted, t.Profile.Nodes[0].Name)
	if restart && ctx.Err() != nil {
		t.UI.Warn("nothing was replaced, but the cluster is halted. Run the command again, or bring the cluster back with: dozekube start")
		return cause
	}
	if restart && t.Prune != nil {
		t.Prune() // Half an undo point may have filled the disk.
	}
	var err error
	if phase == journal.Staging || phase == journal.Halting {
		if err = t.giveUp(); err == nil {
			err = t.tidy(context.WithoutCancel(ctx))
		}
	}
	if err == nil && restart {
		_, err = t.converge(ctx, converge.Routine, converge.Options{StayDown: booted})
	}
	return errors.Join(cause, err, t.stop(ctx, booted))
}

// giveUp goes back, in memory, to the profile and the journal from before a restore that is not decided.
func (t *Transaction) giveUp() error {
	j := t.Journal
	if j.Phase == journal.Halting && t.store.Has(t.Name, snapshot.Outgoing) { // The restored profile may have been saved.
		former, err := t.store.Get(t.Name, snapshot.Outgoing)
		if err != nil {
			return err
		}
		t.Profile.Nodes = append(t.Profile.Nodes, journal.Lacking(t.Profile, j.Restore.Surplus)...)
		t.Profile, _ = former.Over(t.Profile)
	}
	if t.Journal, t.unwanted = (journal.Journal{}), &j.Restore; j.Earlier != nil {
		t.Journal = *j.Earlier
	}
	return nil
}

// tidy stores what giveUp has decided, and clears away what that restore has left.
func (t *Transaction) tidy(ctx context.Context) error {
	if t.unwanted == nil {
		return nil
	}
	t.machines.Discard(ctx, t.Profile, *t.unwanted)
	// The profile goes first: the stored journal is the way back to it.
	if err := t.lock.Save(t.Profile); err != nil {
		return err
	}
	if err := t.enter(t.Journal); err != nil {
		return err
	}
	t.unwanted = nil
	return t.release()
}

// release drops the snapshots that the journal no longer needs.
func (t *Transaction) release() error {
	t.Untidy = t.Untidy || t.store.IsLastOfItsData(t.Name, snapshot.Incoming) || t.store.Has(t.Name, snapshot.Outgoing)
	err := t.store.Drop(t.Name, snapshot.Outgoing)
	if t.Journal.Restore.Asked == "" {
		err = errors.Join(err, t.store.Drop(t.Name, snapshot.Incoming))
	}
	return err
}

// swap takes a decided restore up to the start of Kubernetes.
func (t *Transaction) swap(ctx context.Context) error {
	j := t.Journal
	err := t.withStore(ctx, func() error {
		return step.Run(ctx, t.UI,
			step.Do("list the undo point", func(context.Context) error { return t.listUndoPoint(snapshot.BeforeRestore, !j.Restore.Again) }),
			step.Do("swap the files", func(ctx context.Context) error {
				snap, err := t.store.Get(t.Name, snapshot.Incoming)
				if err != nil {
					return err
				}
				return t.machines.Swap(ctx, t.Profile, snap, j.Restore)
			}),
			step.Do("note the swap", func(context.Context) error {
				j.Phase, j.Restore.Added, j.Restore.Surplus = journal.Starting, nil, nil
				return t.enter(j)
			}),
		)
	})
	if err != nil {
		return fault.SnapshotFailed.Wrap(err, "a restore of cluster %s is not finished", t.Name).Next("Correct the cause, and finish it with: dozekube start")
	}
	return nil
}

// BeginCopy makes a new cluster one whose restore is decided, for Apply to carry out. p and r come
// from Plan. load puts the snapshot's data in the store, if that lacks it.
func (t *Transaction) BeginCopy(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore, load func() error) error {
	t.Profile, t.Journal, t.Untidy = p, journal.Journal{Phase: journal.Swapping, Restore: r}, true
	return t.withStore(ctx, func() error {
		if err := errors.Join(t.store.Drop(t.Name, snapshot.Outgoing), load()); err != nil {
			return err
		}
		return t.store.Put(t.Name, snapshot.Incoming, snap)
	})
}
