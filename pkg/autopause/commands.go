//go:build linux

package autopause

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/autopause/internal/agent"
	"github.com/dozekube/dozekube/pkg/autopause/internal/keepready"
	"github.com/dozekube/dozekube/pkg/autopause/internal/release"
	"github.com/dozekube/dozekube/pkg/autopause/internal/wait"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
	"github.com/dozekube/dozekube/pkg/internal/onnode/memory"
)

// apiTimeout bounds a call to an API server or a runtime that may be broken.
const apiTimeout = 20 * time.Second

// markedFile outlasts a reboot, as does the keep-ready mark of a pause by hand that it stands for.
const markedFile = layout.DataDir + "/marked-asleep"

func printStatus(ctx context.Context, stdout io.Writer) error {
	status, err := askDaemon(ctx, requestStatus)
	if err != nil && !errors.Is(err, errNoDaemon) {
		return err
	}
	if f, err := freezer.Open(freezer.Mount, layout.RunDir); err == nil {
		status.Held, status.Frozen = f.Held(), f.Frozen()
		status.MemoryBytes, status.MemoryReleased = memory.InUse(f.Dirs()...), status.MemoryReleased || release.Pending()
	}
	if status.Held || !status.Enabled && status.Frozen {
		status.State, status.PausesIn, status.KeptAwakeBy, status.Suggestion = sleepstate.Paused, "", nil, ""
		status.SuggestionFor, status.HostConnected = "", false
	} else if !status.Enabled {
		status.State = sleepstate.Awake
	}
	if status.KeptAwakeBy == nil {
		status.KeptAwakeBy = []string{}
	}
	if status.FrozenPods == nil {
		status.FrozenPods = []sleepstate.FrozenPod{}
	}
	return json.NewEncoder(stdout).Encode(status.Status)
}

func printGoroutines(ctx context.Context, stdout io.Writer) error {
	status, err := askDaemon(ctx, requestStatus)
	if err == nil {
		_, err = fmt.Fprintln(stdout, status.Goroutines)
	}
	return err
}

func hold(ctx context.Context, f *freezer.Freezer, allPods bool) error {
	if err := f.Check(); err != nil {
		return err
	}
	plan := freezer.Plan{AllPods: allPods}
	if f.Held() {
		return f.Hold(ctx, plan)
	}
	// Starting from a node that is awake leaves the daemon nothing to undo.
	unlock, err := wake(ctx, f)
	if err != nil {
		return err
	}
	defer unlock()
	if !allPods {
		if plan.PodUIDs, err = podsToFreeze(ctx); err != nil {
			log.Printf("pods labelled to freeze keep running: %v", err)
		}
	}
	// A cluster whose API is broken can still be paused.
	if err := os.WriteFile(markedFile, nil, 0o600); err != nil {
		log.Printf("a reboot would leave nodes marked as asleep: %v", err)
	}
	if err := withNodesAPI(ctx, keepready.Mark); err != nil {
		log.Printf("nodes may be NotReady for a moment after the pause: %v", err)
	}
	if err := f.Hold(ctx, plan); err != nil {
		unmarkNodes(context.WithoutCancel(ctx))
		return err
	}
	return nil
}

// podsToFreeze asks the runtime, as a worker may find the API server frozen already.
func podsToFreeze(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, layout.BinDir+"/crictl", "--runtime-endpoint=unix://"+layout.ContainerdSocket,
		"pods", "--output=json", "--label="+layout.AutoPauseLabel+"="+layout.AutoPauseFreeze).Output()
	if err != nil {
		return nil, fmt.Errorf("crictl: %w", err)
	}
	var pods struct {
		Items []struct{ Metadata struct{ UID string } }
	}
	if err := json.Unmarshal(out, &pods); err != nil {
		return nil, fmt.Errorf("crictl: %w", err)
	}
	var uids []string
	for _, pod := range pods.Items {
		uids = append(uids, pod.Metadata.UID)
	}
	return uids, nil
}

func unpause(ctx context.Context, f *freezer.Freezer) error {
	// The lock stops the daemon from starting a sleep whose keep-ready mark would be removed here.
	unlock, err := lockAwake()
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(restoreControlPlane(ctx, f), f.Release()); err != nil {
		return err
	}
	_, _ = askDaemon(ctx, requestWake) // All is thawed, with or without a daemon.
	unmarkNodes(ctx)
	return nil
}

func recoverNode(ctx context.Context, f *freezer.Freezer) error {
	if err := f.Thaw(); errors.Is(err, freezer.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	unmarkNodes(ctx)
	return nil
}

func keepAwake(ctx context.Context, f *freezer.Freezer, stdin io.Reader, stdout io.Writer) error {
	unlock, err := wake(ctx, f)
	if err != nil {
		return err
	}
	defer unlock()
	err = announceAwake(ctx, stdin, stdout)
	// The interval counts from here. With no daemon there is none to count.
	_, _ = askDaemon(context.WithoutCancel(ctx), requestWake)
	return err
}

func announceAwake(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	if _, err := fmt.Fprintln(stdout, "awake"); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, stdin) // A broken input ends it just as well.
		close(ended)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return nil
}

// wake thaws the node, and keeps the daemon from freezing it until unlock.
func wake(ctx context.Context, f *freezer.Freezer) (unlock func(), err error) {
	if f.Held() {
		return nil, freezer.ErrHeld
	}
	if unlock, err = lockAwake(); err != nil {
		return nil, err
	}
	if err := restoreControlPlane(ctx, f); err != nil {
		unlock()
		return nil, err
	}
	if _, err := askDaemon(ctx, requestWake); err != nil {
		if err := f.Thaw(); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// restoreControlPlane must come before a command thaws anything. It returns at once unless units are stopped.
func restoreControlPlane(ctx context.Context, f *freezer.Freezer) error {
	if !release.Pending() {
		return nil
	}
	_, _ = askDaemon(ctx, requestWake) // With no daemon, Recover does the work.
	return release.Recover(ctx, f)
}

func lockAwake() (unlock func(), err error) {
	lock := flock.New(agent.AwakeLock)
	return func() { lock.Close() }, lock.RLock()
}

// unmarkNodes only logs a failure, since the API server may be stopped or starting.
func unmarkNodes(ctx context.Context) {
	if err := unmark(ctx); err != nil && !errors.Is(err, syscall.ECONNREFUSED) {
		log.Printf("nodes are still marked as asleep: %v", err)
	}
}

func unmark(ctx context.Context) error {
	if err := withNodesAPI(ctx, keepready.Unmark); err != nil {
		return err
	}
	return os.RemoveAll(markedFile)
}

// unmarkAfterBoot ends the mark of a pause by hand that a reboot has ended. The
// API server has only just started, and refuses everyone until it has read its roles.
func unmarkAfterBoot(ctx context.Context, f *freezer.Freezer) error {
	if _, err := os.Stat(markedFile); errors.Is(err, fs.ErrNotExist) || f.Held() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*apiTimeout)
	defer cancel()
	for {
		if err := unmark(ctx); err == nil || !wait.For(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// withNodesAPI changes the keep-ready mark from the control plane, and does nothing on a worker.
func withNodesAPI(ctx context.Context, change func(context.Context, *kubeapi.Client) error) error {
	api, err := kubeapi.Load(sleepstate.Kubeconfig)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return change(ctx, api)
}
