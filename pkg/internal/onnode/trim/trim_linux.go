// Package trim gives back the part of a node's programs that only their start has needed, which is most of their files.
package trim

import (
	"context"
	"errors"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
	"github.com/dozekube/dozekube/pkg/internal/onnode/memory"
)

const (
	// quietTime is how long the node must have had little to do. A cluster that is made for one job is never trimmed during it.
	quietTime = 10 * time.Second
	// busyShare of one core is several times what an idle node uses.
	busyShare = 0.2
	window    = quietTime / 5
)

// Run waits until the node is quiet, and pages its programs out once. The kernel reads back what they go on to use.
func Run() error {
	f, err := freezer.Open(freezer.Mount, layout.RunDir)
	if errors.Is(err, freezer.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	awaitQuiet(f.CPU)
	// A node that may not page out works as well without.
	if err := memory.PageOutPrograms(context.Background(), f.Dirs()...); !memory.IsForbidden(err) {
		return err
	}
	return nil
}

// awaitQuiet takes the processor time that the node has used so far. This process freezes with the
// node, so a window that lasts far too long was a sleep, and whoever has ended that has work to do.
func awaitQuiet(used func() time.Duration) {
	for since, before := time.Now(), used(); time.Since(since) < quietTime; {
		began := time.Now()
		time.Sleep(window)
		now := used()
		if float64(now-before) > busyShare*float64(window) || time.Since(began) > 2*window {
			since = time.Now()
		}
		before = now
	}
}
