package addon

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// A profile has its own copy of each added addon that it uses, in its own folder. So whoever holds the
// profile's lock may add and remove copies, and needs to know nothing of other profiles or of snapshots.

// Version is the digest by which a profile records the addon. It stands for the
// addon's files and for the chart that they name, and not for where they came from.
func (a *Addon) Version() (string, error) {
	if a.version != "" {
		return a.version, nil
	}
	digest, err := a.Digest()
	if err != nil || a.Chart == nil || !a.Chart.IsRemote() {
		return digest, err
	}
	origin, err := a.Origin()
	if origin == nil || origin.ChartDigest == "" {
		return digest, err
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(digest+origin.ChartDigest))), nil
}

// SameVersion is false if either addon is nil or cannot be read.
func SameVersion(a, b *Addon) bool {
	if a == nil || b == nil {
		return false
	}
	first, errFirst := a.Version()
	second, errSecond := b.Version()
	return errFirst == nil && errSecond == nil && first == second
}

// ShowVersion names the addon's version for people.
func (a *Addon) ShowVersion() string {
	var shown Origin
	if origin, _ := a.Origin(); origin != nil {
		shown.Version = origin.Version
	}
	shown.Digest, _ = a.Version()
	return shown.String()
}

// overlay returns a catalog like c, whose entries change has altered.
func (c *Catalog) overlay(change func(entries map[string]entry)) *Catalog {
	over := *c
	over.entries = sync.OnceValue(func() map[string]entry {
		entries := maps.Clone(c.entries())
		change(entries)
		return entries
	})
	return &over
}

// With returns the catalog with these addons in place of their namesakes. It writes nothing.
func (c *Catalog) With(addons ...*Addon) *Catalog {
	return c.overlay(func(entries map[string]entry) {
		for _, a := range addons {
			held := *a
			held.cacheDir = c.cacheDir
			entries[a.Name] = entry{load: func() (*Addon, error) { return &held, nil }}
		}
	})
}

// Home returns the home's list, which is what a profile gets of an addon that it does not have yet.
func (c *Catalog) Home() *Catalog {
	home := *c
	home.entries = c.listed
	return &home
}

// For returns the home's list with the profile's own versions in place of their namesakes. p may be nil.
func (c *Catalog) For(p *profile.Profile) *Catalog {
	home := c.Home()
	if p == nil {
		return home
	}
	home.copiesDir = profile.AddonsDir(c.dirs, p.Name)
	chosen := maps.Clone(p.Addons)
	return home.overlay(func(entries map[string]entry) {
		for name, own := range chosen {
			if own.Digest != "" {
				entries[name] = entry{kept: own.Kept, load: sync.OnceValues(func() (*Addon, error) { return home.Earlier(name, own.Digest) })}
			}
		}
	})
}

// Renewed returns the catalog from which `addons enable` takes these addons: the
// home's versions replace the profile's, apart from those that are kept.
func (c *Catalog) Renewed(names ...string) *Catalog {
	return c.overlay(func(entries map[string]entry) {
		for _, name := range names {
			if listed, ok := c.listed()[name]; ok && !listed.builtIn && !entries[name].kept {
				entries[name] = listed
			}
		}
	})
}

// Other returns the home's version of an addon, if the catalog has another.
func (c *Catalog) Other(name string) *Addon {
	own, _ := c.Get(name)
	listed, _ := c.Home().Get(name)
	if own == nil || listed == nil || listed.BuiltIn || own == listed || SameVersion(own, listed) {
		return nil
	}
	return listed
}

func (c *Catalog) copyDir(name, version string) string {
	return filepath.Join(c.copiesDir, profile.AddonFolder(name, version))
}

