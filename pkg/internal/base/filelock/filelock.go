// Package filelock makes processes take turns. The kernel holds each lock, so
// it ends with its process and is never stale.
package filelock

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Lock is a held lock.
type Lock struct{ file *flock.Flock }

// Acquire takes the lock at path, whose folder must exist. Each time it finds
// another owner it calls waiting, which may be nil.
func Acquire(ctx context.Context, path string, waiting func()) (*Lock, error) {
	for refusals := 0; ; {
		file := flock.New(path, flock.SetPermissions(0o600))
		locked, err := file.TryLock()
		if err == nil && !locked {
			if waiting != nil {
				waiting()
			}
			err = block(ctx, file)
		}
		if isBeingRemoved(err) && refusals < 100 {
			refusals++
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, err
		}
		// Release removes the file, and a lock on a removed file shuts nobody out.
		held, err := file.Stat()
		if err != nil {
			_ = file.Unlock()
			return nil, err
		}
		if current, err := os.Stat(path); err == nil && os.SameFile(held, current) {
			return &Lock{file}, nil
		}
		_ = file.Unlock()
	}
}

// block waits in the kernel. That call cannot be cancelled, so a lock that
// arrives after ctx has ended is given back at once.
func block(ctx context.Context, file *flock.Flock) error {
	result := make(chan error)
	go func() {
		err := file.Lock()
		select {
		case result <- err:
		case <-ctx.Done():
			_ = file.Unlock()
		}
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release gives the lock up and removes its file. Calling it again does nothing.
func (l *Lock) Release() {
	if l.file.Locked() {
		removeAndUnlock(l.file)
	}
}
