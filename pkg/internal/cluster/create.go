package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Create is Start for a cluster that must be new. It deletes one that fails, unless that is to be kept.
func Create(ctx context.Context, t operation.Target, request spec.Start, keep bool) error {
	s := &start{Target: t, request: request, mustBeNew: true}
	err := s.run(ctx)
	if err != nil && s.next != nil && !keep {
		if err := deleteOwn(context.WithoutCancel(ctx), t, s.next.ID); err != nil {
			t.UI.Warn("something may be left of %s: %v", t.Name, err)
		}
	}
	return err
}

// deleteOwn spares a namesake that another command has made meanwhile.
func deleteOwn(ctx context.Context, t operation.Target, id string) error {
	lock, err := t.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	if p, _ := lock.Load(); p == nil || p.ID != id {
		return nil
	}
	_, err = deleteLocked(ctx, t, lock, false)
	return err
}
