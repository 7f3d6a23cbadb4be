package operation

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Env is what a command knows about the user's machine.
type Env = session.Env

// Target is the profile that an operation works on, which need not exist yet.
type Target struct {
	Env
	Name string
}

// Lock waits until no other command changes the profile.
func (t Target) Lock(ctx context.Context) (*profile.Lock, error) {
	return profile.Acquire(ctx, t.Dirs, t.Name, t.UI)
}

// Load reads the profile and its journal. lock is nil for a caller that saves neither.
func (t Target) Load(lock *profile.Lock) (p *profile.Profile, j journal.Journal, err error) {
	if p, err = profile.Load(t.Dirs, t.Name); err == nil && lock != nil {
		if err = journal.Migrate(t.Dirs, lock, p); err == nil {
			err = t.addons(p, lock).PinVersions()
		}
	}
	if err == nil {
		j, err = journal.Load(t.Dirs, p)
	}
	return p, j, err
}

// Snapshots is the store of the target's home.
func (t Target) Snapshots() *snapshot.Store {
	return snapshot.Open(bundle.Options{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline})
}

// PruneSnapshots is for an operation whose own job does not depend on it.
func (t Target) PruneSnapshots(ctx context.Context) {
	if err := t.Snapshots().Prune(ctx, false); err != nil && ctx.Err() == nil {
		t.UI.Warn("the space of old snapshots was not freed: %v", err)
	}
}

// Read is an operation that leaves the profile as it is, and so waits for nobody.
func (t Target) Read(do func(*Operation) error) error {
	p, err := profile.Load(t.Dirs, t.Name)
	if err != nil {
		return err
	}
	o := Open(t.Env, p, nil)
	defer o.Close()
	return do(o)
}

// ReadInTurn is Read while no other command changes the profile.
func (t Target) ReadInTurn(ctx context.Context, do func(*Operation) error) error {
	lock, err := t.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	return t.Read(do)
}

// Change is an operation that may save the profile. It leaves the journal as it is, so it cannot run in the middle of a restore.
func (t Target) Change(ctx context.Context, do func(*Operation) error) error {
	lock, err := t.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer t.TidyAddons()
	p, j, err := t.Load(lock)
	if err == nil {
		err = j.RefuseIfHalted(t.Name)
	}
	if err != nil {
		return err
	}
	o := Open(t.Env, p, lock.Save)
	defer o.Close()
	return do(o)
}

// OnNode is Read on one node, which must be running. No name means the first.
func (t Target) OnNode(ctx context.Context, name string, do func(*session.Node, driver.Conn) error) error {
	return t.Read(func(o *Operation) error {
		n, err := o.Node(name)
		if err != nil {
			return err
		}
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		return do(n, conn)
	})
}

// RefuseIfPaused fails if the profile does not exist, or its cluster is paused by hand.
func (t Target) RefuseIfPaused(ctx context.Context) error {
	return t.Read(func(o *Operation) error { return o.RefuseIfPaused(ctx) })
}
