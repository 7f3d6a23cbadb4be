package container

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
)

const imageRepository = "localhost/dozekube/node"

// nodeImage returns the image for new containers, and makes it if the engine lacks it.
func (d *containerDriver) nodeImage(ctx context.Context) (string, error) {
	return d.image.get(func() (string, error) {
		info, err := d.engineInfo(ctx)
		if err != nil {
			return "", err
		}
		content, err := d.Content(ctx, info, baseMaker{d.engine, info, "localhost/dozekube-base:" + digest(d.Dirs.Cache)})
		if err != nil {
			return "", err
		}
		r, err := newRecipe(content)
		if err != nil {
			return "", err
		}
		ref := imageRepository + ":" + r.tag()
		if found, err := d.hasImage(ctx, ref); found || err != nil {
			return ref, err
		}
		step := d.UI.Step("Preparing the node image")
		return ref, step.End(d.loadOnce(ctx, r, ref))
	})
}

func (d *containerDriver) hasImage(ctx context.Context, ref string) (bool, error) {
	_, err := d.engine.Output(ctx, "image", "inspect", "--format", "{{.Id}}", ref)
	if engine.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// loadOnce holds a lock, so that of several first starts only one does the work.
func (d *containerDriver) loadOnce(ctx context.Context, r *recipe, ref string) error {
	path := filepath.Join(d.Dirs.Cache, "dozekube-node-image.lock")
	lock, err := filelock.Acquire(ctx, path, nil)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	defer lock.Release()
	if found, err := d.hasImage(ctx, ref); found || err != nil {
		return err
	}

	archive, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(writer, 1<<20)
		err := cmp.Or(r.writeImage(buffered, ref), buffered.Flush())
		written <- err
		_ = writer.Close()
	}()
	_, err = d.engine.Pipe(ctx, archive, "load", "--quiet")
	_ = archive.Close()
	if unread := <-written; unread != nil && !errors.Is(unread, io.ErrClosedPipe) {
		return fault.LocalFile.Wrap(unread, "cannot read %s", d.Dirs.Cache)
	} else if err != nil {
		return err
	}
	_, _ = removeImages(ctx, d.engine, ref) // Those that it replaces. No failure here is worth reporting.
	return nil
}
