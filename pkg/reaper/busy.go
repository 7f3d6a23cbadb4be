package reaper

import (
	"log"

	"github.com/gofrs/flock"
)

// busyLock holds off sleep: auto-pause freezes only while it has this file
// locked exclusively. The kernel releases the lock if the reaper dies.
type busyLock struct {
	file *flock.Flock
	log  *log.Logger
}

func newBusyLock(path string, logger *log.Logger) busyLock {
	return busyLock{flock.New(path), logger}
}

// set costs nothing when it changes nothing. Removal goes on after a failure,
// which at worst lets the cluster sleep early.
func (b busyLock) set(busy bool) {
	change := b.file.Unlock
	if busy {
		change = b.file.RLock
	}
	if err := change(); err != nil {
		b.log.Printf("cannot use %s: %v", b.file.Path(), err)
	}
}
