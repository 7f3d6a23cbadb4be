package snapshot

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// unpruned marks data that may belong to no snapshot, and staleIndex an index
// that may list files that are gone. Both are empty files, which a full disk takes.
func (s *Store) unpruned() string   { return filepath.Join(s.tmp(), "unpruned") }
func (s *Store) staleIndex() string { return s.data().path("dozekube-stale-index", "") }

// oldTmp is where the first release with snapshots worked.
func (s *Store) oldTmp() string { return filepath.Join(s.dir, ".tmp") }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// alone runs do while nobody uses the store, and first removes what killed commands
// have left. While another command uses it, alone waits if told to, or else does nothing.
func (s *Store) alone(ctx context.Context, wait bool, do func() error) error {
	if !s.data().exists() && !exists(s.tmp()) {
		return nil
	}
	lock := s.lock()
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked && wait {
		locked, err = lock.TryLockContext(ctx, lockPoll)
	}
	if !locked {
		return writeError(err, s.dir)
	}
	for _, note := range home.Left(s.tmp()) {
		if !strings.HasPrefix(note, notePrefix) {
			continue
		}
		if path, _ := os.ReadFile(filepath.Join(s.tmp(), note)); strings.HasSuffix(string(path), note) {
			_ = os.RemoveAll(string(path)) // A disk that is gone or read-only must not keep the store from being pruned.
		}
	}
	old := []string{`(etcd)?\d{6,10}|restic-temp-pack-\d+`}
	for _, pattern := range repositoryFiles {
		old = append(old, `\d+/`+pattern)
	}
	// Any lock of restic's own is that of a command that was killed.
	if err := errors.Join(home.Sweep(s.oldTmp(), old...), home.Sweep(string(s.data()), "locks/"+digest, tmpName+"/")); err != nil {
		return err
	}
	return do()
}

// Tidy removes what a killed command has left, in the store and beside the file that it was
// exporting. It downloads nothing, waits for nobody, and with nothing to do reads only two folders.
func (s *Store) Tidy(ctx context.Context) {
	if home.Left(s.tmp()) == nil && home.Left(s.oldTmp()) == nil {
		return
	}
	offline := *s
	offline.parts.Offline = true
	if exists(s.unpruned()) {
		_ = offline.Prune(ctx, false) // The command that tidies has a job of its own.
	} else {
		_ = s.alone(ctx, false, func() error { return nil })
	}
}

// Prune frees the space that no snapshot needs, even on a full disk. While another
// command uses the store it waits if told to, and otherwise leaves that to a later call.
func (s *Store) Prune(ctx context.Context, wait bool) error {
	return s.alone(ctx, wait, func() error {
		refs, err := s.all()
		if err != nil {
			return err
		} else if len(refs) == 0 {
			return s.data().remove()
		}
		if err := s.forget(refs); err != nil {
			return err
		}
		if err := s.repack(ctx); !errors.Is(err, errFull) {
			return err
		}
		if err := s.makeRoom(ctx); !errors.Is(err, errCramped) {
			return err
		} else if wait {
			s.parts.UI.Info("The disk has no room to rewrite the files that unused data shares with other snapshots. A later deletion frees that part.")
		}
		return nil
	})
}

// forget removes the trees that none of refs needs.
func (s *Store) forget(refs []Ref) error {
	needed := map[string]bool{}
	for _, ref := range refs {
		snap, err := s.Get(ref.Profile, ref.Name)
		if err != nil {
			return err // Nobody knows what data it needs.
		}
		for _, tree := range snap.trees() {
			needed[tree.ID] = true
		}
	}
	trees, err := s.data().list(treeFiles)
	for _, tree := range trees {
		if err == nil && !needed[tree.Name] {
			err = os.Remove(s.data().path(treeFiles, tree.Name))
		}
	}
	return writeError(err, s.dir)
}

