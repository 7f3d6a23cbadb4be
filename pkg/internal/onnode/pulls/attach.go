//go:build linux

package pulls

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Attach mounts the store in a node that runs without it. It runs in a container of
// its own, which has the store at the same path, and whose process 1 is the node's.
func Attach() error {
	store, err := unix.OpenTree(unix.AT_FDCWD, layout.LayerStore, unix.OPEN_TREE_CLONE)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", layout.LayerStore, err)
	}
	node, err := os.Open("/proc/1/ns/mnt")
	if err != nil {
		return err
	}
	defer node.Close()
	// Only a thread that shares its root with no other may change its mounts.
	runtime.LockOSThread()
	if err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(int(node.Fd()), unix.CLONE_NEWNS)); err != nil {
		return fmt.Errorf("cannot enter the node: %w", err)
	}
	_ = unix.Unmount(layout.LayerStore, unix.MNT_DETACH) // A folder that the user has since deleted.
	if err := os.MkdirAll(layout.LayerStore, 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(store, "", unix.AT_FDCWD, layout.LayerStore, unix.MOVE_MOUNT_F_EMPTY_PATH))
}
