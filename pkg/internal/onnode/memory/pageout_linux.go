package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// step is how much is reclaimed from a cgroup between two looks at whether to go on.
const step = 32 << 20

// PageOut has the kernel take back what it can from the processes in the
// cgroups. A frozen process gives up its mapped files and, where there is swap,
// the rest too. One that runs gives up only its program and libraries, so that
// its data is never slow to reach. The kernel reads each page in again on use.
func PageOut(ctx context.Context, cgroups ...string) error {
	err := pageOut(ctx, cgroups, true)
	for _, dir := range cgroups {
		if frozen(dir) {
			reclaim(ctx, dir)
		}
	}
	return err
}

// PageOutPrograms treats every process as one that runs.
func PageOutPrograms(ctx context.Context, cgroups ...string) error {
	return pageOut(ctx, cgroups, false)
}

// IsForbidden reports whether paging out has failed for want of a privilege, or of a kernel that can.
func IsForbidden(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
}

func pageOut(ctx context.Context, cgroups []string, dataToo bool) (failure error) {
	for _, p := range processes(cgroups) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.pageOut(ctx, dataToo && p.frozen); err != nil && !errors.Is(err, unix.ESRCH) {
			failure = cmp.Or(failure, fmt.Errorf("cannot page out process %d: %w", p.pid, err))
		}
	}
	return failure
}

// span is a struct iovec of another process, whose addresses are no pointers here.
type span struct{ start, length uintptr }

// pageOut works whichever cgroup a page is charged to, and whichever version
// the memory controller has. A program's pages mostly belong to whoever wrote the file.
func (p process) pageOut(ctx context.Context, all bool) error {
	fd, err := unix.PidfdOpen(p.pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for _, s := range spans(string(read(p.dir(), "maps")), all) {
		if ctx.Err() != nil {
			return nil
		}
		_, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE, uintptr(fd), uintptr(unsafe.Pointer(&s)), 1, unix.MADV_PAGEOUT, 0, 0)
		// These two are for a mapping that is locked or special, and one that has gone.
		if errno != 0 && errno != unix.EINVAL && errno != unix.ENOMEM {
			return errno
		}
	}
	return nil
}

// spans picks from a process's list of mappings all that can be read, or only the code and constants of files.
func spans(maps string, all bool) []span {
	// The kernel cuts a longer span short.
	const longest = 1 << 30
	var picked []span
	for line := range strings.Lines(maps) {
		var start, end uintptr
		var access, offset, device string
		var inode uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &access, &offset, &device, &inode); err != nil || access[0] != 'r' {
			continue
		}
		if all || inode != 0 && (access == "r-xp" || access == "r--p") {
			for ; end-start > longest; start += longest {
				picked = append(picked, span{start, longest})
			}
			picked = append(picked, span{start, end - start})
		}
	}
	return picked
}

// reclaim empties a cgroup's page cache as well, and needs no privilege over
// the host. Only the v2 memory controller offers it, from Linux 5.19.
func reclaim(ctx context.Context, cgroup string) {
	file, err := os.OpenFile(filepath.Join(cgroup, "memory.reclaim"), os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	// A write fails with EAGAIN once too little is left, and os.File would wait on that.
	fd := int(file.Fd())
	left, _ := strconv.ParseInt(strings.TrimSpace(string(read(cgroup, "memory.current"))), 10, 64)
	for ; left > 0 && err == nil && ctx.Err() == nil; left -= step {
		_, err = unix.Write(fd, []byte(strconv.Itoa(step)))
	}
}
