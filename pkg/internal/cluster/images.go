package cluster

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/host/dockerenv"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Loading is a request to load images.
type Loading struct {
	// Sources are archives, or names for the local engine or a registry. "-" stands for Stdin.
	Sources []string
	Stdin   io.Reader
	// Remote leaves out the local engine, and Keep the names that every node has already.
	Remote, Keep bool
}

// LoadImages puts images on the nodes, and returns their names.
func (t Target) LoadImages(ctx context.Context, request Loading) ([]string, error) {
	return t.loadImages(ctx, func(ctx context.Context, l *imageLoad) error {
		for _, source := range request.Sources {
			// Under docker-env, the image that the user has just built is the node's.
			if request.Keep || dockerenv.Active() == t.Name && !request.Remote {
				if full, conns, err := l.holders(ctx, source); err == nil && len(conns) == len(l.Nodes) {
					l.names = append(l.names, full)
					continue
				}
			}
			if err := l.add(l.find(ctx, source, request)); err != nil {
				return err
			}
		}
		return nil
	})
}

// BuildImage builds an image with the local engine and loads it.
func (t Target) BuildImage(ctx context.Context, build image.Build) ([]string, error) {
	return t.loadImages(ctx, func(ctx context.Context, l *imageLoad) error { return l.add(l.source().Build(ctx, build)) })
}

// loadImages fetches all images first, so that a bad one changes nothing. A node
// that is down gets them at the next start.
func (t Target) loadImages(ctx context.Context, fetch func(context.Context, *imageLoad) error) ([]string, error) {
	l := &imageLoad{}
	defer l.closeArchives()
	err := t.read(ctx, func(o *operation) []step {
		l.operation = o
		return []step{
			{"find the nodes that are up", o.leaveOutDownNodes},
			{"keep the cluster awake", o.keepAwake},
			{"fetch the images", func(ctx context.Context) error { return fetch(ctx, l) }},
			{"load them", l.load},
			{"name the nodes that are down", o.warnOfDownNodes},
		}
	})
	return l.names, err
}

type imageLoad struct {
	*operation
	archives []*image.Archive
	names    []string
}

func (l *imageLoad) closeArchives() {
	for _, archive := range l.archives {
		archive.Close()
	}
}

func (o *operation) source() image.Source {
	return image.Source{Dirs: o.Dirs, UI: o.UI, Offline: o.Offline, Driver: o.Profile.Driver, Arch: o.ControlPlane().Arch}
}

// find takes source for a file if there is one or it looks like one, and else for a name.
func (l *imageLoad) find(ctx context.Context, source string, request Loading) (*image.Archive, error) {
	if source == "-" {
		return image.Read(l.Dirs, i18n.T("standard input"), request.Stdin)
	}
	info, err := os.Stat(source)
	// A project's folder often has the name of its image.
	isFile := err == nil && !info.IsDir()
	if isFile || strings.HasPrefix(source, ".") || strings.HasPrefix(source, "/") ||
		slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, func(suffix string) bool { return strings.HasSuffix(source, suffix) }) {
		return image.Open(l.Dirs, source)
	}
	finder := l.source()
	finder.Remote = request.Remote
	return finder.Find(ctx, source)
}

func (l *imageLoad) add(archive *image.Archive, err error) error {
	if err != nil {
		return err
	}
	l.archives, l.names = append(l.archives, archive), append(l.names, archive.Names...)
	for _, n := range l.Nodes {
		if err := archive.Suits(n.Arch); err != nil {
			return err
		}
	}
	return nil
}

func (l *imageLoad) load(ctx context.Context) error {
	for _, archive := range l.archives {
		step := l.UI.Step("Loading %s", strings.Join(archive.Names, ", "))
		err := l.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
			return image.Load(ctx, conn, archive)
		})
		if step.End(err) != nil {
			return err
		}
	}
	return nil
}

// Images maps the name of each node that is up to its images.
func (t Target) Images(ctx context.Context) (byNode map[string][]image.Image, err error) {
	err = t.withImages(ctx, "list the images", func(ctx context.Context, o *operation) (err error) {
		byNode, err = o.listImages(ctx)
		return err
	})
	return byNode, err
}

func (o *operation) listImages(ctx context.Context) (map[string][]image.Image, error) {
	var mu sync.Mutex
	all := map[string][]image.Image{}
	err := o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		images, err := image.List(ctx, conn)
		mu.Lock()
		defer mu.Unlock()
		all[n.Name] = images
		return err
	})
	return all, err
}

// RemoveImages changes no node until all are up and have been found to allow it.
func (t Target) RemoveImages(ctx context.Context, names []string) error {
	return t.read(ctx, func(o *operation) []step {
		return []step{
			{"keep the cluster awake", o.keepAwake},
			{"remove the images", func(ctx context.Context) error { return o.removeImages(ctx, names) }},
		}
	})
}

func (o *operation) removeImages(ctx context.Context, names []string) error {
	images, err := o.listImages(ctx)
	if err != nil {
		return err
	}
	plans := map[string]image.Removal{}
	var found []string
	for _, n := range o.Nodes {
		if plans[n.Name], err = image.PlanRemoval(images[n.Name], names); err != nil {
			return err
		}
		found = append(found, plans[n.Name].Found...)
	}
	for _, name := range names {
		if !slices.Contains(found, name) {
			return fault.NoImage.New("the cluster has no image %s", name)
		}
	}
	return o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		return plans[n.Name].Apply(ctx, conn)
	})
}

// spreadImages gives each worker the images that were loaded before it joined, or while it was away.
func (o *operation) spreadImages(ctx context.Context) error {
	if len(o.Nodes) == 1 {
		return nil
	}
	first := o.ControlPlane()
	source, err := first.Conn(ctx)
	if err != nil {
		return err
	}
	have, err := image.List(ctx, source)
	if err != nil {
		return err
	}
	return o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		if n == first || n.Arch != first.Arch {
			return nil
		}
		return image.Spread(ctx, source, have, conn)
	})
}
