package throwaway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// Run is the use of one cluster. End or Keep must follow. If the process dies first, that counts as End.
type Run struct {
	operation.Target
	// WasSpare says that the cluster was not made for this run.
	WasSpare bool

	request Request
	// id is zero if there are no spares, and none is asked for.
	id    runs.Identity
	store runs.Store
	use   *filelock.Lock
}

// Begin takes a spare, or else makes the cluster under the target's name. With an error, the run is not nil if anything was begun.
func Begin(ctx context.Context, t operation.Target, request Request) (*Run, error) {
	if err := request.checkSpares(t.Name); err != nil {
		return nil, err
	}
	store := runs.Open(t.Dirs)
	run := &Run{Target: t, request: request, store: store}
	if request.Spares.Value > 0 || slices.ContainsFunc(store.List(), func(r runs.Record) bool { return r.State == runs.Spare }) {
		if err := step.Run(ctx, t.UI, step.Look("identify the request", run.identify)); err != nil {
			return nil, err
		}
		if taken, err := run.takeSpare(ctx); taken != nil || err != nil {
			return taken, err
		}
	}
	err := store.Change(ctx, func(turn runs.Turn) error {
		return run.claim(ctx, turn, runs.Record{Name: t.Name, Created: time.Now()})
	})
	if err != nil {
		return nil, err
	}
	if err := request.StartKeeper(t.Name); err != nil {
		return run, err
	}
	return run, request.start(ctx, t)
}

func (r *Run) claim(ctx context.Context, turn runs.Turn, record runs.Record) (err error) {
	if r.use, err = turn.Assume(ctx, record.Name, runs.User); err != nil {
		return err
	}
	r.Name, record.State, record.Transient = record.Name, runs.InUse, r.request.Transient
	if err = turn.Put(record); err != nil {
		r.use.Release()
	}
	return err
}

func (r *Run) identify(ctx context.Context) (err error) {
	if r.id, err = r.request.identify(ctx, r.Target); err != nil {
		return err
	}
	if failure := r.store.TakeFailure(r.id); failure != "" {
		r.UI.Warn("a spare could not be made: %s", failure)
	}
	return nil
}

// takeSpare returns a run like r that has a spare, or nil if there is none that works.
func (r *Run) takeSpare(ctx context.Context) (*Run, error) {
	for {
		run := new(*r)
		run.WasSpare = true
		err := r.store.Change(ctx, func(turn runs.Turn) error {
			spares, err := current(turn, r.id)
			if err != nil || len(spares) == 0 {
				return err
			}
			// One that is still being made is sooner ready than a new one.
			return run.claim(ctx, turn, spares[max(0, slices.IndexFunc(spares, func(r runs.Record) bool { return r.Made }))])
		})
		if err != nil || run.use == nil {
			return nil, err
		}
		if err = run.handOver(ctx); err == nil {
			return run, nil
		}
		if endErr := run.End(ctx); endErr != nil || ctx.Err() != nil {
			return nil, errors.Join(err, endErr)
		}
		r.UI.Warn("spare %s does not work, and is discarded: %v", run.Name, err)
	}
}

// current returns the spares for a request, oldest first. It ends those that were made for it before something changed.
func current(turn runs.Turn, id runs.Identity) (spares []runs.Record, err error) {
	for _, r := range turn.List() {
		switch {
		case r.State != runs.Spare || r.Expired() || !turn.Has(r.Name, runs.Keeper):
		case r.Identity.Content == id.Content:
			spares = append(spares, r)
		case r.Identity.Request == id.Request:
			r.State = runs.Ended
			err = errors.Join(err, turn.Put(r))
		}
	}
	return spares, err
}

// handOver makes of a spare the cluster that was asked for.
func (r *Run) handOver(ctx context.Context) error {
	record, _ := r.store.Get(r.Name)
	if !record.Made {
		progress := r.UI.Step("Waiting for spare %s", r.Name)
		err := lookUntil(ctx, func() bool {
			kept := r.store.Has(r.Name, runs.Keeper)
			record, _ = r.store.Get(r.Name)
			return record.Made || record.State != runs.InUse || !kept
		})
		if err == nil && !record.Made {
			err = fault.NotRunning.New("it was not finished")
		}
		if err := progress.End(err); err != nil {
			return err
		}
	}
	if record.AutoPause == nil {
		return nil
	}
	return step.Run(ctx, r.UI, step.Do("wake the spare", func(ctx context.Context) error { return wake(ctx, r.Target, *record.AutoPause) }))
}

// LeaveSpares brings the number of spares to what the request says. It waits for none to be made.
func (r *Run) LeaveSpares(ctx context.Context) error {
	if r.request.Spares.Value == 0 && !r.request.Spares.Source.Explicit() {
		return nil
	}
	return r.store.Change(ctx, func(turn runs.Turn) error {
		spares, err := current(turn, r.id)
		for _, surplus := range spares[min(len(spares), r.request.Spares.Value):] {
			surplus.State = runs.Ended
			err = errors.Join(err, turn.Put(surplus))
		}
		for n := len(spares); n < r.request.Spares.Value && err == nil; n++ {
			now := time.Now()
			spare := runs.Record{Name: runs.NewName(), State: runs.Spare, Identity: r.id, Created: now, Expires: now.Add(r.request.Lifetime)}
			// The keeper comes first, so that no command sees the record without one.
			if err = r.request.StartKeeper(spare.Name); err == nil {
				err = turn.Put(spare)
			}
		}
		return err
	})
}

// End leaves the cluster to its keeper, who deletes it.
func (r *Run) End(ctx context.Context) error {
	defer r.use.Release()
	record, err := r.store.Update(context.WithoutCancel(ctx), r.Name, func(record *runs.Record) { record.State = runs.Ended })
	if err != nil || record.Name == "" || r.store.Has(r.Name, runs.Keeper) {
		return err
	}
	return r.request.StartKeeper(r.Name)
}

// Keep makes the cluster an ordinary one.
func (r *Run) Keep(ctx context.Context) error {
	defer r.use.Release()
	return r.store.Remove(context.WithoutCancel(ctx), r.Name)
}

// lookUntil looks at records until done holds. Watching their folder would take one of the inotify
// instances that nodes run short of, and no event tells that a process or a lifetime has ended.
func lookUntil(ctx context.Context, done func() bool) error {
	for ticks := time.Tick(200 * time.Millisecond); !done(); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
	return nil
}
