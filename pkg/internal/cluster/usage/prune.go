package usage

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layerstore"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/runs"
)

// Prune frees what can be fetched or built again, and that no profile or snapshot
// needs in order to start offline. It returns what it has freed, also when it fails.
func Prune(ctx context.Context, env operation.Env) ([]Cache, error) {
	layers, err := layerstore.At(env.Dirs.Layers()).Clear()
	freed := []Cache{{Layers, layers}}
	if err != nil {
		return freed, fault.LocalFile.Wrap(err, "cannot remove %s", env.Dirs.Layers())
	}
	var needs []need
	for _, dirs := range env.Dirs.SharingCache() {
		if profile.AnyLocked(dirs) {
			env.UI.Warn("the downloads and node images stay, since a command is changing a cluster in %s", dirs.Home)
			return freed, nil
		}
		more, err := needsOf(ctx, dirs)
		if err != nil {
			env.UI.Warn("the downloads and node images stay, since it is not known which are needed: %v", err)
			return freed, nil
		}
		needs = append(needs, more...)
	}
	downloads, err := pruneDownloads(ctx, env, needs)
	if freed = append(freed, Cache{Downloads, downloads}); err != nil {
		return freed, err
	}
	images, err := pruneNodeImages(ctx, needs)
	return append(freed, Cache{NodeImages, images}), err
}

// need is the parts of a cluster's nodes of one architecture, as a start asks for them.
type need struct {
	bundle.Options
	// addonImages are those of all its addons.
	addonImages []string
}

// needsOf covers a home's profiles, where their upgrades lead, and its snapshots.
func needsOf(ctx context.Context, dirs home.Dirs) (needs []need, err error) {
	add := func(p *profile.Profile, version string, parts profile.Parts) {
		catalog := addon.Open(dirs).For(p)
		for _, n := range p.Nodes {
			needs = append(needs, need{bundle.Options{
				Dirs: dirs, UI: ui.New(io.Discard, io.Discard), Offline: true, Arch: n.Arch,
				KubernetesVersion: version, Parts: parts, Images: catalog.EnabledImages(nil),
			}, catalog.EnabledImages(p)})
		}
	}
	names, err := profile.List(dirs)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		p, err := profile.Load(dirs, name)
		if err != nil {
			return nil, err
		}
		j, err := journal.Load(dirs, p)
		if err != nil {
			return nil, err
		}
		add(p, p.KubernetesVersion, p.Parts)
		for open := &j; open != nil; open = open.Earlier {
			// A start finishes the upgrade with these, if it has no network.
			ahead, err := bundle.Resolve(ctx, bundle.Options{Dirs: dirs, Offline: true}, bundle.UpgradePath(p.KubernetesVersion, bundle.Wish(open.Upgrade.To))...)
			if err != nil {
				return nil, err
			}
			for _, version := range ahead {
				add(p, version, bundle.UpgradedParts(p.Parts))
			}
		}
	}
	saved, err := snapshot.Open(bundle.Options{Dirs: dirs}).Profiles()
	for _, p := range saved {
		add(p, p.KubernetesVersion, p.Parts)
	}
	return needs, err
}

func pruneDownloads(ctx context.Context, env operation.Env, needs []need) (int64, error) {
	var clusters []bundle.Options
	var arches []string
	for _, n := range needs {
		n.Images = slices.Concat(n.Images, n.addonImages)
		if clusters = append(clusters, n.Options); n.Arch != "" && !slices.Contains(arches, n.Arch) {
			arches = append(arches, n.Arch)
		}
	}
	parts, partsErr := bundle.Prune(env.Dirs, clusters)
	programs, programsErr := nodebin.Prune(ctx, env.Dirs, env.UI, arches)
	// Addons' manifests are small, and any cluster may need any of them.
	manifests, err := cache.Prune(filepath.Join(env.Dirs.Cache, "manifests"), func(string) bool { return len(needs) > 0 })
	// A test that has a cluster goes on calling the dozekube that was built for it.
	hasRuns := len(runs.Open(env.Dirs).List()) > 0
	built, builtErr := cache.Prune(env.Dirs.Programs(), func(string) bool { return hasRuns })
	return parts + programs + manifests + built, errors.Join(partsErr, programsErr, err, builtErr)
}

// pruneNodeImages keeps what a new container would be made from.
func pruneNodeImages(ctx context.Context, needs []need) (freed int64, err error) {
	var needed []container.Content
	for _, n := range needs {
		// Without its parts, a cluster cannot start offline anyway.
		if b, err := bundle.Ensure(ctx, n.Options); err == nil {
			base, _ := bundle.CachedBase(n.Dirs, n.Arch, b.StandIn)
			needed = append(needed, container.Content{Bundle: b, Base: base})
		}
	}
	for _, e := range engines(ctx) {
		size, failure := container.PruneImages(ctx, e, needed)
		freed, err = freed+size, errors.Join(err, failure)
	}
	return freed, errors.Join(err, ctx.Err())
}
