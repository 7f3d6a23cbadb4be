package profile

import (
	"io/fs"
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// AnyLocked reports whether a command is changing a profile of the home, or making one.
func AnyLocked(dirs home.Dirs) bool {
	locks, _ := fs.Glob(os.DirFS(dirs.Profile("")), ".*.lock")
	return slices.ContainsFunc(locks, func(name string) bool {
		probe := flock.New(dirs.Profile(name), flock.SetFlag(os.O_RDONLY))
		defer probe.Close()
		free, err := probe.TryRLock()
		return !free && err == nil
	})
}
