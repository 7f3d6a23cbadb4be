//go:build linux

package guest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

const (
	// incoming is on the volume, and holds files until they are whole.
	incoming = "/var/lib/dozekube-node/incoming"
	// formerSets are the inventories of the file sets in the container that ran last.
	formerSets = "/var/lib/dozekube-node/sets"
	// movedMark is in the folders that the second release has copied to layout.KeptDir.
	movedMark = "/.dozekube-moved"
	// containers are the units of the pods' containers.
	containers = "cri-containerd-*.scope"

	forAll = fs.ModeDir | fs.ModeSticky | 0o777
)

// MinikubeFolders are those that last in minikube, so that a node always has them.
var MinikubeFolders = []string{"/data", "/tmp/hostpath_pv", "/tmp/hostpath-provisioner"}

// keep moves all data that is outside /var to layout.KeptDir, and mounts it from there. It does
// nothing while pods may run: one that has a folder open would go on writing under the mount.
func keep(m machine.Machine) (kept bool, err error) {
	running, err := m.Run("", "systemctl", "list-units", "--plain", "--no-legend", "--state=active,deactivating", "kubelet.service", containers)
	if err != nil || strings.TrimSpace(running) != "" {
		return false, err
	}
	if err := Unpack(m); err != nil {
		return false, err
	}
	if err := keepRoots(m, ""); err != nil {
		return false, err
	}
	for _, folder := range slices.Concat(MinikubeFolders, []string{layout.StaticPodsDir}) {
		_ = m.MakeParents(layout.KeptDir, folder+"/.") // One that is a file or a link stays so.
	}
	if err := keepRoots(m, layout.KeptDir); err != nil {
		return false, err
	}
	// A needless change of mode would have a restore fetch the folder.
	if info, absent := os.Lstat(m.At(layout.KeptDir + "/tmp")); absent == nil && info.IsDir() && info.Mode() != forAll {
		err = os.Chmod(m.At(layout.KeptDir+"/tmp"), forAll)
	}
	return true, err
}

func keepRoots(m machine.Machine, mirror string) error {
	roots, err := m.DataRoots(mirror)
	if err != nil {
		return err
	}
	for _, root := range roots {
		if layout.Within(root, "/var") {
			continue
		}
		if err := keepRoot(m, root); err != nil {
			return fmt.Errorf("cannot keep %s on the node's volume: %w", root, err)
		}
	}
	return nil
}

func keepRoot(m machine.Machine, root string) error {
	inner, err := m.MountsIn(root)
	if err != nil || machine.HasPoint(inner, root) {
		return err // It is kept already, or it is the user's.
	}
	if err := moveToVolume(m, root); err != nil {
		return err
	}
	kept := layout.KeptDir + root
	if target, err := os.Readlink(m.At(kept)); err == nil && len(inner) == 0 {
		if err := m.Remove(root); err != nil {
			return err
		}
		return os.Symlink(target, m.At(root))
	}
	return bindFromVolume(m, layout.KeptDir, root, inner)
}

// bindFromVolume mounts a path from a mirror of the root. The user's own mounts inside it stay in sight.
func bindFromVolume(m machine.Machine, mirror, root string, inner []machine.Mount) error {
	for _, mount := range inner {
		if !mount.IsKept() {
			if err := bind(m, mount.Point, mirror, mount.Point); err != nil {
				return err
			}
		}
	}
	return bind(m, mirror+root, "", root)
}

// bind mounts from at base+p, which it makes first. What is in the way, as a restore may bring it, is renamed.
func bind(m machine.Machine, from, base, p string) error {
	for at := 1; at <= len(p); at++ {
		if at < len(p) && p[at] != '/' {
			continue
		}
		name, folder := base+p[:at], at < len(p) || m.IsDir(from)
		if err := makePoint(m, name, folder); err != nil {
			return err
		}
	}
	return m.Bind(from, base+p)
}

func makePoint(m machine.Machine, p string, folder bool) error {
	if info, err := os.Lstat(m.At(p)); err == nil {
		if info.IsDir() == folder && info.Mode()&fs.ModeSymlink == 0 {
			return nil
		}
		if err := m.SetAside(p); err != nil {
			return err
		}
	}
	if folder {
		return os.Mkdir(m.At(p), 0o755)
	}
	return os.WriteFile(m.At(p), nil, 0o644)
}

