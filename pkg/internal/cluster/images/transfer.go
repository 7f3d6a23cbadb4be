package images

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// withImages is an operation on the images of the nodes that are up.
func withImages(ctx context.Context, t operation.Target, do func(*operation.Operation) error) error {
	return t.Read(func(o *operation.Operation) error {
		return o.OnNodesThatAreUp(ctx, func(up *operation.Operation) error {
			if err := up.KeepAwake(ctx); err != nil {
				return err
			}
			return do(up)
		})
	})
}

// Pull has every node pull the images.
func Pull(ctx context.Context, t operation.Target, names []string) error {
	for _, name := range names {
		if err := image.CheckName(name); err != nil {
			return err
		}
	}
	return withImages(ctx, t, func(o *operation.Operation) error {
		for _, name := range names {
			progress := o.UI.Step("Downloading %s", name)
			err := o.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error { return image.Pull(ctx, conn, name) })
			if progress.End(err) != nil {
				return err
			}
		}
		return nil
	})
}

// holders returns an image's full name, and the connections to the nodes that have it, of which there is at least one.
func holders(ctx context.Context, o *operation.Operation, name string) (full string, conns []driver.Conn, err error) {
	if full, err = image.FullName(name); err != nil {
		return "", nil, err
	}
	byNode, err := listImages(ctx, o, image.List)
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

// Tag gives an image another name, on every node that has it.
func Tag(ctx context.Context, t operation.Target, source, target string) error {
	target, err := image.FullName(target)
	if err != nil {
		return err
	}
	return withImages(ctx, t, func(o *operation.Operation) error {
		full, conns, err := holders(ctx, o, source)
		for _, conn := range conns {
			if full != target {
				err = errors.Join(err, image.Tag(ctx, conn, full, target))
			}
		}
		return err
	})
}

// Push sends images of the cluster to their registries.
func Push(ctx context.Context, t operation.Target, names []string) error {
	return withImages(ctx, t, func(o *operation.Operation) error {
		for _, name := range names {
			full, conns, err := holders(ctx, o, name)
			if err == nil {
				err = o.UI.Step("Pushing %s", full).End(sourceFor(o).Push(ctx, conns[0], full))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Save copies an image of the cluster to a file, to stdout for "-", or to the local engine for no file.
func Save(ctx context.Context, t operation.Target, name, file string, stdout io.Writer) error {
	return withImages(ctx, t, func(o *operation.Operation) error {
		full, conns, err := holders(ctx, o, name)
		if err != nil {
			return err
		}
		export := func(w io.Writer) error { return image.Export(ctx, conns[0], full, w) }
		switch file {
		case "":
			return sourceFor(o).Store(ctx, conns[0], full)
		case "-":
			return export(stdout)
		}
		if err = safefile.Stream(file, 0o644, export); err == nil {
			return nil
		} else if local, ok := errors.AsType[*fs.PathError](err); ok {
			err = local.Err // Its path is that of a temporary file.
		}
		return fault.LocalFile.Wrap(err, "cannot write %s", file)
	})
}
