package filelock

import (
	"errors"
	"os"

	"github.com/gofrs/flock"
	"golang.org/x/sys/windows"
)

// removeAndUnlock closes the file first. Windows removes no file that is open, so one that another has taken meanwhile stays.
func removeAndUnlock(file *flock.Flock) {
	_ = file.Unlock()
	_ = os.Remove(file.Path())
}

// isBeingRemoved reports whether opening a file may have failed only because its last owner is removing it.
func isBeingRemoved(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
