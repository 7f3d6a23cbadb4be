// Package images holds the operations on a cluster's images.
package images

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/host/dockerenv"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// Loading is a request to load images.
type Loading struct {
	// Sources are archives, or names for the local engine or a registry. "-" stands for Stdin.
	Sources []string
	From    Origin
	Stdin   io.Reader
	// Nodes name those that are to get the images. None stands for all.
	Nodes []string
	// Keep leaves out the names that every node has already.
	Keep bool
}

// Origin says where the sources of a Loading are looked for.
type Origin int

// The origins.
const (
	// Anywhere takes a source for an archive if it looks like one, and else asks the engines, the cache and the registry.
	Anywhere Origin = iota
	// Registry is Anywhere without the engines and the cache.
	Registry
	Engine
	Archive
)

// Load puts images on the nodes, and returns their names.
func Load(ctx context.Context, t operation.Target, request Loading) ([]string, error) {
	return load(ctx, t, func(ctx context.Context, l *imageLoad) error {
		if err := l.narrow(request.Nodes); err != nil {
			return err
		}
		for _, source := range request.Sources {
			// Under docker-env, the image that the user has just built is the node's.
			if request.Keep || dockerenv.Active() == t.Name && request.From != Registry {
				if full, conns, err := holders(ctx, l.Operation, source); err == nil && len(conns) == len(l.Nodes) {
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

// Build builds an image with the local engine and loads it.
func Build(ctx context.Context, t operation.Target, build image.Build) ([]string, error) {
	return load(ctx, t, func(ctx context.Context, l *imageLoad) error { return l.add(l.source().Build(ctx, build)) })
}

// load fetches all images first, so that a bad one changes nothing. A node
// that is down gets them at the next start.
func load(ctx context.Context, t operation.Target, fetch func(context.Context, *imageLoad) error) ([]string, error) {
	l := &imageLoad{}
	defer l.closeArchives()
	err := withImages(ctx, t, func(o *operation.Operation) error {
		l.Operation = o
		if err := fetch(ctx, l); err != nil {
			return err
		}
		return l.load(ctx)
	})
	return l.names, err
}

type imageLoad struct {
	*operation.Operation
	archives []*image.Archive
	names    []string
}

func (l *imageLoad) closeArchives() {
	for _, archive := range l.archives {
		archive.Close()
	}
}

func sourceFor(o *operation.Operation) image.Source {
	return image.Source{Dirs: o.Dirs, UI: o.UI, Offline: o.Offline, Driver: o.Profile.Driver, Arch: o.ControlPlane().Arch}
}

func (l *imageLoad) source() image.Source {
	source := sourceFor(l.Operation)
	source.Lazy = true
	return source
}

// narrow leaves out the nodes that are not named, if any are.
func (l *imageLoad) narrow(names []string) error {
	var chosen []*session.Node
	for _, name := range names {
		if at := slices.IndexFunc(l.Down, func(d session.Down) bool { return d.Node == name }); at >= 0 {
			return l.Down[at].Err
		}
		n, err := l.Node(name)
		if err != nil {
			return err
		}
		if !slices.Contains(chosen, n) {
			chosen = append(chosen, n)
		}
	}
	if chosen != nil {
		l.Nodes, l.Down = chosen, nil
	}
	return nil
}

func (l *imageLoad) find(ctx context.Context, source string, request Loading) (*image.Archive, error) {
	if source == "-" {
		return image.Read(l.Dirs, i18n.T("standard input"), request.Stdin)
	}
	if request.From == Archive || request.From != Engine && image.IsArchive(source, source) {
		return image.Open(l.Dirs, source)
	}
	finder := l.source()
	finder.Remote, finder.EngineOnly = request.From == Registry, request.From == Engine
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
		if err := l.UI.Step("Loading %s", strings.Join(archive.Names, ", ")).End(l.loadOne(ctx, archive)); err != nil {
			return err
		}
	}
	return nil
}

func (l *imageLoad) loadOne(ctx context.Context, archive *image.Archive) error {
	var nodes []remote.Runner
	for _, n := range l.Nodes {
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		nodes = append(nodes, conn)
	}
	archive, err := archive.For(ctx, nodes)
	if err != nil {
		return err
	}
	return l.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
		return image.Load(ctx, conn, archive)
	})
}

// List maps the name of each node that is up to its images.
func List(ctx context.Context, t operation.Target) (byNode map[string][]image.Image, err error) {
	err = withImages(ctx, t, func(o *operation.Operation) (err error) {
		byNode, err = listImages(ctx, o, image.List)
		return err
	})
	return byNode, err
}

func listImages(ctx context.Context, o *operation.Operation, list func(context.Context, remote.Runner) ([]image.Image, error)) (map[string][]image.Image, error) {
	var mu sync.Mutex
	all := map[string][]image.Image{}
	err := o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		images, err := list(ctx, conn)
		mu.Lock()
		defer mu.Unlock()
		all[n.Name] = images
		return err
	})
	return all, err
}

// Remove changes no node until all are up and have been found to allow it.
func Remove(ctx context.Context, t operation.Target, names []string) error {
	return t.Read(func(o *operation.Operation) error {
		if err := o.KeepAwake(ctx); err != nil {
			return err
		}
		return remove(ctx, o, names)
	})
}

func remove(ctx context.Context, o *operation.Operation, names []string) error {
	images, err := listImages(ctx, o, image.ListWithUse)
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

// Spread gives each worker the images that were loaded before it joined, or while it was away.
func Spread(ctx context.Context, o *operation.Operation) error {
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
