package throwaway

import (
	"context"
	"errors"
	"os"
	"runtime/debug"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// Keeper is the process in the background that makes a spare, and deletes any cluster of a run once nobody wants it.
type Keeper struct {
	operation.Target
	// Began is called when the process has its role.
	Began func()
	// Request is called only for a spare that is still to be made.
	Request func() (Request, error)
	// Describe words an error without its secrets.
	Describe func(error) string
}

// errChanged ends a spare that would not be what its record says.
var errChanged = errors.New("something that the request refers to has changed")

// Keep returns when the cluster is deleted, or has become an ordinary one.
// If ctx ends, as at a logout, a spare is deleted and a cluster in use is left to its user.
func (k Keeper) Keep(ctx context.Context) error {
	store := runs.Open(k.Dirs)
	role, err := store.Assume(ctx, k.Name, runs.Keeper)
	if err != nil {
		return err
	}
	defer role.Release()
	k.Began()
	// Whoever has started this process holds the records until it has written this one.
	if err := store.Change(ctx, func(runs.Turn) error { return nil }); err != nil {
		return err
	}
	record, _ := store.Get(k.Name)

	wanted, unwanted := context.WithCancel(ctx)
	defer unwanted()
	go func() {
		defer unwanted()
		_ = lookUntil(wanted, func() bool { return !isWanted(wanted, store, k.Name) })
	}()
	var failure error
	if record.Identity != (runs.Identity{}) && !record.Made && record.State != runs.Ended {
		failure = k.makeSpare(wanted, store, record)
		if failure != nil && wanted.Err() == nil && !errors.Is(failure, errChanged) {
			store.NoteFailure(record.Identity, k.Describe(failure))
		}
	}
	_ = os.Chdir(string(os.PathSeparator)) // The user's folder was needed only for the request's paths.
	if failure == nil {
		debug.FreeOSMemory()
		<-wanted.Done()
	}

	ctx = context.WithoutCancel(ctx)
	record, err = store.Update(ctx, k.Name, func(r *runs.Record) {
		if r.State == runs.Spare || failure != nil && store.Has(k.Name, runs.User) {
			r.State = runs.Ended
		}
	})
	if _, noProfile := profile.Load(k.Dirs, k.Name); record.Name == "" && fault.Is(noProfile, fault.NoProfile) {
		return container.RemoveOrphans(ctx, k.Dirs, k.Name) // The home has been removed, as a temporary one is.
	}
	if _, abandoned := store.Abandoned(k.Name); err != nil || record.State != runs.Ended && !abandoned {
		return err
	}
	return remove(ctx, k.Target, record, false)
}

// isWanted also ends a spare whose time is up.
func isWanted(ctx context.Context, store runs.Store, name string) bool {
	record, abandoned := store.Abandoned(name)
	if record.Expired() {
		record, _ = store.Update(ctx, name, func(r *runs.Record) {
			if r.Expired() {
				r.State = runs.Ended
			}
		})
	}
	return !abandoned && (record.State == runs.Spare || record.State == runs.InUse)
}

func (k Keeper) makeSpare(ctx context.Context, store runs.Store, record runs.Record) error {
	isTaken := func() bool { return !store.IsSpare(k.Name) }
	// A spare for which a run waits goes ahead of the others.
	queued, goAhead := context.WithCancel(ctx)
	defer goAhead()
	go func() {
		defer goAhead()
		_ = lookUntil(queued, isTaken)
	}()
	if turn, err := store.TurnToMake(queued); err == nil {
		defer turn.Release()
	}
	if goAhead(); ctx.Err() != nil {
		return ctx.Err()
	}

	request, err := k.Request()
	if err != nil {
		return err
	}
	unchanged := func(context.Context) error {
		id, err := request.identify(ctx, k.Target)
		if err == nil && id != record.Identity {
			return errChanged
		}
		return err
	}
	return step.Run(ctx, k.UI,
		step.Look("compare the request", unchanged),
		step.Do("start the cluster", func(ctx context.Context) error { return request.start(ctx, k.Target) }),
		step.Look("compare the request again", unchanged),
		step.Do("put it to sleep", func(ctx context.Context) (err error) {
			if !isTaken() {
				record.AutoPause, err = putToSleep(ctx, k.Target, request.Lifetime)
			}
			return err
		}),
		step.Do("offer it", func(ctx context.Context) error {
			_, err := store.Update(ctx, k.Name, func(r *runs.Record) { r.Made, r.AutoPause = true, record.AutoPause })
			return err
		}),
	)
}
