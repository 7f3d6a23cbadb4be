package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// maxManifest is far above any real archive's table of contents.
const maxManifest = 4 << 20

// Archive is an uncompressed Docker or OCI image archive that has been checked.
// Several nodes can read it at once.
type Archive struct {
	// Names are the full names that the archive gives its images.
	Names []string
	// Arches are the architectures that its images are for, as far as it says.
	Arches []string

	// tar is nil for an image that was put together from its parts.
	tar *io.SectionReader
	// members are the archive's files. images is nil for an OCI layout, whose members describe themselves.
	members map[string]*io.SectionReader
	images  []dockerImage
	// engineID is the ID that the image has in the engine or the registry that it came from.
	engineID string
	// take is set for an image that is still in its engine or its registry.
	take func(context.Context, []remote.Runner) (*Archive, error)
	// whole is set if layers may have been left out because the nodes had them. It gets the archive with all of them.
	whole func() (*Archive, error)

	closers []func()
}

// dockerImage is an entry of a Docker archive's manifest.json. Config and Layers name members.
type dockerImage struct {
	Config           string
	RepoTags, Layers []string
}

// Close releases the archive, and removes it if it was a copy.
func (a *Archive) Close() {
	for _, release := range a.closers {
		release()
	}
}

func (a *Archive) reader() *io.SectionReader { return fromStart(a.tar) }

// fromStart gives each reader of a section a position of its own.
func fromStart(section *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(section, 0, section.Size())
}

// Open checks an archive on disk, which may be gzipped.
func Open(dirs home.Dirs, name string) (*Archive, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fault.BadFile.Wrap(err, "cannot read %s", name)
	}
	magic := make([]byte, len(gzipMagic))
	// A pipe cannot be read at an offset, and gets copied too.
	if _, err := file.ReadAt(magic, 0); err != nil || bytes.Equal(magic, gzipMagic) {
		defer file.Close()
		return Read(dirs, name, file)
	}
	return check(name, file, func() { _ = file.Close() })
}

var gzipMagic = []byte{0x1f, 0x8b}

// Read is Open for a stream, which errors call what.
func Read(dirs home.Dirs, what string, r io.Reader) (*Archive, error) {
	return spool(dirs, what, func(w io.Writer) (err error) {
		buffered := bufio.NewReader(r)
		var plain io.Reader = buffered
		if magic, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(magic, gzipMagic) {
			if plain, err = gzip.NewReader(buffered); err != nil {
				return notArchive(what, err)
			}
		}
		if _, err := io.Copy(w, plain); err != nil {
			return fault.BadFile.Wrap(err, "cannot read %s", what)
		}
		return nil
	})
}

// tempFile is in the cache, since /tmp is often in memory.
func tempFile(dirs home.Dirs) (file *os.File, remove func(), err error) {
	dir := filepath.Join(dirs.Cache, "tmp")
	if err = os.MkdirAll(dir, 0o755); err == nil {
		file, err = os.CreateTemp(dir, "image-")
	}
	if err != nil {
		return nil, nil, fault.LocalFile.Wrap(err, "cannot write to the cache")
	}
	// Where an open file can lose its name, even a killed command leaves nothing.
	named := os.Remove(file.Name()) != nil
	return file, func() {
		if _ = file.Close(); named {
			_ = os.Remove(file.Name())
		}
	}, nil
}

// spool keeps the archive that write produces until it is closed.
func spool(dirs home.Dirs, what string, write func(io.Writer) error) (*Archive, error) {
	file, remove, err := tempFile(dirs)
	if err != nil {
		return nil, err
	}
	if err := write(cache.Writer(file)); err != nil {
		remove()
		return nil, err
	}
	return check(what, file, remove)
}

// check finds the archive's names. It releases a file that it refuses.
func check(what string, file *os.File, release func()) (_ *Archive, err error) {
	defer func() {
		if err != nil {
			release()
		}
	}()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, fault.BadFile.Wrap(err, "cannot read %s", what)
	}
	a := &Archive{tar: io.NewSectionReader(file, 0, size), closers: []func(){release}}
	names, err := a.scan()
	if err != nil {
		return nil, notArchive(what, err)
	}
	for _, name := range names {
		if named, err := reference.ParseDockerRef(name); err == nil && !slices.Contains(a.Names, named.String()) {
			a.Names = append(a.Names, named.String())
		}
	}
	if len(a.Names) == 0 {
		return nil, fault.BadFile.New("%s gives its image no name", what).Next("Make the archive with: docker save -o FILE NAME:TAG")
	}
	return a, nil
}

