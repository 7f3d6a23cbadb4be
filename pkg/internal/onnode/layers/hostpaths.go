//go:build linux

package layers

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// recordFile is in every snapshot but those of the second release.
const recordFile = state + "/host-paths.json"

// record says where workloads' data is, besides dozekube's own folders.
type record struct {
	// Volumes are the paths that volumes have used, and that are the cluster's.
	Volumes []string
	// Paths are those that the last snapshot holds under their own names. The rest are in layout.KeptDir.
	Paths []string
}

// noteVolumes takes the host paths that the cluster's volumes use, and returns those that a snapshot of this node leaves out.
func (n node) noteVolumes(used []string) (leftOut []string, err error) {
	var r record
	if err := n.read(recordFile, &r); err != nil {
		return nil, err
	}
	shared, err := n.Shared()
	if err != nil {
		return nil, err
	}
	r.Volumes = slices.DeleteFunc(r.Volumes, func(p string) bool { return !layout.Within(p, shared...) && !n.Has(p) })
	for _, given := range used {
		p := filepath.Clean(given)
		if layout.IsData(p) && !layout.Within(p, shared...) {
			if target, err := filepath.EvalSymlinks(n.At(p)); err == nil {
				p = strings.TrimPrefix(target, n.Root)
			}
		}
		switch {
		case layout.Within(p, state):
		case !layout.IsData(p) || n.IsContainer() && layout.Within(p, shared...):
			leftOut = append(leftOut, given)
		case !n.Has(p):
		case n.IsContainer():
			r.Volumes = append(r.Volumes, p)
			for _, point := range shared {
				if layout.Within(point, p) {
					leftOut = append(leftOut, point)
				}
			}
		case n.isClusters(p, r):
			r.Volumes = append(r.Volumes, p)
		default:
			leftOut = append(leftOut, given)
		}
	}
	r.Volumes = sorted(r.Volumes)
	return sorted(leftOut), n.write(recordFile, r)
}

// isClusters judges a path that a volume uses on an SSH host. It is the user's own if it
// is older than the node, in a home folder, or has something mounted at it or in it.
func (n node) isClusters(p string, r record) bool {
	if mounts, err := n.MountsIn(p); err != nil || len(mounts) > 0 || !layout.IsData(p) {
		return false
	}
	claimed := n.Born(layout.Claim)
	return layout.Within(p, r.Volumes...) || !layout.Within(p, "/home", "/root") && !claimed.IsZero() && n.Born(p).After(claimed)
}

// hostPaths are all that a snapshot is to hold beside dozekube's own folders. In a container that is
// all data, with no need to know who wrote it. On a host it is what volumes have used.
func (n node) hostPaths(r record) ([]string, error) {
	if n.IsContainer() {
		return n.DataRoots("")
	}
	return outermost(slices.DeleteFunc(slices.Clone(r.Volumes), func(p string) bool { return !n.Has(p) || !n.isClusters(p, r) })), nil
}

// checkReplaceable fails unless all that an SSH host has at a path is in those that are held.
func (n node) checkReplaceable(p string, held []string) error {
	mounts, err := n.MountsIn(p)
	if err != nil || len(mounts) == 0 && (!n.Has(p) || layout.Within(p, held...)) {
		return err
	}
	if len(mounts) > 0 || !n.IsDir(p) {
		return fmt.Errorf("the snapshot has files in the place of %s, which is the host's own and in no snapshot. Move it away first", p)
	}
	inside, err := n.List(p)
	for _, p := range inside {
		if err == nil {
			err = n.checkReplaceable(p, held)
		}
	}
	return err
}

func sorted(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }

func outermost(paths []string) (outer []string) {
	for _, p := range sorted(paths) {
		if !layout.Within(p, outer...) {
			outer = append(outer, p)
		}
	}
	return outer
}