// Earlier returns a version that the catalog's profile has or had. With none given, it is the home's.
func (c *Catalog) Earlier(name, version string) (*Addon, error) {
	if version == "" {
		return c.Home().Get(name)
	}
	dir := c.copyDir(name, version)
	if !hasSpec(dir) {
		if listed, err := c.Home().Get(name); err == nil && SameVersion(listed, &Addon{version: version}) {
			return listed, nil
		}
		return nil, fault.BrokenAddon.New("the cluster's copy of %s is gone from %s", name, dir).Next("Add the addon again with: dozekube addons add SOURCE")
	}
	a, err := c.loader(name, diskFolder(dir))()
	if err == nil {
		a.version = version
	}
	return a, err
}

// Pin records the catalog's version of each of these addons in p. One that is built in has the program's,
// and one that is off has the home's unless it is kept. One that cannot be read stays as it is.
func (c *Catalog) Pin(p *profile.Profile, names ...string) {
	for _, name := range names {
		own := p.Addons[name]
		a, err := c.Get(name)
		switch {
		case !own.Kept && !cmp.Or(a, &Addon{Name: name, Default: true}).Enabled(p):
			own.Digest = ""
		case err == nil && !a.BuiltIn:
			version, _ := a.Version()
			own.Digest = cmp.Or(version, own.Digest)
		}
		if own.Digest != p.Addons[name].Digest {
			p.SetAddon(name, own)
		}
	}
}

// Added names the addons that are not built in.
func (c *Catalog) Added() []string { return slices.DeleteFunc(c.Names(), c.IsBuiltIn) }

// Store gives the profile its copy of each version that it has recorded and that the catalog has.
// It comes before the profile is saved.
func (c *Catalog) Store(p *profile.Profile) error {
	for name, own := range p.Addons {
		if own.Digest == "" {
			continue
		}
		if a, err := c.Get(name); err == nil && SameVersion(a, &Addon{version: own.Digest}) {
			if err := c.StoreCopy(a, own.Digest); err != nil {
				return err
			}
		}
	}
	return nil
}

// StoreCopy gives the catalog's profile a copy of an addon. Of one that it has, only the origin can change.
func (c *Catalog) StoreCopy(a *Addon, version string) error {
	dir := c.copyDir(a.Name, version)
	if a.Dir == dir && hasSpec(dir) {
		return nil
	}
	sources, err := a.sources()
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(sources, func(s *source) bool { return s.name == originFile }); !hasSpec(dir) {
		err = c.writeCopy(dir, sources)
	} else if i >= 0 {
		err = safefile.Rewrite(filepath.Join(dir, originFile), sources[i].data)
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write %s", dir)
	}
	return nil
}

// writeCopy makes the folder appear whole or not at all.
func (c *Catalog) writeCopy(dir string, sources []*source) error {
	if err := os.MkdirAll(c.copiesDir, 0o700); err != nil {
		return err
	}
	fresh := dir + profile.UnfinishedSuffix
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(fresh)); err != nil {
		return err
	}
	if err := writeSources(fresh, sources); err != nil {
		return err
	}
	return os.Rename(fresh, dir)
}

// DropCopies removes the copies of the catalog's profile, apart from these versions of each addon.
func (c *Catalog) DropCopies(used map[string][]string) error {
	entries, err := os.ReadDir(c.copiesDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		name, _, _ := strings.Cut(e.Name(), ".")
		dir := filepath.Join(c.copiesDir, e.Name())
		if !isCopy(e.Name()) || slices.ContainsFunc(used[name], func(version string) bool { return c.copyDir(name, version) == dir }) {
			continue
		}
		// A removal that is cut short must not leave what looks like a whole copy.
		if gone := os.Remove(filepath.Join(dir, SpecFile)); gone != nil && !errors.Is(gone, fs.ErrNotExist) {
			err = errors.Join(err, gone)
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot remove %s", c.copiesDir)
	}
	_ = os.Remove(c.copiesDir) // It stays unless it is empty.
	return nil
}

var isCopy = lazyPattern("^" + profile.AddonFolders + "$")
