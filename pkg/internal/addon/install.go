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

// stagingDir holds an addon on its way in or out. No addon can have this name.
const stagingDir = ".staging"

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
		fresh, old := filepath.Join(staging, "new"), filepath.Join(staging, "old")
		if err := writeSources(fresh, slices.Concat(content.all(), content.chart, []*source{a.spec.source}, a.originSources())); err != nil {
			return err
		}
		if err := os.Rename(installed, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Rename(fresh, installed); err != nil {
			_ = os.Rename(old, installed)
			return err
		}
		return nil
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
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	return swap(installed, staging)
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
