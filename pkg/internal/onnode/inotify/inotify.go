//go:build linux

// Package inotify finds out how much of the kernel's inotify allowance a node has. The allowance is one user's on the whole
// machine, where a node sees no other's processes, so the only way to learn what is left is to take it for a moment.
package inotify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Report prints a line for instances and one for watches: how many the node's programs hold,
// how many more there are, up to the number wanted, and the machine's limit.
func Report(out io.Writer, wantInstances, wantWatches string) error {
	instances, err := strconv.Atoi(wantInstances)
	watches, otherErr := strconv.Atoi(wantWatches)
	if err := errors.Join(err, otherErr); err != nil {
		return err
	}
	instances, watches = free(instances, watches, "/usr")
	// Counted last, what a starting program takes meanwhile is not missed.
	heldInstances, heldWatches := held(layout.BinDir)
	_, err = fmt.Fprintf(out, "%d %d %d\n%d %d %d\n", heldInstances, instances, limit("instances"), heldWatches, watches, limit("watches"))
	return err
}

func limit(name string) int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_" + name) // It only goes into advice.
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return number
}

// free lowers each number to what the kernel grants. The watches are set on the files in a tree.
func free(instances, watches int, tree string) (int, int) {
	var taken []int
	for len(taken) < instances {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		if errors.Is(err, unix.EMFILE) {
			instances = len(taken)
		}
		if err != nil {
			break
		}
		taken = append(taken, fd)
	}
	if len(taken) == 0 {
		return instances, watches
	}
	for _, fd := range taken[1:] {
		_ = unix.Close(fd)
	}
	defer unix.Close(taken[0])
	set := 0
	_ = filepath.WalkDir(tree, func(path string, _ fs.DirEntry, _ error) error {
		// Watches are numbered from 1, and a file's second name gets the number of its first.
		number, err := unix.InotifyAddWatch(taken[0], path, unix.IN_DELETE_SELF|unix.IN_DONT_FOLLOW)
		if errors.Is(err, unix.ENOSPC) {
			watches = set
		}
		if set = max(set, number); set >= watches {
			return fs.SkipAll
		}
		return nil
	})
	return instances, watches
}

// held counts what the programs in a folder have. Any of them may end meanwhile.
func held(dir string) (instances, watches int) {
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, program := range programs {
		if file, _ := os.Readlink(program); filepath.Dir(file) != dir {
			continue
		}
		process := filepath.Dir(program)
		fds, _ := os.ReadDir(process + "/fd")
		for _, fd := range fds {
			if kind, _ := os.Readlink(process + "/fd/" + fd.Name()); kind == "anon_inode:inotify" {
				info, _ := os.ReadFile(process + "/fdinfo/" + fd.Name())
				instances, watches = instances+1, watches+bytes.Count(info, []byte("\ninotify "))
			}
		}
	}
	return instances, watches
}
