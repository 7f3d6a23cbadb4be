//go:build unix

package child

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// detached keeps the terminal's signals from a process.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// CloseInherited is for a detached process. What the user's shell has passed down besides
// the standard streams may be a lock or a pipe, for whose end another program waits.
func CloseInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// Go marks all that it opens itself.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
