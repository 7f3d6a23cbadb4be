// Package freezer stops and resumes a node's processes through the cgroup v2
// freezer, which hybrid hosts have too.
//
// A node is frozen from the outside in: first the components that act on
// their own, then pods, then the API server and etcd. So no probe meets a
// frozen pod and no pod meets a frozen API server. Thawing runs the other way.
package freezer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// Mount is where a node has its cgroups.
const Mount = "/sys/fs/cgroup"

// Cgroups, relative to the root of the v2 tree.
const (
	podsSlice   = "kubepods.slice"
	runtimeUnit = "system.slice/containerd.service"
)

// settleTime bounds the wait for one stage to stop. A process in
// uninterruptible I/O stops later, and does no harm meanwhile.
const settleTime = 250 * time.Millisecond

// ErrHeld means that the node is paused by hand, so only Release may change it.
var ErrHeld = errors.New("the cluster is paused by hand")

// ErrUnsupported means that the host mounts only cgroup v1.
var ErrUnsupported = errors.New("this host has no cgroup v2 tree, which pausing needs: boot it with systemd.unified_cgroup_hierarchy=1")

// Freezer is a node's cgroup tree. Its changes exclude those of other processes.
type Freezer struct {
	root   string
	runDir string
}

// Plan says which pods freeze with the components.
type Plan struct {
	AllPods bool
	PodUIDs []string
	// KeepAPI leaves the API server and etcd for FreezeAPI.
	KeepAPI bool
}

// Open finds the v2 tree at or under mount, and keeps its state in runDir.
func Open(mount, runDir string) (*Freezer, error) {
	for _, root := range []string{mount, filepath.Join(mount, "unified")} {
		if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err == nil {
			return &Freezer{root: root, runDir: runDir}, os.MkdirAll(runDir, 0o755)
		}
	}
	return nil, ErrUnsupported
}

// Check reports a kernel that has the v2 tree but not its freezer.
func (f *Freezer) Check() error {
	if _, err := os.Stat(filepath.Join(f.root, "init.scope", "cgroup.freeze")); err != nil {
		return fmt.Errorf("this kernel has no cgroup v2 freezer, which pausing needs: use Linux 5.8 or newer (%w)", err)
	}
	return nil
}

// Frozen reports whether the node's Kubernetes components are stopped.
func (f *Freezer) Frozen() bool { return stopped(f.path(layout.Slice)) }

// SliceDir is the folder that has a cgroup for each component.
func (f *Freezer) SliceDir() string { return f.path(layout.Slice) }

// Dirs are the cgroups of the components, the runtime and the pods.
func (f *Freezer) Dirs() []string {
	return []string{f.path(layout.Slice), f.path(runtimeUnit), f.path(podsSlice)}
}

// Held reports whether the node is paused by hand.
func (f *Freezer) Held() bool {
	_, err := os.Stat(f.holdFile())
	return err == nil
}

// Freeze stops the components and the planned pods. After an error the caller thaws.
func (f *Freezer) Freeze(ctx context.Context, plan Plan) error {
	return f.unlessHeld(func() error { return f.freeze(ctx, plan) })
}

// FreezeAPI stops the API server and etcd, and with them any other component that still runs.
func (f *Freezer) FreezeAPI(ctx context.Context) error {
	return f.unlessHeld(func() error { return stop(ctx, f.path(layout.Slice)) })
}

// SetPods stops the pods with these UIDs, and resumes all others.
func (f *Freezer) SetPods(ctx context.Context, uids []string) error {
	return f.unlessHeld(func() error {
		others := slices.DeleteFunc(f.pods(), func(dir string) bool { return slices.Contains(uids, podUID(dir)) })
		return errors.Join(set(false, others...), stop(ctx, f.podsWith(uids)...))
	})
}

// CPU is the time that a pod has run, and that it has waited for a processor.
type CPU struct{ Used, Waited time.Duration }

// PodCPU measures each of these pods. Waited stays 0 on a kernel that does not account for pressure.
func (f *Freezer) PodCPU(uids []string) map[string]CPU {
	pods := map[string]CPU{}
	for _, dir := range f.podsWith(uids) {
		if used, ok := cpuUsed(dir); ok {
			waited, _ := microseconds(filepath.Join(dir, "cpu.pressure"), "total=")
			pods[podUID(dir)] = CPU{used, waited}
		}
	}
	return pods
}

// CPU is the time that the components, the runtime and the pods have run.
func (f *Freezer) CPU() (all time.Duration) {
	for _, dir := range f.Dirs() {
		used, _ := cpuUsed(dir)
		all += used
	}
	return all
}

func cpuUsed(cgroup string) (time.Duration, bool) {
	return microseconds(filepath.Join(cgroup, "cpu.stat"), "usage_usec ")
}

// microseconds reads the number after the first occurrence of key in a file.
func microseconds(path, key string) (time.Duration, bool) {
	text, _ := os.ReadFile(path) // The pod may have gone.
	_, rest, _ := strings.Cut(string(text), key)
	var micros time.Duration
	_, err := fmt.Sscanf(rest, "%d", &micros)
	return micros * time.Microsecond, err == nil
}

