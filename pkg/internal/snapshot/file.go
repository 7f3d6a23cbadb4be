package snapshot

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// An exported file is a tar archive, followed by the archive's SHA-256 as 32 bytes. The
// first member is the description, and the others are KIND/NAME for each file of a repository.
const (
	descriptionName = "dozekube-snapshot.json"
	maxDescription  = 256 << 20
)

// notePrefix begins the name of a file in the store that holds the path of a folder to remove, whose name ends with the file's.
const notePrefix = "dozekube-export-"

// workshop is a folder on the disk of path, for done to remove. If the command is killed, Tidy does that.
func (s *Store) workshop(path string) (dir string, done func(), err error) {
	note := filepath.Join(s.tmp(), notePrefix+rand.Text())
	dir, _ = filepath.Abs(filepath.Join(filepath.Dir(path), "."+filepath.Base(note))) // Mkdir reports what is wrong.
	_ = os.WriteFile(note, []byte(dir), 0o600)                                        // An export to another disk must work when this one is full.
	err = os.Mkdir(dir, 0o700)
	// On the store's own disk, nothing need lie among the user's files.
	if inside := filepath.Join(s.tmp(), filepath.Base(dir)); err == nil && os.Rename(dir, inside) == nil {
		dir = inside
	}
	return dir, func() { _, _ = os.RemoveAll(dir), os.Remove(note) }, err
}

// Export writes a snapshot to a file that only the user can read. The file appears whole or not at all.
func (s *Store) Export(ctx context.Context, snap *Snapshot, path string) error {
	dir, done, err := s.workshop(path)
	defer done()
	if err != nil {
		return fault.BadFile.Wrap(cause(err), "cannot write %s", path).Next("Name a file in a folder that you can write to.")
	}
	only := repository(dir)
	if err := only.create(dir); err != nil {
		return writeError(err, path)
	}
	args := []string{"copy", "--no-lock", "--from-repo", s.data().location(), "--from-insecure-no-password"}
	for _, tree := range snap.trees() {
		args = append(args, tree.ID)
	}
	if err := s.restic(ctx, only.location(), dir, args...); err != nil {
		return err
	}
	// restic gives its copies new IDs. With one key for all, the originals serve as well.
	for _, tree := range snap.trees() {
		data, err := os.ReadFile(s.data().path(treeFiles, tree.ID))
		if err != nil {
			return damaged(snap.Name, err)
		}
		if err := only.write(dir, treeFiles, tree.ID, bytes.NewReader(data)); err != nil {
			return writeError(err, path)
		}
	}
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return writeError(err, path)
	}
	if err = errors.Join(pack(ctx, file, snap, only), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	return writeError(err, path)
}

// cause leaves out the name of a temporary file.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// pack empties the repository as it goes, so that the disk never holds the data twice.
func pack(ctx context.Context, out io.Writer, snap *Snapshot, from repository) error {
	hash := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(out, hash))
	add := func(name string, size int64, content io.Reader) error {
		err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: snap.Created})
		if err == nil {
			_, err = io.Copy(archive, content)
		}
		return errors.Join(err, ctx.Err())
	}
	description, err := json.Marshal(snap)
	if err != nil {
		return err
	}
	if err := add(descriptionName, int64(len(description)), bytes.NewReader(description)); err != nil {
		return err
	}
	for _, kind := range contentKinds {
		entries, err := from.list(kind)
		if err != nil {
			return err
		}
		for _, e := range entries {
			file, err := os.Open(from.path(kind, e.Name))
			if err != nil {
				return err
			}
			if err := errors.Join(add(kind+"/"+e.Name, e.Size, file), file.Close(), os.Remove(file.Name())); err != nil {
				return err
			}
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	_, err = out.Write(hash.Sum(nil))
	return err
}

// Describe reads the start of an exported file.
func Describe(path string) (*Snapshot, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	archive := tar.NewReader(file)
	header, err := archive.Next()
	if err != nil || header.Name != descriptionName || header.Size > maxDescription {
		return nil, fault.DamagedSnapshot.New("%s is not a snapshot, or its start is damaged", path)
	}
	description, err := io.ReadAll(archive)
	if err != nil {
		return nil, broken(path, err)
	}
	return parse(path, description)
}

func openFile(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.BadFile.New("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.BadFile.Wrap(cause(err), "cannot read %s", path)
	}
	return file, nil
}

func broken(path string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.DamagedSnapshot.New("%s is cut short", path)
	}
	return damaged(path, err)
}

// Import checks all of the file that snap describes, and only then moves its data into the store. Put gives it a name.
// The store may then hold some data twice, or data with no name, until Prune or the next Tidy.
func (s *Store) Import(ctx context.Context, path string, snap *Snapshot) error {
	dir, err := os.MkdirTemp(s.tmp(), "")
	if err != nil {
		return writeError(err, s.dir)
	}
	defer os.RemoveAll(dir)
	only := repository(dir)
	if err := only.create(dir); err != nil {
		return writeError(err, s.dir)
	}
	if err := s.unpack(ctx, path, only); err != nil {
		return err
	}
	for _, tree := range snap.trees() {
		if !exists(only.path(treeFiles, tree.ID)) {
			return damaged(path, fault.DamagedSnapshot.New("%s is missing or not valid", treeFiles+"/"+tree.ID))
		}
	}
	// Other snapshots will share these pieces, so each must be what its name says.
	if err := s.restic(ctx, only.location(), dir, "check", "--read-data", "--no-lock"); fault.Is(err, fault.SnapshotFailed) && !errors.Is(err, errFull) {
		return damaged(path, err)
	} else if err != nil {
		return err
	}
	err = os.WriteFile(s.unpruned(), nil, 0o600)
	for _, kind := range contentKinds {
		var entries []entry
		if err == nil {
			entries, err = only.list(kind)
		}
		for _, e := range entries {
			if err == nil {
				err = s.data().take(only.path(kind, e.Name), kind, e.Name)
			}
		}
	}
	return writeError(err, s.dir)
}

func (s *Store) unpack(ctx context.Context, path string, to repository) error {
	file, err := openFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	for archive := tar.NewReader(io.TeeReader(file, hash)); ctx.Err() == nil; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return broken(path, err)
		} else if header.Name == descriptionName {
			continue
		}
		kind, name, _ := strings.Cut(header.Name, "/")
		if header.Typeflag != tar.TypeReg || !slices.Contains(contentKinds, kind) || !digestPattern.MatchString(name) {
			return broken(path, fault.DamagedSnapshot.New("%q does not belong in it", header.Name))
		}
		if err := to.write(s.tmp(), kind, name, archive); errors.Is(err, errDigest) || errors.Is(err, io.ErrUnexpectedEOF) {
			return broken(path, err)
		} else if err != nil {
			return writeError(err, s.dir)
		}
	}
	switch sum, err := io.ReadAll(io.LimitReader(file, sha256.Size+1)); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return broken(path, err)
	case len(sum) < sha256.Size:
		return broken(path, io.EOF)
	case !bytes.Equal(sum, hash.Sum(nil)):
		return broken(path, errDigest)
	}
	return nil
}
