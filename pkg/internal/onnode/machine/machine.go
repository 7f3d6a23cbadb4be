//go:build linux

// Package machine is a node as the program on it sees it: files, mounts and other programs.
package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Machine takes paths as the node has them.
type Machine struct {
	// Root is the folder that stands for the node's root in a test.
	Root string
	System
}

// System is what a folder cannot stand for.
type System interface {
	// Mounts lists the mounts in the order in which they were made.
	Mounts() ([]Mount, error)
	// Bind mounts a path, and the mounts in it, at another.
	Bind(from, to string) error
	// Detach unmounts the top mount at a point, and the mounts in it.
	Detach(point string) error
	// Isolate gives the calling goroutine, and the programs that it runs, mounts of their own for good.
	Isolate() error
	// Run returns a program's output. Its error wraps an *exec.ExitError if the program ran.
	Run(stdin string, command ...string) (string, error)
}

// Mount is the path Root of some file system, seen at Point.
type Mount struct{ Point, Root, Type string }

// isMachines reports whether the mount is part of the machine itself.
func (m Mount) isMachines() bool {
	return m.Point == "/" || m.Point == "/var" || m.Point == "/tmp" && m.Type == "tmpfs" && !m.IsKept()
}

// IsKept reports whether the mount shows a path's own place in layout.KeptDir.
func (m Mount) IsKept() bool {
	return strings.HasSuffix(m.Root, layout.KeptOnVolume+m.Point)
}

// This is the machine that the program runs on.
func This() Machine { return Machine{System: linux{}} }

// At is the name under which to open a path.
func (m Machine) At(p string) string { return m.Root + p }

// Has reports whether there is anything at a path, if only a broken link.
func (m Machine) Has(p string) bool {
	_, err := os.Lstat(m.At(p))
	return err == nil
}

// IsContainer tells a node whose files are all the cluster's from a host of the user's.
func (m Machine) IsContainer() bool {
	return m.Has("/usr/local/sbin/dozekube-boot") && !m.Has(layout.Claim)
}

// Systemctl runs systemctl, which may name units that the node lacks.
func (m Machine) Systemctl(args ...string) error {
	const noSuchUnit = 5
	_, err := m.Run("", append([]string{"systemctl"}, args...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == noSuchUnit {
		return nil
	}
	return err
}

// MountsIn lists the mounts at or in the paths. It leaves out a container's own /tmp, which is part of the machine.
func (m Machine) MountsIn(paths ...string) ([]Mount, error) {
	paths = slices.Clone(paths)
	for _, p := range paths {
		// Ours may be links to another disk. Any other may be a network mount that does not answer.
		if layout.IsSystem(p) {
			if target, err := filepath.EvalSymlinks(m.At(p)); err == nil {
				paths = append(paths, strings.TrimPrefix(target, m.Root))
			}
		}
	}
	mounts, err := m.Mounts()
	return slices.DeleteFunc(mounts, func(mount Mount) bool {
		return !layout.Within(mount.Point, paths...) || mount.isMachines()
	}), err
}

// Shared lists the points, among the paths for data, at which the user or a pod has mounted something.
func (m Machine) Shared() (points []string, err error) {
	mounts, err := m.Mounts()
	for _, mount := range mounts {
		if !layout.IsSystem(mount.Point) && !mount.IsKept() && !mount.isMachines() {
			points = append(points, mount.Point)
		}
	}
	return points, err
}

// Unmount leaves nothing mounted at or in the paths, or fails.
func (m Machine) Unmount(paths ...string) error {
	var failure error
	for before := -1; ; {
		mounts, err := m.MountsIn(paths...)
		if err != nil || len(mounts) == 0 {
			return err
		} else if len(mounts) == before {
			return fmt.Errorf("cannot unmount %s: %w", mounts[0].Point, failure)
		}
		before = len(mounts)
		// One may be hidden by another, or have gone with it. The next round shows what is left.
		for _, mount := range slices.Backward(mounts) {
			failure = m.Detach(mount.Point)
		}
	}
}

type linux struct{}

func (linux) Mounts() (mounts []Mount, err error) {
	all, err := mountinfo.GetMounts(nil)
	for _, info := range all {
		mounts = append(mounts, Mount{info.Mountpoint, info.Root, info.FSType})
	}
	return mounts, err
}

func (linux) Bind(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("cannot mount %s at %s: %w", from, to, err)
	}
	return nil
}

func (linux) Detach(point string) error {
	return unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
}

func (linux) Isolate() error {
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""))
}

func (linux) Run(stdin string, command ...string) (string, error) { return Exec(stdin, command...) }

// Exec is System.Run for a program that touches only the files that it is given.
func Exec(stdin string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", command[0], err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}
