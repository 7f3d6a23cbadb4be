// Package safefile replaces a file in one step, so that a reader or a crash
// sees the old content or the new. Writers of one file must hold a lock.
package safefile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/atomicwriter"
)

const private = 0o600

// WritePrivate writes a file that only the user can read.
func WritePrivate(path string, data []byte) error { return write(path, data, false) }

// Rewrite writes a file that belongs to the user, keeping its mode. A new file is private.
func Rewrite(path string, data []byte) error { return write(path, data, true) }

// write follows symlinks, keeps the file's owner and makes missing folders.
func write(path string, data []byte, keepMode bool) error {
	path, err := Resolve(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	removeLeftovers(path)
	mode := fs.FileMode(private)
	old, statErr := os.Stat(path)
	if statErr == nil {
		if keepMode {
			mode = old.Mode().Perm()
		}
		if old.Mode() == mode && old.Size() == int64(len(data)) {
			if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, data) {
				return nil
			}
		}
	}
	err = atomicwriter.WriteFile(path, data, mode)
	if errors.Is(err, syscall.EBUSY) { // A file that is itself a mount point, as in a dev container, cannot be replaced.
		return os.WriteFile(path, data, mode)
	}
	if err == nil && statErr == nil {
		KeepOwner(path, old)
	}
	return err
}

// Resolve follows symlinks to the file that a write to path would change, which need not exist.
func Resolve(path string) (string, error) {
	for range 40 {
		path = filepath.Join(resolveFolder(filepath.Dir(path)), filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil {
			return filepath.Abs(path)
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
}

// resolveFolder gives the same answer before and after the folder is made.
func resolveFolder(dir string) string {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	if parent := filepath.Dir(dir); parent != dir {
		return filepath.Join(resolveFolder(parent), filepath.Base(dir))
	}
	return dir
}

// removeLeftovers removes the temporary files of writers that were killed.
func removeLeftovers(path string) {
	dir := filepath.Dir(path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		random, ok := strings.CutPrefix(entry.Name(), ".tmp-"+filepath.Base(path))
		// A fresh one may belong to the writer of a file whose name only adds digits to this one's.
		if info, err := entry.Info(); ok && err == nil && strings.Trim(random, "0123456789") == "" && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
