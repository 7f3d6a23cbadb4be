package container

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// recipe is all that goes into a node image.
type recipe struct {
	bundle        *bundle.Bundle
	containerfile string
	entries       []entry
}

// entry is a file of the image, with its content in one of data, source and link.
type entry struct {
	path               string
	mode               fs.FileMode
	data, source, link string
}

func newRecipe(b *bundle.Bundle) (*recipe, error) {
	definition, err := template.ParseFS(deploy.Node(), "image/Containerfile")
	if err != nil {
		return nil, err
	}
	var containerfile strings.Builder
	if err := definition.Execute(&containerfile, b); err != nil {
		return nil, err
	}
	r := &recipe{bundle: b, containerfile: containerfile.String()}
	for _, part := range b.Parts {
		// The stamp tells converging that the node has this file already.
		stamp := path.Join(path.Dir(part.NodePath), "."+path.Base(part.NodePath)+".sha256")
		r.entries = append(r.entries,
			entry{path: part.NodePath, mode: part.Mode, source: part.Source},
			entry{path: stamp, mode: 0o644, data: part.Digest + "\n"})
	}
	// sudo has a PATH of its own.
	for _, tool := range []string{"crictl", "ctr"} {
		r.entries = append(r.entries, entry{path: "/usr/local/bin/" + tool, link: path.Join(layout.BinDir, tool)})
	}
	return r, errors.Join(r.addFiles(), r.addUnitLinks())
}

// addFiles adds image/files. An embedded file has no mode, so scripts are told by their first line.
func (r *recipe) addFiles() error {
	const root = "image/files"
	return fs.WalkDir(deploy.Node(), root, func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		data, err := fs.ReadFile(deploy.Node(), name)
		e := entry{path: strings.TrimPrefix(name, root), mode: 0o644, data: string(data)}
		if strings.HasPrefix(e.data, "#!") {
			e.mode = 0o755
		}
		r.entries = append(r.entries, e)
		return err
	})
}

// addUnitLinks makes the links that systemctl would, so that a ready base needs no RUN step.
func (r *recipe) addUnitLinks() error {
	list, err := fs.ReadFile(deploy.Node(), "image/units")
	for line := range strings.Lines(string(list)) {
		switch words := strings.Fields(line); {
		case len(words) == 2 && words[0] == "mask":
			r.entries = append(r.entries, entry{path: path.Join(layout.UnitDir, words[1]), link: "/dev/null"})
		case len(words) == 2 && words[0] == "skip":
			r.entries = append(r.entries, entry{path: "/etc/systemd/system-generators/systemd-" + words[1] + "-generator", link: "/dev/null"})
		case len(words) == 3 && words[0] == "want":
			r.entries = append(r.entries, entry{path: path.Join(layout.UnitDir, words[2]+".wants", words[1]), link: "../" + words[1]})
		}
	}
	return err
}

// tag changes with anything that would change the image.
func (r *recipe) tag() string {
	words := []string{r.bundle.ID, r.containerfile}
	for _, e := range r.entries {
		words = append(words, e.path, e.mode.String(), e.data, e.link)
	}
	return digest(words...)
}

// writeContext fills dir for the engine's build. The files go in as an archive,
// which keeps modes and links on a host that has neither.
func (r *recipe) writeContext(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "Containerfile"), []byte(r.containerfile), 0o644); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "files.tar"))
	if err != nil {
		return err
	}
	return errors.Join(r.writeArchive(file), file.Close())
}

func (r *recipe) writeArchive(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, e := range r.entries {
		if err := e.write(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (e entry) write(archive *tar.Writer) error {
	header := &tar.Header{Name: e.path[1:], Mode: int64(e.mode), Size: int64(len(e.data)), ModTime: time.Now()}
	var content io.Reader = strings.NewReader(e.data)
	switch {
	case e.link != "":
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, e.link, 0o777
	case e.source != "":
		file, err := os.Open(e.source)
		if err != nil {
			return err
		}
		defer file.Close()
		stat, err := file.Stat()
		if err != nil {
			return err
		}
		header.Size, content = stat.Size(), file
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
