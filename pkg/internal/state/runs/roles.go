package runs

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
)

// Role is what a process is to a cluster.
type Role string

// The roles.
const (
	User   Role = "user"
	Keeper Role = "keeper"
)

// Assume gives this process a role until it releases the lock, or ends.
func (s Store) Assume(ctx context.Context, name string, role Role) (*filelock.Lock, error) {
	return s.acquire(ctx, s.path(name, string(role)))
}

// Has reports whether a process has the role. When that cannot be told, one has.
func (s Store) Has(name string, role Role) bool {
	probe := flock.New(s.path(name, string(role)), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// Abandoned returns the record of a cluster that nobody is left to use, or as a spare to keep.
// It looks at the record last, since a user who keeps a cluster removes that first.
func (s Store) Abandoned(name string) (r Record, abandoned bool) {
	before, _ := s.Get(name)
	role := Keeper
	if before.State == InUse {
		role = User
	}
	if s.Has(name, role) {
		return before, false
	}
	r, found := s.Get(name)
	return r, found && r.State == before.State
}

func (s Store) acquire(ctx context.Context, path string) (lock *filelock.Lock, err error) {
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		lock, err = filelock.Acquire(ctx, path, nil)
	}
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot lock %s", path)
	}
	return lock, nil
}
