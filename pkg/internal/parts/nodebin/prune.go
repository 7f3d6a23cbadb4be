package nodebin

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func cacheDir(dirs home.Dirs) string { return filepath.Join(dirs.Cache, "node-programs") }

// Prune removes all programs but this CLI's own for the architectures, and returns their size. Another CLI makes its own again.
func Prune(ctx context.Context, dirs home.Dirs, u *ui.UI, arches []string) (freed int64, err error) {
	var own []string
	for _, arch := range arches {
		// One that cannot be had is not in the cache.
		if part, err := Part(ctx, dirs, u, arch, true); err == nil {
			own = append(own, filepath.Base(filepath.Dir(part.Source)))
		}
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return cache.Prune(cacheDir(dirs), func(name string) bool { return slices.Contains(own, path.Dir(name)) })
}
