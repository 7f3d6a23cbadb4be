package container

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// keepTmp is for a running node whose guest unit is not yet the program's, and so has /tmp in memory.
const keepTmp = "grep -qs " + layout.Program + " " + layout.UnitDir + "/" + layout.GuestUnit +
	" || tar -cf " + layout.Rescued + "-tmp.tar --one-file-system --numeric-owner -C / tmp || [ $? = 1 ]"

// retire stops a container that is to be removed, and leaves on the volume all data that only it holds. The next one unpacks that.
func (d *containerDriver) retire(ctx context.Context, c *instance) error {
	if c.running() {
		if _, err := d.engine.Output(ctx, "exec", c.ID, "sh", "-c", keepTmp); err != nil {
			return err
		}
	}
	if err := d.halt(ctx, c); err != nil {
		return err
	}
	if _, err := d.engine.Output(ctx, "cp", c.ID+":"+layout.AllKept, "-"); err == nil {
		return nil
	}
	archive, err := os.CreateTemp(d.Dirs.Profile(d.Profile.Name), "data-*.tar")
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", d.Dirs.Profile(d.Profile.Name))
	}
	defer func() { _, _ = archive.Close(), os.Remove(archive.Name()) }()

	// Podman's cp would lose the files' owners, and take in the user's shared folders.
	exported, writer := io.Pipe()
	failure := make(chan error, 1)
	go func() {
		failure <- d.engine.Stream(ctx, nil, writer, "export", c.ID)
		_ = writer.Close()
	}()
	err = copyData(archive, exported)
	_, _ = io.Copy(io.Discard, exported)
	if err != nil {
		err = fault.LocalFile.Wrap(err, "cannot write %s", archive.Name())
	}
	if err = cmp.Or(<-failure, err); err == nil {
		_, err = d.engine.Output(ctx, "cp", archive.Name(), c.ID+":"+layout.Rescued+"-"+digest(c.ID)+".tar")
	}
	return err
}

// copyData copies workloads' data from an archive of a container, and the inventories that say which files in it are addons'.
func copyData(to io.Writer, from io.Reader) error {
	wanted := func(name string) bool {
		p := path.Join("/", name)
		return layout.IsData(p) && !layout.Within(p, "/var") || layout.Within(p, layout.SetsDir)
	}
	in, out := tar.NewReader(from), tar.NewWriter(to)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		} else if err != nil {
			return err
		}
		// A second name of a system file is no data.
		if !wanted(header.Name) || header.Typeflag == tar.TypeLink && !wanted(header.Linkname) {
			continue
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(out, in); err != nil {
			return err
		}
	}
}
