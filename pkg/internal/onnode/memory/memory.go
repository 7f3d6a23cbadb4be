// Package memory measures the memory of a node's processes, and pages it out.
package memory

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// process is a member of a cgroup.
type process struct {
	pid    int
	frozen bool
}

// processes lists the members of cgroup v2 folders and of all below them.
func processes(cgroups []string) []process {
	var found []process
	for _, root := range cgroups {
		_ = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error { // Cgroups may vanish meanwhile.
			if err != nil || !entry.IsDir() {
				return nil
			}
			pids := strings.Fields(string(read(dir, "cgroup.procs")))
			isFrozen := len(pids) > 0 && frozen(dir)
			for _, text := range pids {
				// A process of another PID namespace is listed as 0.
				if pid, _ := strconv.Atoi(text); pid > 0 {
					found = append(found, process{pid, isFrozen})
				}
			}
			return nil
		})
	}
	return found
}

func frozen(cgroup string) bool {
	return bytes.Contains(read(cgroup, "cgroup.events"), []byte("frozen 1"))
}

// read gives no text for the file of a process or a cgroup that has gone.
func read(dir, name string) []byte {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return data
}

func (p process) dir() string { return "/proc/" + strconv.Itoa(p.pid) }

// InUse returns the resident bytes of the processes in the cgroups. The mapped
// files of a program that runs many times, as containerd's shim does, count
// once. That is close to the sum of proportional set sizes, without the walk of
// every page table that the kernel needs for those.
func InUse(cgroups ...string) int64 {
	var pages int64
	mapped := map[string]int64{}
	for _, p := range processes(cgroups) {
		var size, resident, shared int64
		if _, err := fmt.Sscan(string(read(p.dir(), "statm")), &size, &resident, &shared); err != nil {
			continue
		}
		program, _ := os.Readlink(p.dir() + "/exe") // One that is exiting has none, and no pages.
		pages += resident - shared + max(shared-mapped[program], 0)
		mapped[program] = max(mapped[program], shared)
	}
	return pages * int64(os.Getpagesize())
}
