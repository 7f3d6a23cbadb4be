// Package imagecache keeps the images that the user wants on every cluster of a home.
package imagecache

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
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

// fileName always has an escape in it, which tells the file from one that the user has saved in that folder.
func fileName(name string) string {
	escaped := url.QueryEscape(name)
	if escaped == name {
		escaped = fmt.Sprintf("%%%02X%s", name[0], name[1:])
	}
	return escaped + ".tar"
}

func (e Entry) isOurs() bool { return filepath.Base(e.Path) == fileName(e.Name) }

// List returns the cached images, sorted by name.
func List(dirs home.Dirs) ([]Entry, error) {
	entries, err := scan(dirs)
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.FullName, b.FullName) })
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.FullName == b.FullName })
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// scan also finds the plain NAME.tar of earlier releases, if it holds the image of that name.
func scan(dirs home.Dirs) ([]Entry, error) {
	files, err := os.ReadDir(Dir(dirs))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", Dir(dirs))
	}
	var ours, plain []Entry
	for _, file := range files {
		escaped, isArchive := strings.CutSuffix(file.Name(), ".tar")
		name, _ := url.QueryUnescape(escaped)
		full, err := image.FullName(name)
		if !isArchive || err != nil || file.IsDir() {
			continue
		}
		if entry := (Entry{name, full, filepath.Join(Dir(dirs), file.Name())}); entry.isOurs() {
			ours = append(ours, entry)
		} else if archive, err := image.Open(dirs, entry.Path); err == nil {
			if archive.Close(); slices.Contains(archive.Names, full) {
				plain = append(plain, entry)
			}
		}
	}
	return append(ours, plain...), nil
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
	path := filepath.Join(Dir(dirs), fileName(name))
	if earlier, err := Find(dirs, name); err == nil && earlier.isOurs() {
		path = earlier.Path
	}
	if err := os.MkdirAll(Dir(dirs), 0o700); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	err := safefile.Stream(path, 0o644, func(w io.Writer) error {
		_, err := archive.WriteTo(w)
		return err
	})
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", path)
	}
	return nil
}

// Remove forgets images. It changes nothing unless all are cached.
func Remove(dirs home.Dirs, names []string) error {
	var unwanted []string
	for _, name := range names {
		entry, err := Find(dirs, name)
		if err != nil {
			return err
		}
		unwanted = append(unwanted, entry.FullName)
	}
	return remove(dirs, func(e Entry) bool { return slices.Contains(unwanted, e.FullName) })
}

// Purge forgets every image whose file can only be dozekube's.
func Purge(dirs home.Dirs) error { return remove(dirs, Entry.isOurs) }

func remove(dirs home.Dirs, unwanted func(Entry) bool) error {
	entries, err := scan(dirs)
	if err != nil {
		return err
	}
	patterns := []string{`\.tmp-.*%.*\.tar\d+`}
	for _, entry := range entries {
		if unwanted(entry) {
			patterns = append(patterns, regexp.QuoteMeta(filepath.Base(entry.Path)))
		}
	}
	return home.Sweep(Dir(dirs), patterns...)
}
