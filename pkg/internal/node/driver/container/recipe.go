package container

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

const (
	entryPoint = "/usr/local/sbin/dozekube-boot"
	// stopSignal has systemd shut down.
	stopSignal = "SIGRTMIN+3"
)

// Content is what the cache gives a node image.
type Content struct {
	*bundle.Bundle
	Base bundle.Base
}

// recipe is all that goes into a node image.
type recipe struct {
	Content
	entries []entry
	made    time.Time
}

// entry is a folder of the image, or a file with its content in one of data, source and link.
type entry struct {
	path               string
	mode               fs.FileMode
	data, source, link string
}

func newRecipe(c Content) (*recipe, error) {
	r := &recipe{Content: c, made: time.Now()}
	for _, part := range c.Parts {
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

// addUnitLinks makes the links that systemctl would.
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
	words := []string{r.ID, r.Base.Digest, entryPoint, stopSignal}
	for _, e := range r.entries {
		words = append(words, e.path, e.mode.String(), e.data, e.link)
	}
	return digest(words...)
}

// writeLayer gives each folder an entry, since the engines differ in the mode of one that is only implied.
func (r *recipe) writeLayer(w io.Writer) error {
	var folders []string
	for _, e := range r.entries {
		for dir := path.Dir(e.path); dir != "/"; dir = path.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	var entries []entry
	for _, dir := range slices.Compact(folders) {
		entries = append(entries, entry{path: dir + "/", mode: fs.ModeDir | 0o755})
	}
	archive := tar.NewWriter(w)
	for _, e := range append(entries, r.entries...) {
		if err := e.write(archive, r.made); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (e entry) write(archive *tar.Writer, made time.Time) error {
	header := &tar.Header{Name: e.path[1:], Mode: int64(e.mode.Perm()), Size: int64(len(e.data)), ModTime: made}
	var content io.Reader = strings.NewReader(e.data)
	switch {
	case e.mode.IsDir():
		header.Typeflag = tar.TypeDir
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
