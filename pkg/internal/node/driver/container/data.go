package container

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// These paths are also in deploy/node/config/guest, which keeps /data on the node's volume.
const (
	dataMoved   = "/data/.dozekube-moved"
	dataArchive = "/var/dozekube-data.tar"
)

// rescueData leaves on the volume, for the next container to unpack, a /data that only the stopped container c holds.
// That is so on a node which last booted under a release that did not keep the folder.
func (d *containerDriver) rescueData(ctx context.Context, c *instance) error {
	if _, err := d.engine.Output(ctx, "cp", c.ID+":"+dataMoved, "-"); err == nil {
		return nil
	}
	archive, err := os.CreateTemp(d.Dirs.Profile(d.Profile.Name), "data-*.tar")
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot save %s", "/data")
	}
	defer func() { _, _ = archive.Close(), os.Remove(archive.Name()) }()

	// Podman's cp would lose the files' owners, and take in the user's shared folders.
	exported, writer := io.Pipe()
	failure := make(chan error, 1)
	go func() {
		failure <- d.engine.Stream(ctx, nil, writer, "export", c.ID)
		_ = writer.Close()
	}()
	found, err := copyFolder(archive, exported, "data/")
	_, _ = io.Copy(io.Discard, exported)
	if err != nil {
		err = fault.LocalFile.Wrap(err, "cannot save %s", "/data")
	}
	if err = cmp.Or(<-failure, err); err == nil && found {
		_, err = d.engine.Output(ctx, "cp", archive.Name(), c.ID+":"+dataArchive)
	}
	return err
}

// copyFolder copies the entries of one folder from a tar archive to another.
func copyFolder(to io.Writer, from io.Reader, folder string) (found bool, err error) {
	in, out := tar.NewReader(from), tar.NewWriter(to)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return found, out.Close()
		} else if err != nil {
			return false, err
		}
		if !strings.HasPrefix(header.Name, folder) {
			continue
		}
		found = true
		if err := out.WriteHeader(header); err != nil {
			return false, err
		}
		if _, err := io.Copy(out, in); err != nil {
			return false, err
		}
	}
}
