//go:build linux

package guest

import (
	"os"
	"path"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// machinesOwn mirrors the root for files that belong to the machine, as its mounts do, and so are in no snapshot.
const machinesOwn = "/var/lib/dozekube-node/own"

// keepContainerdFolder has /etc/containerd, where scripts put registries' files, outlast the container.
// It becomes a link where it can, since Docker's cp follows those but sees no mount that the node has made.
func keepContainerdFolder(m machine.Machine) error {
	folder := path.Dir(layout.UsersRegistriesDir)
	mounts, err := m.MountsIn(folder)
	if err != nil || machine.HasPoint(mounts, folder) || machine.HasPoint(mounts, layout.UsersRegistriesDir) {
		return err // It is kept already, or it is the user's.
	}
	if err := os.MkdirAll(m.At(machinesOwn+layout.UsersRegistriesDir), 0o755); err != nil {
		return err
	}
	if m.IsDir(folder) {
		if err := copyToVolume(m, machinesOwn, folder); err != nil {
			return err
		}
		if err := m.Clear(folder, machine.All); err != nil {
			return err
		}
		if len(mounts) > 0 {
			return bindFromVolume(m, machinesOwn, folder, mounts)
		}
		if err := m.Remove(folder); err != nil {
			return err
		}
	}
	if m.Has(folder) {
		return nil
	}
	return os.Symlink(machinesOwn+folder, m.At(folder))
}
