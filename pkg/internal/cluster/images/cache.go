package images

import (
	"context"
	"errors"
	"runtime"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Cache keeps images for every cluster of the home, and loads them into this
// one if it runs. Any other gets them when it starts. With again, an image that
// cannot be fetched anew stays as it was cached.
func Cache(ctx context.Context, t operation.Target, names []string, again bool) error {
	l := &imageLoad{}
	defer l.closeArchives()
	keep := func(source image.Source) (err error) {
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
		for i, archive := range l.archives {
			err = errors.Join(err, imagecache.Add(t.Dirs, names[i], archive))
		}
		return err
	}
	source := image.Source{Dirs: t.Dirs, UI: t.UI, Offline: t.Offline, Arch: runtime.GOARCH}
	err := t.Read(func(o *operation.Operation) (err error) {
		if o.ControlPlane().Arch != "" {
			source = sourceFor(o)
		}
		if err := keep(source); err != nil {
			return err
		}
		if running, err := o.Running(ctx); !running {
			return err
		}
		if l.Operation, err = o.WithoutDownNodes(ctx); err != nil {
			return err
		}
		if err := l.KeepAwake(ctx); err != nil {
			return err
		}
		return l.load(ctx)
	})
	if fault.Is(err, fault.NoProfile) {
		return keep(source)
	}
	return err
}

// LoadCached gives each node the images of `cache add` that it lacks.
func LoadCached(ctx context.Context, o *operation.Operation) error {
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
