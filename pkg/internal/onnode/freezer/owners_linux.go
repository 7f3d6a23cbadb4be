package freezer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Owner says whose a cgroup is. The zero value is anyone else on the node, such as an SSH session.
type Owner struct {
	// Component covers Kubernetes, the container runtime and this process.
	Component bool
	PodUID    string
}

// maxOwners bounds the cache on a node where sessions come and go.
const maxOwners = 4096

// Owners looks cgroups up by the inode that the kernel reports for a socket.
type Owners struct {
	freezer *Freezer
	mu      sync.Mutex
	known   map[uint64]Owner
}

// Owners returns an index of the tree that fills as it is used.
func (f *Freezer) Owners() *Owners { return &Owners{freezer: f} }

// Of returns the owner of the cgroup with an inode.
func (o *Owners) Of(inode uint64) Owner {
	o.mu.Lock()
	defer o.mu.Unlock()
	if owner, ok := o.known[inode]; ok {
		return owner
	}
	if o.known == nil || len(o.known) > maxOwners {
		o.known = map[uint64]Owner{}
	}
	o.known[inode] = Owner{}
	f := o.freezer
	for _, dir := range f.pods() {
		o.add(dir, Owner{PodUID: podUID(dir)})
	}
	o.add(f.path(layout.Slice), Owner{Component: true})
	o.add(f.path(runtimeUnit), Owner{Component: true})
	if own := f.ProcessCgroup(os.Getpid()); own != 0 {
		o.known[own] = Owner{Component: true}
	}
	return o.known[inode]
}

func (o *Owners) add(root string, owner Owner) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // Cgroups may vanish meanwhile.
		if err == nil && entry.IsDir() {
			o.known[inodeOf(path)] = owner
		}
		return nil
	})
	o.known[0] = Owner{}
}

// ProcessCgroup returns the inode of a process's cgroup, or 0 if it has gone.
func (f *Freezer) ProcessCgroup(pid int) uint64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.Lines(string(text)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			return inodeOf(f.path(path))
		}
	}
	return 0
}

func inodeOf(path string) uint64 {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return 0
	}
	return stat.Ino
}
