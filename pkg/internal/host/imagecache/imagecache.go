// Package imagecache keeps the images that the user wants on every cluster of a home.
package imagecache

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/image"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// Entry is one cached image.
type Entry struct {
	// Name is as the user typed it, and FullName as a node lists it.
	Name, FullName string
	Path           string
}

// Dir is the folder of the cache. Each file is an archive, named for its image.
func Dir(dirs home.Dirs) string { return filepath.Join(dirs.Home, "images") }

// List returns the cached images, sorted by name.
func List(dirs home.Dirs) ([]Entry, error) {
	files, err := os.ReadDir(Dir(dirs))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", Dir(dirs))
	}
	var entries []Entry
	for _, file := range files {
		escaped, isArchive := strings.CutSuffix(file.Name(), ".tar")
		name, _ := url.QueryUnescape(escaped)
		if full, err := image.FullName(name); isArchive && err == nil {
			entries = append(entries, Entry{name, full, filepath.Join(Dir(dirs), file.Name())})
		}
	}
	return entries, nil
}

// Find returns the entry of an image, however its name was spelt.
func Find(dirs home.Dirs, name string) (Entry, error) {
	full, err := image.FullName(name)
	if err != nil {
		return Entry{}, err
	}
	entries, err := List(dirs)
	if err != nil {
		return Entry{}, err
	}
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.FullName == full }); i >= 0 {
		return entries[i], nil
	}
	return Entry{}, fault.NoImage.New("%s is not in the cache", name).Next("See what is with: dozekube cache list")
}

// Add keeps an archive under a name, in place of any earlier one.
func Add(dirs home.Dirs, name string, archive *image.Archive) error {
	path := filepath.Join(Dir(dirs), url.QueryEscape(name)+".tar")
	if earlier, err := Find(dirs, name); err == nil {
		path = earlier.Path
	}
	if err := os.MkdirAll(Dir(dirs), 0o700); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	return Save(path, archive)
}

// Save writes an archive to a file, which appears only when it is whole.
func Save(path string, archive *image.Archive) error {
	file, err := atomicwriter.New(path, 0o644)
	if err == nil {
		_, err = archive.WriteTo(file)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	return nil
}

// Remove forgets images. It changes nothing unless all are cached.
func Remove(dirs home.Dirs, names []string) error {
	var paths []string
	for _, name := range names {
		entry, err := Find(dirs, name)
		if err != nil {
			return err
		}
		paths = append(paths, entry.Path)
	}
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			return fault.LocalFile.Wrap(err, "cannot remove %s", path)
		}
	}
	return nil
}
