//go:build linux

package layers

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// The tags of a tree.
const (
	// stampedTag says that a file which still has the stamp that the tree gives it has not changed.
	// Without it, that does not hold for a file that was mapped into memory.
	stampedTag = "stamped"
	// hostTag says that the tree is an SSH host's.
	hostTag = "host"
)

// A stamp tells one state of a file from all others. No program can set the time of change.
type stamp struct {
	Inode                   uint64
	Changed, Modified, Size int64
}

func newStamp(mode fs.FileMode, inode uint64, changed, modified time.Time, size int64) stamp {
	if !mode.IsRegular() {
		size = 0
	}
	return stamp{inode, changed.UnixNano(), modified.UnixNano(), size}
}

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return newStamp(info.Mode(), stat.Ino, time.Unix(stat.Ctim.Unix()), info.ModTime(), info.Size())
}

// isExact is false on a file system that counts whole seconds, within which a file may change again.
func (s stamp) isExact() bool { return s.Changed%int64(time.Second) != 0 }

// file is one of a tree's files or folders.
type file struct {
	Path  string
	Mode  fs.FileMode
	Stamp stamp
	Files []*file

	// Live is where the node has the file once it is restored. One without it is always fetched.
	Live    string
	Verdict verdict
}

// walk visits a file, and what is in it if visit says so.
func (f *file) walk(visit func(*file) bool) {
	if visit(f) {
		for _, inner := range f.Files {
			inner.walk(visit)
		}
	}
}

// listing is a layer of the snapshot that is being restored.
type listing struct {
	Tree        string
	Paths, Tags []string
	Root        *file
}

func listingFile(layer string) string { return stageDir + "/" + layer + ".listing" }

func (l *listing) has(tag string) bool { return slices.Contains(l.Tags, tag) }

// readListing takes the output of `restic ls --json`, and also returns the files by their paths.
func readListing(tree string, lines io.Reader) (*listing, map[string]*file, error) {
	l := &listing{Tree: tree, Root: &file{Path: "/", Mode: fs.ModeDir}}
	byPath := map[string]*file{"/": l.Root}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var line struct {
			Paths, Tags  []string
			Path         string
			Mode         fs.FileMode
			Inode        uint64
			Size         int64
			Ctime, Mtime time.Time
		}
		if err := decoder.Decode(&line); err != nil {
			return nil, nil, err
		}
		if line.Path == "" {
			l.Paths, l.Tags = line.Paths, line.Tags
			continue
		}
		parent := byPath[path.Dir(line.Path)]
		if parent == nil || !parent.Mode.IsDir() || path.Clean(line.Path) != line.Path || line.Path == "/" {
			return nil, nil, fmt.Errorf("the snapshot has %q in no folder", line.Path)
		}
		f := &file{Path: line.Path, Mode: line.Mode, Stamp: newStamp(line.Mode, line.Inode, line.Ctime, line.Mtime, line.Size)}
		parent.Files, byPath[f.Path] = append(parent.Files, f), f
	}
	return l, byPath, nil
}

// ledger knows, by its path, the files that a restore has written, whose stamps are no longer those in the snapshot.
type ledger map[string]written

type written struct {
	// Here is the file's stamp, and Saved that of its original.
	Here, Saved stamp
	// Tree is set if Saved has a meaning in that tree alone.
	Tree string
}

func ledgerFile(layer string) string { return work + "/" + layer + ".ledger" }

// ledger is empty if it cannot be read, which only costs time.
func (n node) ledger(layer string) (known ledger) {
	if n.load(ledgerFile(layer), &known) != nil {
		return nil
	}
	return known
}

// copyOf is the ledger's entry for a copy of one of the listing's files.
func (l *listing) copyOf(f *file, here stamp) written {
	if l.has(stampedTag) {
		return written{Here: here, Saved: f.Stamp}
	}
	return written{here, f.Stamp, l.Tree}
}

// noteWritten replaces a layer's ledger, when all its files are in place and nothing has run on them.
func (n node) noteWritten(layer string, l *listing) error {
	former, known := n.ledger(layer), ledger{}
	l.Root.walk(func(f *file) bool {
		if f.Verdict == original {
			// It may also be the copy of another snapshot's file.
			if entry, ok := former[f.Live]; ok {
				known[f.Live] = entry
			}
		} else if info, err := os.Lstat(n.At(f.Live)); f.Live != "" && err == nil {
			known[f.Live] = l.copyOf(f, stampOf(info))
		}
		return true
	})
	return n.store(ledgerFile(layer), known)
}

// load and store are read and write for what has an entry for each file.
func (n node) load(name string, v any) error {
	data, err := os.ReadFile(n.At(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(v)
}

func (n node) store(name string, v any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(v); err != nil {
		return err
	}
	return atomicwriter.WriteFile(n.At(name), data.Bytes(), 0o600)
}
