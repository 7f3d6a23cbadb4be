//go:build linux

package agent

import (
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// AwakeLock keeps the node awake for as long as a command has a shared flock
// on it. Unlike a session with the daemon, it outlasts the daemon's restart.
const AwakeLock = layout.RunDir + "/awake.lock"

// busyLimit bounds how long sleepstate.BusyLock puts off a sleep.
const busyLimit = 2 * time.Minute

// locks are how other programs on the node put off a sleep.
type locks struct {
	mu        sync.Mutex
	busySince time.Time
}

// take shuts those programs out until unlock, and lists the ones that came first.
func (l *locks) take() (unlock func(), reasons []sleep.Reason) {
	l.mu.Lock()
	awake, busy := flock.New(AwakeLock), flock.New(sleepstate.BusyLock)
	if ok, err := awake.TryLock(); err != nil {
		reasons = append(reasons, sleep.Because(sleep.Work, err.Error()))
	} else if !ok {
		reasons = append(reasons, sleep.Because(sleep.User, "a dozekube command"))
	}
	if ok, _ := busy.TryLock(); ok { // An error counts as busy, for the same bounded time.
		l.busySince = time.Time{}
	} else {
		if l.busySince.IsZero() {
			l.busySince = time.Now()
		}
		if time.Since(l.busySince) < busyLimit {
			reasons = append(reasons, sleep.Because(sleep.Routine, "a program on the node is busy"))
		}
	}
	return func() {
		awake.Close()
		busy.Close()
		l.mu.Unlock()
	}, reasons
}
