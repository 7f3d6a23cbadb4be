package reaper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
)

const (
	statusFile = "status.json"
	// aliveFile is locked for as long as the daemon lives, frozen or not.
	aliveFile = "daemon.lock"
)

// status is what `pod-reaper status` prints. Fields are only ever added.
type status struct {
	Concurrency int
	// Removed counts pods since the node started.
	Removed int
	// Watching is false while the API server cannot be reached.
	Watching bool
}

// board publishes the status as a file, since a frozen daemon answers no socket.
type board struct {
	path  string
	alive *flock.Flock
	log   *log.Logger

	mu     sync.Mutex
	status status
}

// openBoard publishes a first status, carrying on the previous daemon's count.
func openBoard(dir string, concurrency int, logger *log.Logger) (*board, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	b := &board{path: filepath.Join(dir, statusFile), alive: flock.New(filepath.Join(dir, aliveFile)), log: logger}
	if err := b.alive.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", b.alive.Path(), err)
	}
	var previous status
	if data, err := os.ReadFile(b.path); err == nil {
		_ = json.Unmarshal(data, &previous) // A damaged count starts again from zero.
	}
	b.status = status{Concurrency: concurrency, Removed: previous.Removed}
	if err := b.write(); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *board) update(change func(*status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.status)
	if err := b.write(); err != nil {
		b.log.Printf("cannot publish the status: %v", err)
	}
}

func (b *board) write() error {
	data, err := json.Marshal(b.status)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(b.path, append(data, '\n'), 0o644)
}

func (b *board) close() { _ = b.alive.Unlock() }

// printStatus fails unless a daemon is there to stand behind the file.
func printStatus(w io.Writer, dir string) error {
	alive := flock.New(filepath.Join(dir, aliveFile))
	defer alive.Close()
	switch free, err := alive.TryRLock(); {
	case free, errors.Is(err, fs.ErrNotExist):
		return errors.New("the daemon is not running; see: journalctl -u pod-reaper")
	case err != nil:
		return err
	}
	data, err := os.ReadFile(filepath.Join(dir, statusFile))
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
