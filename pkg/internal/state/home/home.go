// Package home locates dozekube's folders on the user's machine.
package home

import (
	"os"
	"path/filepath"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Dirs are the two roots of everything that dozekube stores. Both are absolute.
type Dirs struct {
	// Home holds profiles, keys and the user's addons.
	Home string
	// Cache holds binaries and images, and is shared by all homes.
	Cache string
}

// Locate reads DOZEKUBE_HOME and DOZEKUBE_CACHE, with their defaults. It creates nothing.
func Locate() (Dirs, error) { return LocateIn(os.Getenv) }

// LocateIn is Locate with other variables than this process's own.
func LocateIn(getenv func(string) string) (Dirs, error) {
	home, err := locate(getenv, "DOZEKUBE_HOME", os.UserHomeDir, ".dozekube")
	if err != nil {
		return Dirs{}, err
	}
	cache, err := locate(getenv, "DOZEKUBE_CACHE", os.UserCacheDir, "dozekube")
	return Dirs{Home: home, Cache: cache}, err
}

func locate(getenv func(string) string, variable string, parent func() (string, error), name string) (string, error) {
	dir := getenv(variable)
	if dir == "" {
		base, err := parent()
		if err != nil {
			return "", fault.BadValue.Wrap(err, "cannot tell where to keep files").Next("Set %s to a folder.", variable)
		}
		dir = filepath.Join(base, name)
	}
	return filepath.Abs(dir)
}

// Environ is this process's environment for another dozekube, which may be in any working folder.
func (d Dirs) Environ() []string {
	return append(os.Environ(), "DOZEKUBE_HOME="+d.Home, "DOZEKUBE_CACHE="+d.Cache)
}

// Profile is the folder of one profile: its config.json, keys and certificates.
func (d Dirs) Profile(name string) string { return filepath.Join(d.Home, "profiles", name) }

// Addons is the folder of the addons that the user has added.
func (d Dirs) Addons() string { return filepath.Join(d.Home, "addons") }

// Files is the folder whose files every node gets, at their paths under it.
func (d Dirs) Files() string { return filepath.Join(d.Home, "files") }

// Certs is the folder of extra certificate authorities to trust.
func (d Dirs) Certs() string { return filepath.Join(d.Home, "certs") }

// Layers is the store of what the home's clusters have pulled.
func (d Dirs) Layers() string { return filepath.Join(d.Home, "layers") }

// Snapshots is the folder of all profiles' snapshots, which outlive them.
func (d Dirs) Snapshots() string { return filepath.Join(d.Home, "snapshots") }

// Programs is the folder of the copies of dozekube that package testcluster has built.
func (d Dirs) Programs() string { return filepath.Join(d.Cache, "programs") }
