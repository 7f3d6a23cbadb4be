package addon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/filelock"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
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
	sources, err := a.sources()
	if err != nil {
		return err
	}
	return c.put(ctx, a.Name, sources)
}

// Offer installs an addon that one cluster has brought, if the home has nothing of its name.
// One that is on by default stays out, since other clusters would get it unasked.
func (c *Catalog) Offer(ctx context.Context, a *Addon) (added bool, err error) {
	if c.Home().Has(a.Name) || a.OnInNewClusters() {
		return false, nil
	}
	sources, err := a.sources()
	if err != nil {
		return false, err
	}
	err = c.change(ctx, a.Name, func(installed, staging string) error {
		if _, err := os.Lstat(installed); err == nil {
			return nil
		}
		fresh := filepath.Join(staging, "new")
		if err := writeSources(fresh, sources); err != nil {
			return err
		}
		added = true
		return os.Rename(fresh, installed)
	})
	return added, err
}

// put makes sources the addon of this name. Other files in its folder stay.
func (c *Catalog) put(ctx context.Context, name string, sources []*source) error {
	return c.change(ctx, name, func(installed, staging string) error {
		fresh, old := filepath.Join(staging, "new"), filepath.Join(staging, replacedDir, name)
		if err := writeSources(fresh, sources); err != nil {
			return err
		}
		own, alone := c.ownFiles(name)
		if alone {
			if err := os.Rename(installed, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return os.Rename(fresh, installed)
		}
		for _, name := range append(home.Left(fresh), manifestsDir, unitsDir, filesDir, templatesDir) {
			if _, err := os.Lstat(filepath.Join(installed, name)); err == nil && own == nil {
				return fault.BadFile.New("dozekube did not write %s", filepath.Join(installed, name)).Next("Move it away, or give the addon another name.")
			}
		}
		// The files that are about to be replaced stay until then, so that a kill loses none.
		own = slices.DeleteFunc(own, func(pattern string) bool {
			return slices.ContainsFunc(sources, func(s *source) bool { return regexp.QuoteMeta(s.name) == pattern })
		})
		if err := home.Sweep(installed, own...); err != nil {
			return err
		}
		return writeSources(installed, sources)
	})
}

func hasSpec(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, SpecFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// ownFiles returns what an installed addon is made of, as patterns for home.Sweep.
// alone says that its folder can go whole: it holds nothing else, or is a link.
func (c *Catalog) ownFiles(name string) (own []string, alone bool) {
	dir := filepath.Join(c.userDir, name)
	if info, err := os.Lstat(dir); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return nil, true
	} else if !hasSpec(dir) {
		return nil, false
	}
	own = []string{regexp.QuoteMeta(SpecFile), regexp.QuoteMeta(originFile)}
	a, err := c.loader(name, diskFolder(dir))()
	var held *content
	if err == nil {
		held, err = a.content()
	}
	if err != nil {
		return append(own, manifestsDir+"/", unitsDir+"/", filesDir+"/", templatesDir+"/"), false
	}
	for _, s := range slices.Concat(held.all(), held.chart) {
		own = append(own, regexp.QuoteMeta(s.name))
	}
	return own, fs.WalkDir(os.DirFS(dir), ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !slices.Contains(own, regexp.QuoteMeta(path)) {
			return fs.ErrExist
		}
		return err
	}) == nil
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

// Remove deletes one of the user's addons. Other files in its folder stay, and so does the target of a link.
func (c *Catalog) Remove(ctx context.Context, name string) error {
	if err := c.CheckRemovable(name); err != nil {
		return err
	}
	if _, original := c.provenance(name); original {
		return fault.BadFile.New("dozekube did not write %s", filepath.Join(c.userDir, name)).Next("The addon was added from this very folder. To remove it, move the folder away.")
	}
	return c.change(ctx, name, func(installed, staging string) error {
		if own, alone := c.ownFiles(name); !alone {
			return home.Sweep(installed, own...)
		}
		return os.Rename(installed, filepath.Join(staging, "old"))
	})
}

// provenance tells by an addon's record whether its folder is a copy that Install made, or the user's original.
func (c *Catalog) provenance(name string) (copied, original bool) {
	dir := filepath.Join(c.userDir, name)
	origin, _ := diskFolder(dir).readOrigin()
	if origin == nil || origin.Source == "" || origin.Digest == "" {
		return false, false
	}
	here, _ := os.Lstat(dir)
	source, err := os.Stat(origin.Source)
	original = err == nil && os.SameFile(here, source)
	return !original, original
}

// Purge removes every addon that is known to be a copy. One with no record may have been written in its folder.
func (c *Catalog) Purge(ctx context.Context) error {
	if err := c.clearStaging(); err != nil {
		return err
	}
	for _, name := range c.Added() {
		if copied, _ := c.provenance(name); copied {
			if err := c.Remove(ctx, name); err != nil {
				return err
			}
		}
	}
	return home.Sweep(c.userDir, `\.lock`)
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
	return home.Sweep(filepath.Join(c.userDir, stagingDir), "new|old|"+replacedDir+"/", "old")
}

// added returns the folder of each of the user's addons.
func (c *Catalog) added() map[string]string {
	dirs := map[string]string{}
	for _, parent := range []string{filepath.Join(c.userDir, stagingDir, replacedDir), c.userDir} {
		// A home with no readable addons folder still has the built-in addons.
		entries, _ := os.ReadDir(parent)
		for _, e := range entries {
			if name := e.Name(); !e.Type().IsRegular() && ValidateName(name) == nil && (!e.IsDir() || hasSpec(filepath.Join(parent, name))) {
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
