package addon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
)

const (
	// stagingDir holds an addon on its way in or out. No addon can have this name.
	stagingDir = ".staging"
	// replacedDir, inside it, holds an addon under its name until another version is in
	// its place. It counts as installed meanwhile, so a killed command loses no addon.
	replacedDir = "replaced"
)

// Install copies an addon that Lint has accepted into the user's addons, in
// place of any of that name. It writes the very bytes that Lint read. Open the
// catalog again to see the result.
func (c *Catalog) Install(ctx context.Context, a *Addon) error {
	if err := c.checkNameIsFree(a.Name); err != nil {
		return err
	}
	content, err := a.content()
	if err != nil {
		return broken(a.Name, err)
	}
	return c.change(ctx, a.Name, func(installed, staging string) error {
		fresh, old := filepath.Join(staging, "new"), filepath.Join(staging, replacedDir, a.Name)
		if err := writeSources(fresh, slices.Concat(content.all(), content.chart, []*source{a.spec.source}, a.originSources())); err != nil {
			return err
		}
		if err := os.Rename(installed, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.Rename(fresh, installed)
	})
}

// CheckRemovable fails unless name is an addon that the user added, broken or not.
func (c *Catalog) CheckRemovable(name string) error {
	if !c.Has(name) {
		_, err := c.Get(name)
		return err
	}
	if c.IsBuiltIn(name) {
		return fault.BadValue.New("%s is a built-in addon", name).Next("Turn it off with: dozekube addons disable %s", name)
	}
	return nil
}

// Remove deletes one of the user's addons. If that is a link, its target stays.
func (c *Catalog) Remove(ctx context.Context, name string) error {
	if err := c.CheckRemovable(name); err != nil {
		return err
	}
	return c.change(ctx, name, func(installed, staging string) error {
		return os.Rename(installed, filepath.Join(staging, "old"))
	})
}

// change runs swap alone, with an empty staging folder. Addons come and go by
// renaming, so that no command ever reads half of one.
func (c *Catalog) change(ctx context.Context, name string, swap func(installed, staging string) error) (err error) {
	installed, staging := filepath.Join(c.userDir, name), filepath.Join(c.userDir, stagingDir)
	defer func() {
		if err != nil {
			err = fault.LocalFile.Wrap(err, "cannot write %s", installed)
		}
	}()
	if err := os.MkdirAll(c.userDir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.Acquire(ctx, filepath.Join(c.userDir, ".lock"), nil)
	if err != nil {
		return err
	}
	defer lock.Release()
	// A killed command may have left one behind.
	if err := c.clearStaging(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(staging, replacedDir), 0o700); err != nil {
		return err
	}
	defer c.clearStaging() //nolint:errcheck // The next change tries again.
	return swap(installed, staging)
}

// clearStaging first puts back an addon that nothing has replaced.
func (c *Catalog) clearStaging() error {
	for name, dir := range c.added() {
		if installed := filepath.Join(c.userDir, name); dir != installed {
			if err := os.Rename(dir, installed); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(filepath.Join(c.userDir, stagingDir))
}

// added returns the folder of each of the user's addons.
func (c *Catalog) added() map[string]string {
	dirs := map[string]string{}
	for _, parent := range []string{filepath.Join(c.userDir, stagingDir, replacedDir), c.userDir} {
		// A home with no readable addons folder still has the built-in addons.
		entries, _ := os.ReadDir(parent)
		for _, e := range entries {
			if name := e.Name(); !e.Type().IsRegular() && ValidateName(name) == nil {
				dirs[name] = filepath.Join(parent, name)
			}
		}
	}
	return dirs
}

func writeSources(dir string, sources []*source) error {
	for _, s := range sources {
		path, mode := filepath.Join(dir, filepath.FromSlash(s.name)), fs.FileMode(0o644)
		if s.executable {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, s.data, mode); err != nil {
			return err
		}
	}
	return nil
}

// Reach is what an addon may do on a node, as root, whatever its settings.
type Reach struct {
	// Runs lists its units, the units that it restarts and its status program.
	Runs []string
	// Writes lists its other files. A path may still hold template actions.
	Writes []string
}

// Reach tells a user what trusting the addon means beyond its Kubernetes objects.
func (a *Addon) Reach() (Reach, error) {
	c, err := a.content()
	if err != nil {
		return Reach{}, broken(a.Name, err)
	}
	var r Reach
	for _, s := range c.units {
		r.Runs = append(r.Runs, s.target())
	}
	r.Runs = append(r.Runs, a.Restart...)
	if a.Status != nil {
		r.Runs = append(r.Runs, a.Status.Command[0])
	}
	for _, s := range c.files {
		r.Writes = append(r.Writes, "/"+s.target())
	}
	for _, placed := range a.Placed {
		r.Writes = append(r.Writes, placed.To)
	}
	slices.Sort(r.Runs)
	r.Runs = slices.Compact(r.Runs)
	return r, nil
}
