package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/state/runs"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// awaitEndedRuns lets the clusters that are being deleted in the background give up a port or a host that this one needs.
func (s *start) awaitEndedRuns(ctx context.Context) error {
	if s.next.Driver.Can().OwnMachines && len(spec.FixedPorts(s.next)) == 0 {
		return nil
	}
	store := runs.Open(s.Dirs)
	for _, r := range store.List() {
		if r.State != runs.Ended || r.Name == s.Name {
			continue
		}
		role, err := store.Assume(ctx, r.Name, runs.Keeper)
		if err != nil {
			return err
		}
		role.Release()
	}
	return nil
}