// ThawAPI resumes the API server and etcd alone.
func (f *Freezer) ThawAPI() error {
	return f.unlessHeld(func() error { return set(false, f.path(layout.Slice)) })
}

// Thaw resumes everything, whoever froze it.
func (f *Freezer) Thaw() error { return f.unlessHeld(f.thaw) }

// SetRuntime stops or resumes containerd and its shims.
func (f *Freezer) SetRuntime(frozen bool) error {
	return f.unlessHeld(func() error { return set(frozen, f.path(runtimeUnit)) })
}

// Hold freezes the node until Release. Holding again can add pods to what is frozen.
func (f *Freezer) Hold(ctx context.Context, plan Plan) error {
	return f.locked(func() error {
		if err := os.WriteFile(f.holdFile(), nil, 0o644); err != nil {
			return err
		}
		if err := f.freeze(ctx, plan); err != nil {
			return errors.Join(err, f.release())
		}
		return nil
	})
}

// Release ends a hold, if there is one, and resumes everything.
func (f *Freezer) Release() error { return f.locked(f.release) }

func (f *Freezer) release() error {
	if err := os.Remove(f.holdFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.thaw()
}

func (f *Freezer) freeze(ctx context.Context, plan Plan) error {
	slice := f.path(layout.Slice)
	if _, err := os.Stat(slice); err != nil {
		return fmt.Errorf("the node's components are not running: %w", err)
	}
	pods := []string{f.path(podsSlice)}
	if !plan.AllPods {
		pods = f.podsWith(plan.PodUIDs)
	}
	stages := [][]string{f.clients(), pods, {slice}}
	if plan.KeepAPI {
		stages = stages[:2]
	}
	for _, stage := range stages {
		if err := stop(ctx, stage...); err != nil {
			return err
		}
	}
	return nil
}

// stop freezes cgroups, and waits for them to settle.
func stop(ctx context.Context, dirs ...string) error { return stopWithin(ctx, settleTime, dirs...) }

func stopWithin(ctx context.Context, limit time.Duration, dirs ...string) error {
	if err := set(true, dirs...); err != nil {
		return err
	}
	deadline := time.Now().Add(limit)
	for _, dir := range dirs {
		for !stopped(dir) && time.Now().Before(deadline) && ctx.Err() == nil {
			time.Sleep(500 * time.Microsecond)
		}
	}
	return ctx.Err()
}

func (f *Freezer) podsWith(uids []string) []string {
	return slices.DeleteFunc(f.pods(), func(dir string) bool { return !slices.Contains(uids, podUID(dir)) })
}

func (f *Freezer) thaw() error {
	return errors.Join(
		set(false, f.path(layout.Slice), f.path(runtimeUnit), f.path(podsSlice)),
		set(false, f.pods()...),
		set(false, f.clients()...))
}

// clients lists the units of the slice other than the API server and etcd.
func (f *Freezer) clients() []string {
	return slices.DeleteFunc(subgroups(f.path(layout.Slice)), func(dir string) bool {
		name := filepath.Base(dir)
		return name == "kube-apiserver.service" || name == "etcd.service"
	})
}

// pods lists the pods' slices. Guaranteed pods sit beside the other classes' folders.
func (f *Freezer) pods() []string {
	var pods []string
	for _, dir := range subgroups(f.path(podsSlice)) {
		if podUID(dir) != "" {
			pods = append(pods, dir)
		} else {
			pods = append(pods, subgroups(dir)...)
		}
	}
	return pods
}

// podUID returns the UID in the name of a pod's slice, or "" for another cgroup.
func podUID(dir string) string {
	_, uid, _ := strings.Cut(strings.TrimSuffix(filepath.Base(dir), ".slice"), "-pod")
	return strings.ReplaceAll(uid, "_", "-")
}

func (f *Freezer) path(cgroup string) string { return filepath.Join(f.root, cgroup) }

func (f *Freezer) holdFile() string {
	return filepath.Join(f.runDir, filepath.Base(sleepstate.HoldFile))
}

func (f *Freezer) locked(change func() error) error {
	lock := flock.New(filepath.Join(f.runDir, "freezer.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

func (f *Freezer) unlessHeld(change func() error) error {
	return f.locked(func() error {
		if f.Held() {
			return ErrHeld
		}
		return change()
	})
}

func subgroups(dir string) []string {
	entries, _ := os.ReadDir(dir) // A cgroup that does not exist has none.
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}

// set writes to every cgroup that still exists, even after an error.
func set(frozen bool, dirs ...string) error {
	value := "0"
	if frozen {
		value = "1"
	}
	var errs []error
	for _, dir := range dirs {
		file, err := os.OpenFile(filepath.Join(dir, "cgroup.freeze"), os.O_WRONLY, 0)
		if err == nil {
			_, err = file.WriteString(value)
			file.Close()
		}
		if err != nil {
			if _, gone := os.Stat(dir); gone == nil {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func stopped(dir string) bool {
	events, _ := os.ReadFile(filepath.Join(dir, "cgroup.events")) // Missing means not frozen.
	return bytes.Contains(events, []byte("frozen 1"))
}
