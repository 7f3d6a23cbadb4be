//go:build linux

package autopause

import (
	"context"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/memory"
	"github.com/dozekube/dozekube/pkg/autopause/internal/release"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

var (
	// controlPlaneStarting lets the controllers act on the waking call before the next sleep.
	controlPlaneStarting = sleepstate.Working("the control plane is starting")
	// byKeepAlive is the cause of a wake that would have been a brief thaw, had the API server been there.
	byKeepAlive = countdown.Cause{Name: "a client that needs an answer"}
)

func pageOut(f *freezer.Freezer) func(context.Context) error {
	return func(ctx context.Context) error { return memory.PageOut(ctx, f.Dirs()...) }
}

func newLeaderMemory(o options, f *freezer.Freezer, touch func(countdown.Cause)) *release.Releaser {
	return release.New(release.Config{
		After: o.releaseAfter, PageOut: pageOut(f),
		ControlPlane: &release.Units{Freezer: f, AwakeLock: agent.AwakeLock, Check: release.NoHostClient(f.Owners(), o.peers())},
		Wake:         func(cause string) { touch(countdown.Cause{Name: cause}) },
	})
}

func newWorkerMemory(o options, f *freezer.Freezer) *release.Releaser {
	return release.New(release.Config{After: o.releaseAfter, PageOut: pageOut(f)})
}

// askBriefThaw has no use while the API server is stopped, as no connection piles up for it then.
func (l *leader) askBriefThaw() {
	if !l.memory.State().Stopped {
		l.countdown.ThawBriefly()
	}
}

// restoreAtExit leaves no stopped unit behind, and no release that is still to come.
func (l *leader) restoreAtExit() {
	l.memory.Waking()
	l.thawAPI()
	l.memory.Restore()
}

// awaitAPI holds back a thaw that the control plane did not ask for, as when its
// daemon has died, for as long as a stopped API server keeps a call waiting.
func (w *worker) awaitAPI() {
	// For a moment, until another process has taken over the port, calls are refused.
	const takeOverTime = time.Second
	if !w.memory.State().Released {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), apiTimeout)
	defer cancel()
	for start := time.Now(); w.api.Get(ctx, "/version", new(struct{})) != nil; {
		if time.Since(start) > takeOverTime || !pause(ctx, takeOverTime/20) {
			return
		}
	}
}

func describeMemory(r *release.Releaser, status *sleepstate.Status) {
	state := r.State()
	status.MemoryReleased, status.MemoryKeptBy = state.Released, state.KeptBy
}

// measureMemory adds what holds with or without a daemon.
func measureMemory(f *freezer.Freezer, status *sleepstate.Status) {
	status.MemoryBytes = memory.InUse(f.Dirs()...)
	status.MemoryReleased = status.MemoryReleased || release.Pending()
}

// restoreControlPlane must come before a command thaws anything. It returns at once unless units are stopped.
func restoreControlPlane(ctx context.Context, f *freezer.Freezer) error {
	if !release.Pending() {
		return nil
	}
	_, _ = askDaemon(ctx, requestWake) // With no daemon, Recover does the work.
	return release.Recover(ctx, f)
}
