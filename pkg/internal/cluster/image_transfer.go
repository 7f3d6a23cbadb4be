package cluster

import (
	"context"
	"errors"
	"io"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// withImages is an operation of one step on the images of the nodes that are up.
func (t Target) withImages(ctx context.Context, what string, do func(context.Context, *operation) error) error {
	return t.read(ctx, func(o *operation) []step {
		return []step{
			{"find the nodes that are up", o.leaveOutDownNodes},
			{"keep the cluster awake", o.keepAwake},
			{what, func(ctx context.Context) error { return do(ctx, o) }},
			{"name the nodes that are down", o.warnOfDownNodes},
		}
	})
}

// PullImages has every node pull the images.
func (t Target) PullImages(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := image.CheckName(name); err != nil {
			return err
		}
	}
	return t.withImages(ctx, "pull the images", func(ctx context.Context, o *operation) error {
		for _, name := range names {
			step := o.UI.Step("Downloading %s", name)
			err := o.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error { return image.Pull(ctx, conn, name) })
			if step.End(err) != nil {
				return err
			}
		}
		return nil
	})
}

// holders returns an image's full name, and the connections to the nodes that have it, of which there is at least one.
func (o *operation) holders(ctx context.Context, name string) (full string, conns []driver.Conn, err error) {
	if full, err = image.FullName(name); err != nil {
		return "", nil, err
	}
	byNode, err := o.listImages(ctx)
	if err != nil {
		return "", nil, err
	}
	for _, n := range o.Nodes {
		if conn, err := n.Conn(ctx); err == nil && image.Has(byNode[n.Name], full) {
			conns = append(conns, conn)
		}
	}
	if len(conns) == 0 {
		return "", nil, fault.NoImage.New("the cluster has no image %s", name)
	}
	return full, conns, nil
}

// TagImage gives an image another name, on every node that has it.
func (t Target) TagImage(ctx context.Context, source, target string) error {
	target, err := image.FullName(target)
	if err != nil {
		return err
	}
	return t.withImages(ctx, "tag the image", func(ctx context.Context, o *operation) error {
		full, conns, err := o.holders(ctx, source)
		for _, conn := range conns {
			if full != target {
				err = errors.Join(err, image.Tag(ctx, conn, full, target))
			}
		}
		return err
	})
}

// PushImages sends images of the cluster to their registries.
func (t Target) PushImages(ctx context.Context, names []string) error {
	return t.withImages(ctx, "push the images", func(ctx context.Context, o *operation) error {
		for _, name := range names {
			full, conns, err := o.holders(ctx, name)
			if err == nil {
				err = o.UI.Step("Pushing %s", full).End(o.source().Push(ctx, conns[0], full))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// SaveImage copies an image of the cluster to a file, to stdout for "-", or to the local engine for no file.
func (t Target) SaveImage(ctx context.Context, name, file string, stdout io.Writer) error {
	return t.withImages(ctx, "save the image", func(ctx context.Context, o *operation) error {
		full, conns, err := o.holders(ctx, name)
		if err != nil {
			return err
		}
		archive, err := image.Export(ctx, conns[0], o.Dirs, full)
		if err != nil {
			return err
		}
		defer archive.Close()
		switch file {
		case "":
			return o.source().Store(ctx, archive)
		case "-":
			_, err = archive.WriteTo(stdout)
			return err
		}
		return imagecache.Save(file, archive)
	})
}
