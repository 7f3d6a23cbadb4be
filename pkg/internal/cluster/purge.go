package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/layerstore"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/config"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// Purge removes what dozekube has written in a home that has no profile left, and then
// the folder if that is all. DOZEKUBE_HOME may name a folder that holds other things too.
func Purge(ctx context.Context, env operation.Env) error {
	dirs := env.Dirs
	for _, purge := range []func() error{
		func() error { return snapshot.Open(bundle.Options{Dirs: dirs}).Purge(ctx) },
		func() error { return addon.Open(dirs).Purge(ctx) },
		func() error { return imagecache.Purge(dirs) },
		runs.Open(dirs).Purge,
		func() error { return home.Sweep(dirs.Layers(), layerstore.FilePattern) },
		func() error { return profile.Purge(dirs) },
		func() error { return config.Purge(dirs) },
	} {
		if err := purge(); err != nil {
			return err
		}
	}
	return home.Sweep(dirs.Home)
}

// Tidy removes what a killed command has left in the home. Every command begins with it.
func Tidy(ctx context.Context, env operation.Env) {
	snapshot.Open(bundle.Options{Dirs: env.Dirs, UI: env.UI}).Tidy(ctx)
}
