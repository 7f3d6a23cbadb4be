package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Sweep removes what dozekube wrote in dir, and then the folders that this leaves empty,
// dir included. A home may be any folder of the user's, so nothing in one goes without being named.
//
// A pattern has a regular expression for each part of a path, with slashes between. It names
// files, or with a slash at its end whole folders. They go in the order of the patterns.
func Sweep(dir string, patterns ...string) error {
	for _, pattern := range patterns {
		if err := sweep(dir, strings.Split(pattern, "/")); err != nil {
			return fault.LocalFile.Wrap(err, "cannot remove %s", dir)
		}
	}
	removeIfEmpty(dir)
	return nil
}

func sweep(dir string, parts []string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(dir)
	name := regexp.MustCompile("^(?s:" + parts[0] + ")$")
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case err != nil || !name.MatchString(entry.Name()):
		case len(parts) == 1 && !entry.IsDir(), len(parts) == 2 && parts[1] == "" && entry.IsDir():
			err = os.RemoveAll(path)
		case len(parts) > 1 && parts[1] != "":
			err = sweep(path, parts[1:])
			removeIfEmpty(path)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// removeIfEmpty leaves a link to a folder, which only the user can have made.
func removeIfEmpty(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		_ = os.Remove(dir)
	}
}

// Left names what a folder still holds, with a separator after each folder.
func Left(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += string(filepath.Separator)
		}
		names = append(names, name)
	}
	return names
}
