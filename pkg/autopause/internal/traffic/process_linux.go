package traffic

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// EachSocketOf visits a copy of each of a process's sockets, and closes it unless visit keeps it.
func EachSocketOf(pid int, visit func(fd int, name unix.Sockaddr, listens bool) (keep bool)) error {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(process)
	dir := fmt.Sprintf("/proc/%d/fd", pid)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if target, _ := os.Readlink(filepath.Join(dir, entry.Name())); !strings.HasPrefix(target, "socket:") {
			continue
		}
		number, _ := strconv.Atoi(entry.Name())
		fd, err := unix.PidfdGetfd(process, number, 0)
		if err != nil {
			continue // It has been closed. Without permission none is visited.
		}
		name, _ := unix.Getsockname(fd)
		if accepts, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); !visit(fd, name, accepts != 0) {
			unix.Close(fd)
		}
	}
	return err
}
