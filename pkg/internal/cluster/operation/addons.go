package operation

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Catalog has the addons as the profile has them, or the home's if there is no profile to read.
func (t Target) Catalog() *addon.Catalog {
	return addon.Open(t.Dirs).For(profile.Salvage(t.Dirs, t.Name))
}

// addons is a manager that needs no cluster. lock is nil for a caller that saves nothing.
func (t Target) addons(p *profile.Profile, lock *profile.Lock) *manager.Manager {
	return manager.New(session.New(t.Env, p, nil), addon.Open(t.Dirs).For(p), func() error { return lock.Save(p) })
}

// PinAddons comes before a change to the home's list. It gives each profile that still reads an addon from
// there its own copy. The caller holds no lock.
func PinAddons(ctx context.Context, env Env) error {
	names, err := profile.List(env.Dirs)
	if err != nil {
		return err
	}
	for _, name := range names {
		t := Target{env, name}
		// A damaged profile must not stand in the way.
		if p, _, err := t.Load(nil); err != nil || len(t.addons(p, nil).Unpinned()) == 0 {
			continue
		}
		lock, err := t.Lock(ctx)
		if err != nil {
			return err
		}
		_, _, err = t.Load(lock)
		if lock.Release(); err != nil && !fault.Is(err, fault.NoProfile) {
			return err
		}
	}
	return nil
}

// TidyAddons ends a command that holds the profile's lock. It removes the copies of addons that the saved
// profile has no use for. An open transaction may yet need any of them. What stays only takes up room.
func (t Target) TidyAddons() {
	if len(home.Left(profile.AddonsDir(t.Dirs, t.Name))) == 0 {
		return
	}
	switch p, j, err := t.Load(nil); {
	case fault.Is(err, fault.NoProfile):
		_ = profile.RemoveAddons(t.Dirs, t.Name)
	case err == nil && j.Phase == journal.Closed:
		_ = t.addons(p, nil).DropUnusedVersions()
	}
}
