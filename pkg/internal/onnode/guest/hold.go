//go:build linux

package guest

import (
	"os"
	"slices"
	"strconv"

	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// heldAt is out of a restore's way, and goes at a boot, when the engine mounts the user's folders anew.
func heldAt(i int) string { return "/run/dozekube-node/held-" + strconv.Itoa(i) }

// HoldMounts gives the user's mounts a second place, so that they outlast the removal of the folders that they are in.
func HoldMounts(m machine.Machine, points []string) error {
	mounts, err := m.Mounts()
	for i, point := range slices.Sorted(slices.Values(points)) {
		if err == nil && machine.HasPoint(mounts, point) && !machine.HasPoint(mounts, heldAt(i)) {
			err = bind(m, point, "", heldAt(i))
		}
	}
	return err
}

// ReturnMounts puts the mounts of HoldMounts where a boot would have them.
func ReturnMounts(m machine.Machine, points []string) error {
	mounts, err := m.Mounts()
	for i, point := range slices.Sorted(slices.Values(points)) {
		if err != nil || !machine.HasPoint(mounts, heldAt(i)) {
			continue
		}
		if !machine.HasPoint(mounts, point) {
			err = bind(m, heldAt(i), "", point)
		}
		if err == nil {
			err = m.Unmount(heldAt(i))
		}
		if err == nil {
			err = os.Remove(m.At(heldAt(i)))
		}
	}
	return err
}
