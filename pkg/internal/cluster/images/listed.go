package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// buildLines is how much of a failed build's output is quoted.
const buildLines = 30

// Listed are the images of a request, found or built, and ready to be loaded. nil is none.
type Listed struct {
	// Digests tell what each holds, under the name by which the user knows it.
	Digests  map[string]string
	archives []*image.Archive
}

// Digest tells what a request's images would load into a cluster of this driver, which may be empty.
// It builds those that come from a folder. With no images it is empty, and calls nothing.
func Digest(ctx context.Context, env operation.Env, driver profile.Driver, list []profile.Image) (string, error) {
	if !driver.Can().OwnMachines {
		driver = "" // There is no host to ask, so this machine stands in for it.
	}
	l, err := Fetch(ctx, env, &profile.Profile{Driver: driver, Nodes: make([]profile.Node, 1)}, list, nil)
	if l == nil {
		return "", err
	}
	defer l.Close()
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(l.Digests)) {
		fmt.Fprintf(sum, "%q %s\n", name, l.Digests[name])
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}

// Fetch finds or builds all the images for a cluster, which need not exist yet, so that a bad one changes nothing. It
// reads only what tells them apart. loaded are the Digests of the last time: a name among them that cannot be had now stays as it is.
func Fetch(ctx context.Context, env operation.Env, p *profile.Profile, list []profile.Image, loaded map[string]string) (*Listed, error) {
	if len(list) == 0 {
		return nil, nil
	}
	arch, err := archOf(ctx, env, p)
	if err != nil {
		return nil, err
	}
	source := image.Source{Dirs: env.Dirs, UI: env.UI, Offline: env.Offline, Driver: p.Driver, Arch: arch, Lazy: true, LazyPull: true}
	l := &Listed{Digests: map[string]string{}}
	for _, listed := range list {
		err := l.add(ctx, source, listed)
		if was := loaded[listed.Name]; was != "" && ctx.Err() == nil && (fault.Is(err, fault.NoImage) || fault.Is(err, fault.Download)) {
			env.UI.Warn("%s stays as it was loaded: %v", listed.Name, err)
			l.Digests[listed.Name] = was
		} else if err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

// archOf is the architecture that the first node has, or will have.
func archOf(ctx context.Context, env operation.Env, p *profile.Profile) (string, error) {
	if arch := p.Nodes[0].Arch; arch != "" {
		return arch, nil
	}
	if !p.Driver.Can().OwnMachines {
		o := operation.Open(env, p.Clone(), nil)
		defer o.Close()
		err := o.Driver.Prepare(ctx) // On a host of the user's, this only looks.
		return o.ControlPlane().Arch, err
	}
	e, err := engine.Detect(ctx, p.Driver)
	if err != nil {
		return "", err
	}
	info, err := e.Info(ctx)
	return info.Arch, err
}

func (l *Listed) add(ctx context.Context, source image.Source, listed profile.Image) (err error) {
	var archive *image.Archive
	switch {
	case listed.Archive != "":
		archive, err = image.Open(source.Dirs, listed.Archive)
	case listed.Build != "":
		archive, err = build(ctx, source, listed)
	default:
		archive, err = source.Find(ctx, listed.Name)
	}
	if err != nil {
		return err
	}
	l.archives = append(l.archives, archive)
	if l.Digests[listed.String()], err = archive.Digest(); err != nil {
		return err
	}
	return archive.Suits(source.Arch)
}

// build leaves it to the engine's cache to tell what has changed. Only a failure shows the engine's output.
func build(ctx context.Context, source image.Source, listed profile.Image) (*image.Archive, error) {
	var output bytes.Buffer
	b := image.Build{Context: listed.Build, Tag: listed.Name, File: listed.Dockerfile, Output: &output}
	b.Env = []string{"BUILDX_NO_DEFAULT_ATTESTATIONS=1"} // They hold the time, and so would make each build another image.
	if listed.Target != "" {
		b.Options = []string{"target=" + listed.Target}
	}
	for _, arg := range listed.Args {
		b.Options = append(b.Options, "build-arg="+arg)
	}
	progress := source.UI.Step("Building %s", listed.Name)
	archive, err := source.Build(ctx, b)
	if fault.Is(progress.End(err), fault.ImageBuild) && ctx.Err() == nil {
		lines := strings.Split(strings.TrimSpace(output.String()), "\n")
		err = fault.ImageBuild.New("cannot build %s:\n%s", listed.Name, strings.Join(lines[max(len(lines)-buildLines, 0):], "\n"))
	}
	return archive, err
}

// Load puts on the nodes those of the images that one of them lacks.
func (l *Listed) Load(ctx context.Context, o *operation.Operation) error {
	if l == nil {
		return nil
	}
	byNode, err := listImages(ctx, o, image.ListWithUse)
	if err != nil {
		return err
	}
	load, present := &imageLoad{Operation: o}, slices.Collect(maps.Values(byNode))
	for _, archive := range l.archives {
		if slices.ContainsFunc(present, func(have []image.Image) bool { return !archive.IsAmong(have) }) {
			if err := load.add(archive, nil); err != nil {
				return err
			}
		}
	}
	if err := load.load(ctx); err != nil || len(load.names) == 0 {
		return err
	}
	return tellOfFormer(ctx, o, byNode)
}

// tellOfFormer names the images that pods run, and whose name has gone to another since the nodes had those of before.
func tellOfFormer(ctx context.Context, o *operation.Operation, before map[string][]image.Image) error {
	after, err := listImages(ctx, o, image.List)
	var moved []string
	for node, images := range after {
		for _, was := range before[node] {
			for _, name := range was.RepoTags {
				if was.InUse && slices.ContainsFunc(images, func(now image.Image) bool { return now.ID != was.ID && slices.Contains(now.RepoTags, name) }) {
					moved = append(moved, name)
				}
			}
		}
	}
	if slices.Sort(moved); len(moved) > 0 {
		o.UI.Info("Running pods keep the former %s until they restart.", strings.Join(slices.Compact(moved), ", "))
	}
	return err
}

// Close releases the images.
func (l *Listed) Close() {
	if l != nil {
		(&imageLoad{archives: l.archives}).closeArchives()
	}
}
