//go:build !windows

package filelock

import (
	"os"

	"github.com/gofrs/flock"
)

// removeAndUnlock removes the file while it is locked, so that it cannot be another's by then.
func removeAndUnlock(file *flock.Flock) {
	_ = os.Remove(file.Path())
	_ = file.Unlock()
}

func isBeingRemoved(error) bool { return false }
