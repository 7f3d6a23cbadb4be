package snapshot

import (
	"archive/tar"
	"bytes"
	"context"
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

// scratch is an empty repository, for the caller to remove.
func (s *Store) scratch() (repository, error) {
	dir, err := os.MkdirTemp(s.tmp(), "")
	if err == nil {
		err = repository(dir).create(s.tmp())
	}
	return repository(dir), writeError(err, s.dir)
}

// Export writes a snapshot to a file that only the user can read. The file appears whole or not at all.
func (s *Store) Export(ctx context.Context, snap *Snapshot, path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fault.BadFile.Wrap(cause(err), "cannot write %s", path).Next("Name a file in a folder that you can write to.")
	}
	defer os.Remove(file.Name())
	defer file.Close()
	only, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(string(only))
	if err := s.copyTrees(ctx, snap, s.data(), only); err != nil {
		return err
	}
	if err = pack(ctx, file, snap, only); err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	if err == nil {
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
			if err := errors.Join(add(kind+"/"+e.Name, e.Size, file), file.Close()); err != nil {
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

// Import checks all of the file that snap describes, and only then adds its data to the store. Put gives it a name.
func (s *Store) Import(ctx context.Context, path string, snap *Snapshot) error {
	only, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(string(only))
	if err := s.unpack(ctx, path, only); err != nil {
		return err
	}
	for _, tree := range snap.trees() {
		if _, err := os.Stat(only.path(treeFiles, tree.ID)); err != nil {
			return damaged(path, fault.DamagedSnapshot.New("%s is missing or not valid", treeFiles+"/"+tree.ID))
		}
	}
	if err := s.restic(ctx, only, "check", "--no-lock"); fault.Is(err, fault.SnapshotFailed) {
		return damaged(path, err)
	} else if err != nil {
		return err
	}
	return s.copyTrees(ctx, snap, only, s.data())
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
	switch digest, err := io.ReadAll(io.LimitReader(file, sha256.Size+1)); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return broken(path, err)
	case len(digest) < sha256.Size:
		return broken(path, io.EOF)
	case !bytes.Equal(digest, hash.Sum(nil)):
		return broken(path, errDigest)
	}
	return nil
}