func notArchive(what string, cause error) error {
	return fault.BadFile.Wrap(cause, "%s is not an image archive", what).Next("Make the archive with: docker save -o FILE NAME:TAG")
}

// scan finds the members, the architectures from the images' configurations, and the names
// as containerd does, from the OCI index if there is one. It reads no layer.
func (a *Archive) scan() (names []string, err error) {
	var docker []dockerImage
	var oci struct {
		Manifests []struct{ Annotations map[string]string }
	}
	a.members = map[string]*io.SectionReader{}
	links := map[string]string{}
	archive := a.reader()
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		switch offset, _ := archive.Seek(0, io.SeekCurrent); header.Typeflag {
		case tar.TypeReg:
			a.members[name] = io.NewSectionReader(a.tar, offset, header.Size)
		case tar.TypeSymlink:
			links[name] = path.Join(path.Dir(name), header.Linkname)
		}
		switch name {
		case "manifest.json":
			err = json.NewDecoder(io.LimitReader(entries, maxManifest)).Decode(&docker)
		case "index.json":
			err = json.NewDecoder(io.LimitReader(entries, maxManifest)).Decode(&oci)
		default:
			var config struct{ Architecture string }
			// A layer fails to decode at its first byte.
			_ = json.NewDecoder(io.LimitReader(entries, maxManifest)).Decode(&config)
			if config.Architecture != "" && config.Architecture != "unknown" { // which marks an attestation
				a.Arches = append(a.Arches, config.Architecture)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case oci.Manifests != nil:
		for _, manifest := range oci.Manifests {
			// The second annotation may be only a tag, which names no repository.
			for _, key := range []string{"io.containerd.image.name", "org.opencontainers.image.ref.name"} {
				if _, err := reference.ParseNamed(manifest.Annotations[key]); err == nil {
					names = append(names, manifest.Annotations[key])
					break
				}
			}
		}
	case docker != nil:
		a.images = docker
		for link, target := range links { // A layer that comes twice.
			a.members[link] = a.members[target]
		}
		for _, image := range docker {
			names = append(names, image.RepoTags...)
		}
	default:
		return nil, fault.BadFile.New("the archive has no %s", "manifest.json")
	}
	return names, nil
}

// Suits refuses an archive that has nothing for a node of this architecture,
// whose container runtime would take it in and never use it.
func (a *Archive) Suits(arch string) error {
	if len(a.Arches) == 0 || slices.Contains(a.Arches, arch) {
		return nil
	}
	cause := fault.BadFile.New("the image is for %s, not %s", a.Arches[0], arch).Next("Build or pull the image with --platform linux/%s.", arch)
	return fault.BadFile.Wrap(cause, "cannot load %s", a.Names[0])
}

// rename copies an engine's archive of one image and gives the image name.
// Podman calls a local image localhost/app, which a pod that asks for app would
// not find. The OCI index is left out: Docker's may list platforms that it lacks.
// So are the large layers that are named after a digest which is held.
func rename(to io.Writer, from io.Reader, name string, held holdings) error {
	out := tar.NewWriter(to)
	for entries := tar.NewReader(from); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		}
		if err != nil {
			return err
		}
		if header.Size > maxManifest && held.hasMember(header.Name) {
			continue
		}
		var content io.Reader = entries
		switch path.Clean(header.Name) {
		case "index.json", "oci-layout", "repositories":
			continue
		case "manifest.json":
			var images []dockerImage
			if err := json.NewDecoder(io.LimitReader(entries, maxManifest)).Decode(&images); err != nil {
				return err
			}
			for i := range images {
				images[i].RepoTags = []string{name}
			}
			data, err := json.Marshal(images)
			if err != nil {
				return err
			}
			header.Size, content = int64(len(data)), bytes.NewReader(data)
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(out, content); err != nil {
			return err
		}
	}
}
