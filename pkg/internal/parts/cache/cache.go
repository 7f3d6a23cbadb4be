// Package cache keeps big files that several commands may want at once.
//
// A file counts as cached only when FILE.sum beside it holds its SHA-256 digest
// and its size. That record is written last, so an interrupted write is never
// taken for a whole file, and a lookup reads a line instead of hashing the file.
// hack/bundle.sh writes the same records.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

const recordSuffix = ".sum"

// Digest returns the hex SHA-256 digest of a cached file. ok is false if the
// file is absent, unfinished or no longer of the recorded size.
func Digest(path string) (digest string, ok bool) {
	record, err := os.ReadFile(path + recordSuffix)
	if err != nil {
		return "", false
	}
	var size int64
	if _, err := fmt.Sscanf(string(record), "%s %d\n", &digest, &size); err != nil || len(digest) != 2*sha256.Size {
		return "", false
	}
	if info, err := os.Stat(path); err != nil || info.Size() != size {
		return "", false
	}
	return digest, true
}

// Fill calls fill unless all the files are cached. Commands that want the same
// files take turns, and those that come later find the work done.
func Fill(ctx context.Context, paths []string, fill func() error) error {
	if Has(paths...) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(paths[0]), 0o755); err != nil {
		return writeError(err)
	}
	lock := flock.New(paths[0] + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return writeError(err)
	}
	defer lock.Close()
	if Has(paths...) {
		return nil
	}
	return fill()
}

// Has reports whether all the files are cached.
func Has(paths ...string) bool {
	for _, path := range paths {
		if _, ok := Digest(path); !ok {
			return false
		}
	}
	return true
}

// Write caches what write produces, as an executable file. Call it from Fill.
func Write(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return writeError(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()

	hash := sha256.New()
	if err := write(io.MultiWriter(Writer(file), hash)); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return writeError(err)
	}
	if err := os.Remove(path + recordSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return writeError(err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return writeError(err)
	}
	record := fmt.Appendf(nil, "%s %d\n", hex.EncodeToString(hash.Sum(nil)), size)
	return writeError(atomicwriter.WriteFile(path+recordSuffix, record, 0o644))
}

// Copy is Write from a reader.
func Copy(path string, r io.Reader) error {
	return Write(path, func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// Writer classes the file's errors as local ones, so that a full disk is not
// reported as trouble with whatever was being read.
func Writer(file *os.File) io.Writer { return localWriter{file} }

type localWriter struct{ file *os.File }

func (w localWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, writeError(err)
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fault.LocalFile.Wrap(err, "cannot write to the cache")
}
