package cluster

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// CacheImages keeps images for every cluster of the home, and loads them into this
// one if it runs. Any other gets them when it starts. With again, an image that
// cannot be fetched anew stays as it was cached.
func (t Target) CacheImages(ctx context.Context, names []string, again bool) error {
	l := &imageLoad{operation: t.operation()}
	defer l.close()
	defer l.closeArchives()
	source := image.Source{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline, Arch: runtime.GOARCH}
	return l.run(ctx,
		step{"open the profile, if there is one", func(ctx context.Context) error {
			if err := l.operation.load(ctx); err != nil && !fault.Is(err, fault.NoProfile) {
				return err
			} else if err == nil && l.ControlPlane().Arch != "" {
				source = l.source()
			}
			return nil
		}},
		step{"fetch the images", func(ctx context.Context) error {
			for _, name := range names {
				archive, err := source.Find(ctx, name)
				if cached, notCached := imagecache.Find(t.Dirs, name); err != nil && again && notCached == nil && ctx.Err() == nil {
					t.UI.Warn("%s stays as it was cached: %v", name, err)
					archive, err = image.Open(t.Dirs, cached.Path)
				}
				if err != nil {
					return err
				}
				l.archives = append(l.archives, archive)
			}
			return nil
		}},
		step{"keep them", func(context.Context) (err error) {
			for i, archive := range l.archives {
				err = errors.Join(err, imagecache.Add(t.Dirs, names[i], archive))
			}
			return err
		}},
		step{"stop here, if nothing runs", func(ctx context.Context) error {
			if l.Session == nil {
				return errDone
			}
			if running, err := l.Running(ctx); !running {
				return cmp.Or(err, errDone)
			}
			return nil
		}},
		step{"find the nodes that are up", l.leaveOutDownNodes},
		step{"keep the cluster awake", l.keepAwake},
		step{"load the images", l.load},
	)
}

// loadCachedImages gives each node the images of `cache add` that it lacks.
func (o *operation) loadCachedImages(ctx context.Context) error {
	entries, err := imagecache.List(o.Dirs)
	if len(entries) == 0 {
		return err
	}
	return o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		have, err := image.List(ctx, conn)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if image.Has(have, entry.FullName) {
				continue
			}
			archive, err := image.Open(o.Dirs, entry.Path)
			if err == nil {
				if err = archive.Suits(n.Arch); err == nil {
					err = image.Load(ctx, conn, archive)
				}
				archive.Close()
			}
			if err != nil && ctx.Err() == nil { // The cluster is of use without it.
				o.UI.Warn("node %s lacks the cached image %s: %v", n.Name, entry.Name, err)
			}
		}
		return ctx.Err()
	})
}
