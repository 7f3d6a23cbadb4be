//go:build linux

package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// List returns the paths in a folder. What is missing, or no folder, has none.
func (m Machine) List(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(m.At(dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil, nil
	}
	for _, entry := range entries {
		paths = append(paths, path.Join(dir, entry.Name()))
	}
	return paths, err
}

// IsDir is false for a link to a folder.
func (m Machine) IsDir(p string) bool {
	info, err := os.Lstat(m.At(p))
	return err == nil && info.IsDir()
}

// Born is when a file was made, or zero if its file system does not say.
func (m Machine) Born(p string) time.Time {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, m.At(p), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}

// DataRoots lists the outermost paths that are all workloads' data, in a folder that mirrors the root, or in the root itself if mirror is empty.
func (m Machine) DataRoots(mirror string) (roots []string, err error) {
	mounts, err := m.Mounts()
	for dirs := []string{"/"}; err == nil && len(dirs) > 0; dirs = dirs[1:] {
		var entries []string
		entries, err = m.List(mirror + dirs[0])
		for _, entry := range entries {
			p := entry[len(mirror):]
			if layout.IsData(p) {
				roots = append(roots, p)
			} else if layout.HoldsSystem(p) && (p == "/var" || !HasPoint(mounts, entry)) && m.IsDir(entry) {
				dirs = append(dirs, p)
			}
		}
	}
	// In a folder that the user shares, it is theirs.
	if m.IsDir(mirror+layout.StaticPodsDir) && !HasPoint(mounts, path.Dir(layout.StaticPodsDir)) {
		roots = append(roots, layout.StaticPodsDir)
	}
	return roots, err
}

// HasPoint reports whether one of the mounts is at a path.
func HasPoint(mounts []Mount, p string) bool {
	return slices.ContainsFunc(mounts, func(mount Mount) bool { return mount.Point == p })
}

// Remove deletes paths with all that is in them. It refuses if anything is mounted there, since that may be the user's own.
func (m Machine) Remove(paths ...string) error { return m.RemoveAllBut(nil, paths...) }

// RemoveAllBut is Remove that leaves some paths with all that is in them, and the folders above those.
func (m Machine) RemoveAllBut(spared []string, paths ...string) error {
	if mounts, err := m.MountsIn(paths...); err != nil {
		return err
	} else if len(mounts) > 0 {
		return fmt.Errorf("%s is still mounted", mounts[0].Point)
	}
	whole, above := map[string]bool{}, map[string]bool{"/": true}
	for _, p := range spared {
		for whole[p] = true; !above[path.Dir(p)]; p = path.Dir(p) {
			above[path.Dir(p)] = true
		}
	}
	for paths = slices.Clone(paths); len(paths) > 0; paths = paths[1:] {
		if p := paths[0]; whole[p] {
			continue
		} else if above[p] && m.IsDir(p) {
			inside, err := m.List(p)
			if paths = append(paths, inside...); err != nil {
				return err
			}
		} else if err := os.RemoveAll(m.At(p)); err != nil {
			return err
		}
	}
	return nil
}

// Clear deletes the files in a folder that drop picks, and the folders that it picks and that are then empty. It goes around mounts.
func (m Machine) Clear(dir string, drop func(fs.FileInfo) bool) error {
	mounts, err := m.MountsIn(dir)
	if err != nil {
		return err
	}
	return m.clear(dir, drop, mounts)
}

// All picks every file for Clear.
func All(fs.FileInfo) bool { return true }

func (m Machine) clear(dir string, drop func(fs.FileInfo) bool, mounts []Mount) error {
	paths, err := m.List(dir)
	if err != nil {
		return err
	}
	for _, p := range paths {
		if HasPoint(mounts, p) {
			continue
		}
		info, err := os.Lstat(m.At(p))
		if err == nil && info.IsDir() {
			err = m.clear(p, drop, mounts)
		}
		if err == nil && drop(info) {
			err = os.Remove(m.At(p))
		}
		if err != nil && !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Copy keeps owners, modes, times, links and attributes. It leaves out what is mounted in from, which must be on other file systems.
func (m Machine) Copy(from, to string) error {
	mounts, err := m.MountsIn(from)
	if err != nil {
		return err
	}
	_, err = Exec("", "cp", "-axT", "--reflink=auto", m.At(from), m.At(to))
	for _, mount := range mounts {
		if err == nil && mount.Point != from {
			err = os.RemoveAll(m.At(to + mount.Point[len(from):]))
		}
	}
	return err
}

// CopyAttributes gives a folder the owner, the mode and the extended attributes of another.
func (m Machine) CopyAttributes(from, to string) error {
	from, to = m.At(from), m.At(to)
	var stat unix.Stat_t
	if err := unix.Lstat(from, &stat); err != nil {
		return &fs.PathError{Op: "lstat", Path: from, Err: err}
	}
	want, have := attributes(from), attributes(to)
	errs := []error{os.Lchown(to, int(stat.Uid), int(stat.Gid))}
	for name := range have {
		if _, wanted := want[name]; !wanted {
			errs = append(errs, unix.Lremovexattr(to, name))
		}
	}
	for name, value := range want {
		if had, ok := have[name]; !ok || had != value {
			errs = append(errs, unix.Lsetxattr(to, name, []byte(value), 0))
		}
	}
	if err := errors.Join(append(errs, unix.Chmod(to, stat.Mode&0o7777))...); err != nil {
		return &fs.PathError{Op: "set the attributes of", Path: to, Err: err}
	}
	return nil
}

// attributes are none on a file system that has no such thing.
func attributes(name string) map[string]string {
	const limit = 64 << 10 // The kernel's, for the list and for a value.
	all, buffer := map[string]string{}, make([]byte, limit)
	size, _ := unix.Llistxattr(name, buffer)
	for key := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if size, err := unix.Lgetxattr(name, key, buffer); key != "" && err == nil {
			all[key] = string(buffer[:size])
		}
	}
	return all
}

// MakeParents makes the folders above a path. It follows no link below base, since those may be anyone's.
func (m Machine) MakeParents(base, p string) error {
	dir := path.Dir(p)
	if dir == "/" {
		return os.MkdirAll(m.At(base), 0o755)
	}
	if err := m.MakeParents(base, dir); err != nil || m.IsDir(base+dir) {
		return err
	}
	return os.Mkdir(m.At(base+dir), 0o755)
}

// Merge moves a path to another on its file system. Two folders become one, and of two files
// the newer stays. An empty file, such as one that was made to mount on, replaces nothing.
func (m Machine) Merge(from, to string) error {
	source, err := os.Lstat(m.At(from))
	if err != nil {
		return err
	}
	switch target, err := os.Lstat(m.At(to)); {
	case err != nil:
	case source.IsDir() && target.IsDir():
		paths, err := m.List(from)
		for _, p := range paths {
			if err == nil {
				err = m.Merge(p, to+p[len(from):])
			}
		}
		if err != nil {
			return err
		}
		return os.Remove(m.At(from))
	case source.Mode().IsRegular() && source.Size() == 0:
		return os.Remove(m.At(from))
	case source.IsDir() || target.IsDir():
		if err := m.SetAside(to); err != nil {
			return err
		}
	case target.ModTime().After(source.ModTime()):
		return os.Remove(m.At(from))
	}
	return os.Rename(m.At(from), m.At(to))
}

// SetAside gives another name to what is in the way of a folder or a mount.
func (m Machine) SetAside(p string) error {
	aside := p + ".covered"
	for m.Has(aside) {
		aside += "~"
	}
	return os.Rename(m.At(p), m.At(aside))
}