// moveToVolume can be cut off anywhere: the container's copy goes last.
func moveToVolume(m machine.Machine, root string) error {
	if inside, err := m.List(root); err != nil || !m.Has(root) || m.IsDir(root) && len(inside) == 0 && m.Has(layout.KeptDir+root) {
		return err
	}
	if err := dropMoved(m, root); err != nil {
		return err
	}
	if err := copyToVolume(m, layout.KeptDir, root); err != nil {
		return err
	}
	switch info, err := os.Lstat(m.At(root)); {
	case err == nil && info.IsDir():
		return m.Clear(root, machine.All)
	case err == nil && info.Mode().IsRegular():
		return os.Truncate(m.At(root), 0)
	default:
		return err
	}
}

func copyToVolume(m machine.Machine, mirror, root string) error {
	if err := emptyIncoming(m); err != nil {
		return err
	}
	if err := m.Copy(root, incoming+"/copy"); err != nil {
		return err
	}
	if err := Adopt(m, incoming+"/copy", mirror, root); err != nil {
		return err
	}
	return flush(m)
}

// flush has a copy outlast a power cut, before its original goes. It is slow, and a new node has nothing to lose.
func flush(m machine.Machine) (err error) {
	if m.Has(layout.KubeletDir) {
		_, err = m.Run("", "sync", "--file-system", layout.KeptDir)
	}
	return err
}

func emptyIncoming(m machine.Machine) error {
	if err := m.Remove(incoming); err != nil {
		return err
	}
	return os.MkdirAll(m.At(incoming), 0o700)
}

// Adopt moves a copy of the node's path p to its place in a folder such as layout.KeptDir.
func Adopt(m machine.Machine, copied, mirror, p string) error {
	if err := dropMoved(m, copied); err != nil {
		return err
	}
	if err := m.MakeParents(mirror, p); err != nil {
		return err
	}
	return m.Merge(copied, mirror+p)
}

// dropMoved is the migration of a container that the second release set up. That left its own copy of /data
// under the mount, with a mark. Only what was written after the mark, while the mount had failed, is nowhere else.
func dropMoved(m machine.Machine, dir string) error {
	mark := dir + movedMark
	info, err := os.Lstat(m.At(mark))
	if err != nil || !m.IsDir(dir) {
		return nil
	}
	marked := info.ModTime()
	if born := m.Born(mark); !born.IsZero() && born.Before(marked) {
		marked = born
	}
	err = m.Clear(dir, func(file fs.FileInfo) bool { return file.Name() != info.Name() && !file.ModTime().After(marked) })
	if err != nil {
		return err
	}
	return os.Remove(m.At(mark))
}

// Unpack takes in what the driver has rescued from the containers before this one.
func Unpack(m machine.Machine) error {
	archives, _ := filepath.Glob(m.At(layout.Rescued) + "*.tar")
	for _, archive := range archives {
		// The driver removes a container only when its archive is whole, so the data of a cut one is still in place.
		if _, cut := machine.Exec("", "tar", "-tf", archive); cut != nil {
			if err := os.Rename(archive, archive+".failed"); err != nil {
				return err
			}
		} else if err := unpack(m, archive); err != nil {
			return fmt.Errorf("cannot unpack %s: %w", archive, err)
		}
	}
	return nil
}

func unpack(m machine.Machine, archive string) error {
	if err := emptyIncoming(m); err != nil {
		return err
	}
	if _, err := machine.Exec("", "tar", "-xpf", archive, "--numeric-owner", "--xattrs", "-C", m.At(incoming)); err != nil {
		return err
	}
	roots, err := m.DataRoots(incoming)
	for _, root := range roots {
		if err == nil {
			err = Adopt(m, incoming+root, layout.KeptDir, root)
		}
	}
	if err == nil && m.IsDir(incoming+layout.SetsDir) {
		err = m.Merge(incoming+layout.SetsDir, formerSets)
	}
	if err == nil {
		err = flush(m)
	}
	if err != nil {
		return err
	}
	return os.Remove(archive)
}

func noteInstalled(m machine.Machine) error {
	if !m.Has(layout.SetsDir) {
		return nil
	}
	return m.Copy(layout.SetsDir, formerSets)
}

// dropInstalled removes the files that addons had in a former container. This one has no record of
// them, so their addons could neither replace nor remove them. Converging installs them again.
func dropInstalled(m machine.Machine) error {
	shared, err := m.Shared()
	if err != nil {
		return err
	}
	present := fileset.Installed(m.At(layout.SetsDir))
	gone := slices.DeleteFunc(fileset.Installed(m.At(formerSets)), func(file string) bool {
		return !layout.IsData(file) || slices.Contains(present, file) || layout.Within(file, shared...) || m.IsDir(file)
	})
	for _, file := range gone {
		gone = append(gone, layout.KeptDir+file)
	}
	// A file that is a mount of its own goes from both of its places.
	if err := m.Unmount(gone...); err != nil {
		return err
	}
	return m.Remove(append(gone, formerSets)...)
}
