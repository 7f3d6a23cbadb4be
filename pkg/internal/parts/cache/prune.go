package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Prune removes the cached files under dir that are not wanted, and returns their size. wanted gets each
// one's path below dir, with slashes. A file with neither a record nor a lock is not the cache's, and stays.
func Prune(dir string, wanted func(name string) bool) (freed int64, err error) {
	var names, folders []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // What cannot be read stays.
		if stem := strings.TrimSuffix(name, filepath.Ext(name)); err == nil && entry.Type().IsRegular() && isOurs(filepath.Join(dir, stem), filepath.Ext(name)) && !wanted(stem) {
			names = append(names, stem)
		}
		return nil
	})
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		path := filepath.Join(dir, name)
		size, failure := remove(path)
		freed, err = freed+size, errors.Join(err, failure)
		for folder := filepath.Dir(path); len(folder) >= len(dir); folder = filepath.Dir(folder) {
			folders = append(folders, folder)
		}
	}
	for _, folder := range folders {
		if info, err := os.Lstat(folder); err == nil && info.IsDir() {
			_ = os.Remove(folder) // Only if it is empty.
		}
	}
	if err != nil {
		return freed, fault.LocalFile.Wrap(err, "cannot remove %s", dir)
	}
	return freed, nil
}

// isOurs judges a file by what lies beside it: its record, or with its lock a write or a download that broke off.
func isOurs(path, beside string) bool {
	switch beside {
	case recordSuffix:
		return Has(path)
	case ".new", ".part":
		_, err := os.Stat(path + ".lock")
		return err == nil
	}
	return false
}

// remove leaves a file that a command is filling.
func remove(path string) (freed int64, err error) {
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return 0, err
	}
	files := []string{path + ".new", path + ".part"}
	if Has(path) {
		files = append(files, path, path+recordSuffix)
	}
	for _, file := range files {
		if info, absent := os.Lstat(file); absent == nil {
			if err := os.Remove(file); err != nil {
				return freed, err
			}
			freed += info.Size()
		}
	}
	_ = os.Remove(lock.Path()) // Windows keeps an open file, which does no harm.
	return freed, nil
}
