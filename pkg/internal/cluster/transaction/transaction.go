// Package transaction makes the changes to a cluster that need a way back: a trial of settings, an upgrade
// and a restore. They share one journal, and may be cut short at any point. Two rules keep the data:
//
//   - No file is replaced until everything that could write has ended, and an undo point holds what it wrote.
//   - A command that finds the journal open goes on or gives up. It never takes the cluster back to an earlier time.
package transaction

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Machines is all that a transaction does to the nodes of a profile. Each method may be run again after it was cut short.
type Machines interface {
	// Converge saves the profile, unless it leaves the nodes untouched.
	Converge(ctx context.Context, p *profile.Profile, occasion converge.Occasion, options converge.Options) (converge.Progress, error)
	// Boot starts the machines that are stopped, without Kubernetes, and names their nodes even if it fails.
	Boot(ctx context.Context, p *profile.Profile) (booted []string, err error)
	// Stop stops the machines of some nodes.
	Stop(ctx context.Context, p *profile.Profile, nodes []string) error
	// Halt ends all that the nodes run. Nothing starts again, even at a boot, until Converge.
	Halt(ctx context.Context, p *profile.Profile) error
	// Capture stores the files of one instant. It freezes the nodes for that, or calls halt if that is not nil.
	Capture(ctx context.Context, p *profile.Profile, halt func(context.Context) error) (*snapshot.Snapshot, error)
	// Stage puts those of a snapshot's files that differ beside the ones in use, on new machines where need be. It does not save the profile.
	Stage(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) error
	// TopUp comes after Halt. It stages what has changed since Stage, and the images that the restore keeps.
	TopUp(ctx context.Context, p *profile.Profile, r journal.Restore) error
	// Discard takes back what it can of Stage. The rest only takes up room.
	Discard(ctx context.Context, p *profile.Profile, r journal.Restore)
	// Swap saves the profile, stages what the nodes lack, puts it in use and deletes the surplus nodes.
	Swap(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) error
	// Resume lets halted nodes begin to start Kubernetes as they are set up. It only saves Converge time.
	Resume(ctx context.Context, p *profile.Profile)
	// HoldsEncrypted reports whether etcd has an object that the API server has encrypted.
	HoldsEncrypted(ctx context.Context, p *profile.Profile) (bool, error)
}

// Transaction is one command's turn at a profile and its journal.
type Transaction struct {
	operation.Target
	// Profile is nil while there is none.
	Profile *profile.Profile
	Journal journal.Journal

	lock     *profile.Lock
	store    *snapshot.Store
	machines Machines
	// noProfile is why Profile is nil.
	noProfile error
	// unwanted is a restore that was given up, until the nodes and the stored journal are rid of it.
	unwanted *journal.Restore
	// Untidy says that the store may hold data that no snapshot needs.
	Untidy bool
	// Prune, if it is set, frees that data. A restore calls it while Kubernetes starts.
	Prune func()
}

// Open changes nothing. lock is nil for a dry run, which may only call the methods that say so.
func Open(t operation.Target, lock *profile.Lock, machines func(operation.Save) Machines) (tx *Transaction, err error) {
	tx = &Transaction{Target: t, lock: lock, store: t.Snapshots()}
	tx.machines = machines(tx.SaveProfile)
	if tx.Profile, tx.Journal, err = t.Load(lock); fault.Is(err, fault.NoProfile) {
		tx.noProfile = err
		return tx, nil
	}
	if err == nil && (tx.Journal.Phase == journal.Staging || tx.Journal.Phase == journal.Halting) {
		err = tx.giveUp()
	}
	return tx, err
}

// SaveProfile stores the journal first, so that no profile is saved without its way back.
func (t *Transaction) SaveProfile(p *profile.Profile) error {
	if err := t.Journal.Save(t.Dirs, t.Name); err != nil {
		return err
	}
	return t.lock.Save(p)
}

// enter stores a journal.
func (t *Transaction) enter(j journal.Journal) error {
	err := j.Save(t.Dirs, t.Name)
	if err == nil {
		t.Journal = j
	}
	return err
}

// Settle is for a change that needs a cluster which exists and is whole.
func (t *Transaction) Settle(ctx context.Context) error {
	if t.Profile == nil {
		return t.noProfile
	}
	if err := t.Journal.RefuseIfHalted(t.Name); err != nil {
		return err
	}
	return t.tidy(ctx)
}
