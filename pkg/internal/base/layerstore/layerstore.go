// Package layerstore is the folder in a home through which its clusters share what they have pulled.
//
// Each blob is a file, named after its registry and its digest. Any number of nodes use the folder
// at once, and need no lock: a file appears whole, by a rename, and whoever reads one checks its digest.
package layerstore

import (
	"crypto/rand"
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
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
)

const (
	// Limit is the most that a store holds.
	Limit = 10 << 30
	// reserve is what it leaves free on its disk, which the nodes need more.
	reserve = 2 << 30
	// abandonedAfter is how long a file that is being written may stay as it is.
	abandonedAfter = time.Hour

	unfinished = ".part"
)

// FilePattern matches the names of a store's files. The folder may hold the user's too.
const FilePattern = `[^@]+@sha\d+-[0-9a-f]{64,}(\.[A-Z2-7]+\.part)?`

// Store is one folder. Nothing here creates it, so a node on which it is not mounted stores nothing.
type Store struct {
	dir            string
	limit, reserve int64
}

// At reads nothing yet.
func At(dir string) Store { return Store{dir, Limit, reserve} }

// Blob is a layer, a manifest or a configuration that a registry has served. One
// registry's word that it has a digest is no reason to hand over what came from another.
type Blob struct {
	Registry string
	Digest   digest.Digest
	Size     int64
}

func prefix(registry string) string { return url.QueryEscape(registry) + "@" }

// path is empty for a digest that is not valid, which a manifest may well hold.
func (s Store) path(b Blob) string {
	if b.Digest.Validate() != nil {
		return ""
	}
	return filepath.Join(s.dir, prefix(b.Registry)+string(b.Digest.Algorithm())+"-"+b.Digest.Encoded())
}

// Has reports whether there is a file of the blob's name and size.
func (s Store) Has(b Blob) bool {
	info, err := os.Lstat(s.path(b))
	return err == nil && info.Mode().IsRegular() && info.Size() == b.Size
}

// HasAnyFrom reports whether anything of a registry is there.
func (s Store) HasAnyFrom(registry string) bool {
	return slices.ContainsFunc(s.files(), func(file fs.FileInfo) bool { return strings.HasPrefix(file.Name(), prefix(registry)) })
}

// Open counts as a use. The caller checks the content against its digest, and calls Remove if it differs.
func (s Store) Open(b Blob) (*os.File, error) {
	_ = os.Chtimes(s.path(b), time.Time{}, time.Now()) // A store that cannot be written still serves.
	return os.Open(s.path(b))
}

// Remove drops a blob. Whoever has it open reads on.
func (s Store) Remove(b Blob) error { return os.Remove(s.path(b)) }

// ErrNoRoom is for a blob that is larger than a store, or than its disk can spare.
var ErrNoRoom = errors.New("no room in the store")

// Put adds a blob, and makes room for it by dropping those that have gone unused for longest.
func (s Store) Put(b Blob, content io.Reader) error {
	if err := b.Digest.Validate(); err != nil {
		return err
	}
	folder, err := os.Stat(s.dir)
	if err != nil {
		return err
	}
	if usage, err := disk.Usage(s.dir); b.Size > s.limit || err == nil && int64(usage.Free)-b.Size < s.reserve {
		return ErrNoRoom
	}
	file, err := os.OpenFile(s.path(b)+"."+rand.Text()+unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// With its full size from the start, other nodes count it as they make room.
	if err := file.Truncate(b.Size); err != nil {
		return err
	}
	s.trim()
	safefile.KeepOwner(file.Name(), folder) // A node writes as root, in a folder of the user's.

	verifier := b.Digest.Verifier()
	if _, err := io.CopyN(io.MultiWriter(file, verifier), content, b.Size); err != nil {
		return err
	} else if !verifier.Verified() {
		return fmt.Errorf("%s has another digest", b.Digest)
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(b))
}

func (s Store) trim() {
	files := s.files()
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	excess := sizeOf(files) - s.limit
	for _, file := range files {
		if excess > 0 || strings.HasSuffix(file.Name(), unfinished) && time.Since(file.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(s.dir, file.Name())) // Another node may have been first.
			excess -= file.Size()
		}
	}
}

// Size is that of all the store's files.
func (s Store) Size() int64 { return sizeOf(s.files()) }

// Clear removes the store's files and returns their size. The folder stays, as nodes have it mounted.
func (s Store) Clear() (freed int64, err error) {
	for _, file := range s.files() {
		if failure := os.Remove(filepath.Join(s.dir, file.Name())); failure == nil {
			freed += file.Size()
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = failure
		}
	}
	return freed, err
}

// files are none if the folder cannot be read.
func (s Store) files() (files []fs.FileInfo) {
	isOurs := regexp.MustCompile("^" + FilePattern + "$").MatchString
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && isOurs(entry.Name()) {
			files = append(files, info)
		}
	}
	return files
}

func sizeOf(files []fs.FileInfo) (total int64) {
	for _, file := range files {
		total += file.Size()
	}
	return total
}
