// Package runs records the clusters that exist only for `run`: those in use, and the spares.
// A profile with no record here is an ordinary one.
//
// Each such cluster has a keeper, which is a process that deletes it in the end, and for a time a user, which is the
// command that has taken it. Both hold a kernel lock, so any command can tell what a killed one has left.
package runs

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// State says what a cluster is for. It only ever moves down this list.
type State string

// The states.
const (
	Spare State = "spare"
	InUse State = "in use"
	// Ended is a cluster that is being deleted.
	Ended State = "ended"
)

// Identity is two digests of a request.
type Identity struct {
	// Request covers what the user has typed or set, and Content all that this comes to:
	// files, addons, images and dozekube itself.
	Request, Content string
}

// Record is what is known of one cluster besides its profile, which need not exist yet.
type Record struct {
	Name    string
	State   State
	Created time.Time
	// Transient has the cluster's snapshots deleted with it.
	Transient bool `json:",omitempty"`

	// The rest is set only for a cluster that began as a spare.

	Identity Identity  `json:",omitzero"`
	Expires  time.Time `json:",omitzero"`
	// Made is set once the cluster is complete.
	Made bool `json:",omitempty"`
	// AutoPause is the entry of that addon as the request has it, while another takes its place.
	AutoPause *profile.Addon `json:",omitempty"`
}

// Expired goes by the calendar, as timers stand still in a laptop that is shut.
func (r Record) Expired() bool { return r.State == Spare && time.Now().After(r.Expires) }

const namePattern = `run-[0-9a-f]{8}`

var isName = regexp.MustCompile("^" + namePattern + "$").MatchString

// NewName returns a profile name that nothing has.
func NewName() string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return "run-" + hex.EncodeToString(random[:])
}

// Store is the records of one home.
type Store struct{ dir string }

// Open reads and creates nothing.
func Open(dirs home.Dirs) Store { return Store{filepath.Join(dirs.Home, "runs")} }

func (s Store) path(name, kind string) string { return filepath.Join(s.dir, name+"."+kind) }

// Get waits for nobody. A record that is damaged counts as Ended, so that its cluster is not left behind.
func (s Store) Get(name string) (r Record, found bool) {
	if !isName(name) {
		return r, false
	}
	data, err := os.ReadFile(s.path(name, "json"))
	if err != nil {
		return r, false
	}
	if json.Unmarshal(data, &r) != nil || r.Name != name {
		r = Record{Name: name, State: Ended}
	}
	return r, true
}

// IsSpare reports whether the profile of this name waits for a run to take it.
func (s Store) IsSpare(name string) bool {
	r, _ := s.Get(name)
	return r.State == Spare
}

// List returns all records, oldest first.
func (s Store) List() (all []Record) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			if r, found := s.Get(name); found {
				all = append(all, r)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Record) int { return a.Created.Compare(b.Created) })
	return all
}

// Turn is the right to change the records.
type Turn struct{ Store }

// Change runs do while no other process changes a record.
func (s Store) Change(ctx context.Context, do func(Turn) error) error {
	lock, err := s.acquire(ctx, s.path("records", "lock"))
	if err != nil {
		return err
	}
	defer lock.Release()
	return do(Turn{s})
}

// TurnToMake waits until no other spare is being made, so that a laptop has cores left for the tests.
func (s Store) TurnToMake(ctx context.Context) (*filelock.Lock, error) {
	return s.acquire(ctx, s.path("making", "lock"))
}

// Put stores a record in one step.
func (t Turn) Put(r Record) error {
	data, err := json.Marshal(r)
	if err == nil {
		err = safefile.WritePrivate(t.path(r.Name, "json"), data)
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", t.path(r.Name, "json"))
	}
	return nil
}

// Update edits a record, if it still exists, and returns it as it then is.
func (s Store) Update(ctx context.Context, name string, edit func(*Record)) (r Record, err error) {
	if _, found := s.Get(name); !found {
		return r, nil // The home may be gone, and must not be made again.
	}
	err = s.Change(ctx, func(t Turn) error {
		var found bool
		if r, found = t.Get(name); !found {
			return nil
		}
		edit(&r)
		return t.Put(r)
	})
	return r, err
}

// Remove forgets a record. Its profile, if that still exists, is then an ordinary one.
func (s Store) Remove(ctx context.Context, name string) error {
	return s.Change(ctx, func(Turn) error {
		// Windows keeps a file that is open, which does no harm.
		_, _ = os.Remove(s.path(name, string(User))), os.Remove(s.path(name, string(Keeper)))
		return home.Sweep(s.dir, name+`\.json`)
	})
}

// NoteFailure leaves word for the next run of why a spare could not be made.
func (s Store) NoteFailure(id Identity, text string) {
	_ = safefile.WritePrivate(s.path(id.Request, "failure"), []byte(text)) // There is nobody else to tell.
}

// TakeFailure returns the note for a request, once.
func (s Store) TakeFailure(id Identity) string {
	text, _ := os.ReadFile(s.path(id.Request, "failure"))
	_ = os.Remove(s.path(id.Request, "failure"))
	return string(text)
}

// Purge removes what is left in a home that has no profile any more.
func (s Store) Purge() error {
	return home.Sweep(s.dir, namePattern+`\.(json|user|keeper)`, `\.tmp-`+namePattern+`\.json\d+`, `[0-9a-f]{32}\.failure`, `(records|making)\.lock`)
}
