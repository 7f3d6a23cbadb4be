package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Store is the snapshots of all profiles in a home:
//
//	snapshots/PROFILE/NAME.json    a Snapshot, written when all its data is stored
//	snapshots/.data                a restic repository
//	snapshots/.data/dozekube-tmp   what commands are working on
//
// Whoever changes a profile's snapshots holds the profile's lock.
type Store struct {
	parts bundle.Options
	dir   string
}

// Open reads nothing yet. parts says where restic comes from.
func Open(parts bundle.Options) *Store {
	return &Store{parts: parts, dir: parts.Dirs.Snapshots()}
}

func (s *Store) data() repository { return repository(filepath.Join(s.dir, ".data")) }

const tmpName = "dozekube-tmp"

func (s *Store) tmp() string { return s.data().path(tmpName, "") }

func (s *Store) path(owner, name string) string { return filepath.Join(s.dir, owner, name+".json") }

func (s *Store) lock() *flock.Flock {
	return flock.New(filepath.Join(s.dir, ".lock"), flock.SetPermissions(0o600))
}

const lockPoll = 50 * time.Millisecond

// errFull is the cause of every failure for lack of space.
const errFull = syscall.ENOSPC

// saysFull knows the words of Unix and of Windows, as this program and restic quote them.
var saysFull = regexp.MustCompile(`no space left on device|quota exceeded|not enough space on the disk`).MatchString

func writeError(err error, path string) error {
	if err == nil {
		return nil
	} else if saysFull(err.Error()) {
		return fault.LocalFile.Wrap(errFull, "cannot write %s", path)
	}
	return fault.LocalFile.Wrap(err, "cannot write %s", path)
}

// Use makes the store ready to take and give data, and keeps Prune out until release.
func (s *Store) Use(ctx context.Context) (release func(), err error) {
	if exists(s.data().path(configFile, "")) && !s.data().exists() {
		return nil, fault.BadFile.New("dozekube did not write %s", string(s.data())).Next("Move it away, or set DOZEKUBE_HOME to another folder.")
	}
	lock := s.lock()
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		_, err = lock.TryRLockContext(ctx, lockPoll)
	}
	if err == nil && exists(s.staleIndex()) && s.data().exists() {
		// A save would leave out the data that the index wrongly lists.
		_ = lock.Close()
		if err := s.alone(ctx, true, func() error { return s.mendIndex(ctx) }); err != nil {
			return nil, err
		}
		return s.Use(ctx)
	}
	if err == nil {
		err = os.MkdirAll(s.tmp(), 0o700)
	}
	if err == nil {
		err = s.data().create(s.tmp())
	}
	if err != nil {
		_ = lock.Close()
		return nil, writeError(err, s.dir)
	}
	return func() { _ = lock.Close() }, nil
}

// Has reports whether a profile has a snapshot of this name, even a damaged one.
func (s *Store) Has(owner, name string) bool {
	_, err := os.Stat(s.path(owner, name))
	return err == nil
}

// Get reads one snapshot of a profile.
func (s *Store) Get(owner, name string) (*Snapshot, error) {
	path := s.path(owner, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing(owner, name)
	} else if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", path)
	}
	return parse(path, data)
}

func missing(owner, name string) error {
	return fault.NoSnapshot.New("profile %s has no snapshot %q", owner, name)
}

// Put stores a description under a name, in one step.
func (s *Store) Put(owner, name string, snap *Snapshot) error {
	data, err := json.Marshal(snap)
	if err == nil {
		err = safefile.WritePrivate(s.path(owner, name), data)
	}
	return writeError(err, s.path(owner, name))
}

// Remove leaves the snapshot's data for Prune.
func (s *Store) Remove(owner, name string) error {
	if isForeign(s.path(owner, name)) {
		return missing(owner, name)
	}
	if err := os.Remove(s.path(owner, name)); errors.Is(err, fs.ErrNotExist) {
		return missing(owner, name)
	} else if err != nil {
		return fault.LocalFile.Wrap(err, "cannot delete %s", s.path(owner, name))
	}
	return home.Sweep(filepath.Join(s.dir, owner))
}

// isForeign holds for a whole JSON file that is nothing like a description, which another program has put in the home.
func isForeign(path string) bool {
	data, _ := os.ReadFile(path)
	return !bytes.Contains(data, []byte(`"Version"`)) && !bytes.Contains(data, []byte(`"Nodes"`)) && json.Valid(data)
}

// Ref names a snapshot among those of all profiles.
type Ref struct{ Profile, Name string }

func (r Ref) String() string { return r.Name + "@" + r.Profile }

// ParseRef reads NAME@PROFILE, or a NAME of the asking profile's.
func ParseRef(asking, text string) (Ref, error) {
	name, owner, named := strings.Cut(text, "@")
	if !named {
		owner = asking
	}
	return Ref{owner, name}, cmp.Or(ValidateName(name), profile.ValidateName(owner))
}

// List names the snapshots of a profile, or of all if owner is empty.
func (s *Store) List(owner string) ([]Ref, error) {
	refs, err := s.all()
	return slices.DeleteFunc(refs, func(r Ref) bool { return ValidateName(r.Name) != nil || r.Profile != cmp.Or(owner, r.Profile) }), err
}

func (s *Store) all() (refs []Ref, err error) {
	owners, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, owner := range owners {
		if err != nil || !owner.IsDir() || profile.ValidateName(owner.Name()) != nil {
			continue
		}
		var files []fs.DirEntry
		files, err = os.ReadDir(filepath.Join(s.dir, owner.Name()))
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), ".json"); ok && !file.IsDir() && !isForeign(s.path(owner.Name(), name)) {
				refs = append(refs, Ref{owner.Name(), name})
			}
		}
	}
	if err != nil {
		return nil, fault.LocalFile.Wrap(err, "cannot read %s", s.dir)
	}
	return refs, nil
}

// Find looks up NAME@PROFILE or NAME. A bare name is the asking profile's own, or else the only one of that name.
func (s *Store) Find(asking, text string) (*Snapshot, error) {
	refs, err := s.List("")
	if err != nil {
		return nil, err
	}
	var found []string
	var ref Ref
	for _, r := range refs {
		if r == (Ref{asking, text}) || r.String() == text {
			return s.Get(r.Profile, r.Name)
		} else if r.Name == text {
			ref, found = r, append(found, r.String())
		}
	}
	switch len(found) {
	case 0:
		return nil, fault.NoSnapshot.New("%q is neither a snapshot nor a file", text).Next("See the snapshots with: dozekube snapshot list --all")
	case 1:
		return s.Get(ref.Profile, ref.Name)
	}
	return nil, fault.BadValue.New("several profiles have a snapshot %q", text).Next("Use one of: %s", strings.Join(found, ", "))
}
