package addons

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Add checks the addon that a source is or holds, and puts it in the home's list in place of any of its name.
// No cluster changes. The profile in hand takes it when it next enables the addon, even if it has kept its own so far.
func Add(ctx context.Context, t operation.Target, from string, opts source.Options) (name string, replaced bool, err error) {
	catalog := addon.Open(opts.Dirs)
	read, err := source.Read(ctx, catalog, from, opts)
	if err == nil {
		err = read.Report(opts.UI)
	}
	if err == nil {
		err = operation.PinAddons(ctx, t.Env)
	}
	if err != nil {
		return "", false, err
	}
	name = read.Addon.Name
	replaced = catalog.Has(name)
	if !isListedFolder(catalog, name, from) {
		err = catalog.Install(ctx, read.Addon)
	}
	if err == nil {
		err = stopKeeping(ctx, t, name)
	}
	if err != nil {
		return "", false, err
	}
	return name, replaced, read.WarnOfReach(opts.UI)
}

// isListedFolder reports whether a source is the very copy that the home has of an addon, whose origin must not be lost.
func isListedFolder(catalog *addon.Catalog, name, from string) bool {
	listed, err := catalog.Get(name)
	if err != nil {
		return false
	}
	origin, _ := listed.Origin()
	dir, _ := filepath.Abs(from)
	return dir == listed.Dir && origin != nil && origin.Source != dir
}

// stopKeeping has the profile follow the home's list again, for one addon.
func stopKeeping(ctx context.Context, t operation.Target, name string) error {
	if p, err := profile.Load(t.Dirs, t.Name); err != nil || !p.Addons[name].Kept {
		return nil
	}
	return t.Change(ctx, func(o *operation.Operation) error {
		entry := o.Profile.Addons[name]
		entry.Kept = false
		o.Profile.SetAddon(name, entry)
		o.Catalog.Pin(o.Profile, name)
		return o.Save()
	})
}

// Remove takes an addon that no profile has enabled off the home's list, and from the profile in hand.
func Remove(ctx context.Context, t operation.Target, name string) error {
	if err := t.Catalog().CheckRemovable(name); err != nil {
		return err
	}
	catalog := addon.Open(t.Dirs)
	profiles, err := profile.List(t.Dirs)
	if err != nil {
		return err
	}
	for _, profileName := range profiles {
		p, err := profile.Load(t.Dirs, profileName)
		if err != nil {
			continue // A damaged profile must not make the addon impossible to remove.
		}
		removed, err := catalog.For(p).Get(name)
		if err != nil {
			removed = &addon.Addon{Name: name} // A broken addon can still be enabled.
		}
		if removed.Enabled(p) {
			return fault.AddonInUse.New("%s is enabled in profile %s", name, profileName).
				Next("Turn it off with: dozekube addons disable %s -p %s", name, profileName)
		}
	}
	dependants := slices.DeleteFunc(catalog.All(), func(other *addon.Addon) bool { return !slices.Contains(other.Requires, name) })
	if slices.Contains(catalog.Added(), name) {
		if err := catalog.Remove(ctx, name); err != nil {
			return err
		}
	}
	for _, other := range dependants {
		t.UI.Warn("%s cannot be enabled until you add %s again", other.Name, name)
	}
	return stopKeeping(ctx, t, name)
}
