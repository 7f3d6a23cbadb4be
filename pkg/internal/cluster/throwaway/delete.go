package throwaway

import (
	"context"
	"errors"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/snapshots"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// Delete is cluster.Delete for any profile. Of a spare it also ends the keeper, who may still be making it.
func Delete(ctx context.Context, t operation.Target, force bool) (existed bool, err error) {
	store := runs.Open(t.Dirs)
	record, found := store.Get(t.Name)
	if found {
		if record, err = store.Update(ctx, t.Name, endIfSpare); err != nil {
			return true, err
		}
	}
	if record.State == runs.Ended {
		return true, finish(ctx, t, force)
	}
	return cluster.Delete(ctx, t, force)
}

func endIfSpare(r *runs.Record) {
	if r.State == runs.Spare {
		r.State = runs.Ended
	}
}

// EndSpares has the keepers of all spares delete them. It names those, and all other clusters that are being deleted.
func EndSpares(ctx context.Context, env operation.Env) (names []string, err error) {
	store := runs.Open(env.Dirs)
	for _, r := range store.List() {
		r, updateErr := store.Update(ctx, r.Name, endIfSpare)
		if err = errors.Join(err, updateErr); r.State == runs.Ended {
			names = append(names, r.Name)
		}
	}
	return names, err
}

// Tidy deletes the clusters that a killed run or keeper has left. One that resists is tried again by the next command.
func Tidy(ctx context.Context, env operation.Env) {
	store := runs.Open(env.Dirs)
	var deletions sync.WaitGroup
	for _, listed := range store.List() {
		record, abandoned := store.Abandoned(listed.Name)
		if !abandoned {
			continue
		}
		t := operation.Target{Env: env, Name: record.Name}
		t.UI = ui.Discard()
		deletions.Go(func() {
			var err error
			if record.State == runs.Spare { // No run takes one that has no keeper.
				_, err = store.Update(ctx, t.Name, endIfSpare)
			}
			if err = errors.Join(err, finish(ctx, t, false)); err != nil {
				env.UI.Trace(err.Error())
			}
		})
	}
	deletions.Wait()
}

// finish waits for the keeper of a cluster that nobody wants, and does what that has left undone.
func finish(ctx context.Context, t operation.Target, force bool) error {
	store := runs.Open(t.Dirs)
	role, err := store.Assume(ctx, t.Name, runs.Keeper)
	if err != nil {
		return err
	}
	defer role.Release()
	if record, found := store.Get(t.Name); found {
		return remove(ctx, t, record, force)
	}
	return nil
}

// remove is for the process that has the keeper's role. A snapshot that the user has saved outlives the cluster, as any does.
func remove(ctx context.Context, t operation.Target, record runs.Record, force bool) error {
	if _, err := cluster.Delete(ctx, t, force); err != nil {
		return err
	}
	saved, err := snapshots.List(t, false)
	for _, s := range saved {
		if s.UndoPoint || record.Transient {
			err = errors.Join(err, snapshots.Delete(ctx, t, s.Name))
		}
	}
	if err != nil {
		return err
	}
	return runs.Open(t.Dirs).Remove(ctx, t.Name)
}