// repack is restic's prune, which writes a lock, packs and an index before it removes anything.
func (s *Store) repack(ctx context.Context, flags ...string) error {
	if err := os.MkdirAll(s.tmp(), 0o700); err != nil {
		return writeError(err, s.dir)
	}
	if err := s.mendIndex(ctx); err != nil {
		return err
	}
	return s.restic(ctx, s.data().location(), s.tmp(), append([]string{"prune"}, flags...)...)
}

func (s *Store) mendIndex(ctx context.Context) error {
	if !exists(s.staleIndex()) {
		return nil
	}
	if err := s.restic(ctx, s.data().location(), s.tmp(), "repair", "index"); err != nil {
		return err
	}
	return writeError(os.Remove(s.staleIndex()), s.dir)
}

var errCramped = errors.New("no room to repack")

// makeRoom removes the packs that are wholly unused, and then repacks the others
// a few at a time, in the room that this gives. It fails with errCramped if some do not fit.
func (s *Store) makeRoom(ctx context.Context) error {
	const onePack = 20 << 20
	full := s.data().size()
	if err := s.dropUnusedPacks(ctx); err != nil {
		return err
	}
	for {
		before := s.data().size()
		err := s.repack(ctx, "--max-repack-size", strconv.FormatInt(onePack+(full-before)/2, 10))
		if errors.Is(err, errFull) {
			if err := s.dropUnusedPacks(ctx); err != nil { // Those that it had begun to write.
				return err
			}
			if err := s.mendIndex(ctx); err != nil && !errors.Is(err, errFull) {
				return err
			}
			return errCramped
		}
		if err != nil || before-s.data().size() < 1<<20 {
			return err
		}
	}
}

// dropUnusedPacks writes nothing. restic prunes a view of the store in which only the removal of a pack takes effect.
func (s *Store) dropUnusedPacks(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	secret := "/" + rand.Text() // Other users can reach the port.
	server := &http.Server{Handler: http.StripPrefix(secret, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pack, isPack := strings.CutPrefix(r.URL.Path, "/"+packFiles+"/")
		switch {
		case r.Method == http.MethodGet || r.Method == http.MethodHead:
			restHandler{s, fail}.ServeHTTP(w, r)
		case !isPack:
			_, _ = io.Copy(io.Discard, r.Body)
		case r.Method != http.MethodDelete || !digestPattern.MatchString(pack):
			fail(fault.SnapshotFailed.New("%s", "restic prune: "+r.Method+" "+r.URL.Path))
			w.WriteHeader(http.StatusForbidden)
		default:
			err := os.WriteFile(s.staleIndex(), nil, 0o600)
			if err == nil {
				err = os.Remove(s.data().path(packFiles, pack))
			}
			if err != nil {
				fail(writeError(err, s.dir))
			}
		}
	}))}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	return s.restic(ctx, "rest:http://"+listener.Addr().String()+secret+"/", s.tmp(), "prune", "--max-repack-size", "0")
}

// Purge removes every snapshot and the store's own files.
func (s *Store) Purge(ctx context.Context) error {
	refs, err := s.all()
	if err != nil {
		return err
	}
	var ours []Ref
	for _, ref := range refs {
		data, _ := os.ReadFile(s.path(ref.Profile, ref.Name))
		if _, err := parse(s.path(ref.Profile, ref.Name), data); fault.Is(err, fault.NewerFormat) {
			return err
		} else if err == nil || bytes.HasPrefix(data, []byte(`{"Version":1,"Name":`)) {
			ours = append(ours, ref)
		}
	}
	for _, ref := range ours {
		if err := home.Sweep(filepath.Join(s.dir, ref.Profile), regexp.QuoteMeta(ref.Name+".json")); err != nil {
			return err
		}
	}
	if err := s.alone(ctx, true, s.data().remove); err != nil {
		return err
	}
	return home.Sweep(s.dir, `[a-z0-9-]+/\.tmp-.+\.json\d+`, `\.lock`)
}
