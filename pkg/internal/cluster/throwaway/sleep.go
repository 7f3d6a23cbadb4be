package throwaway

import (
	"context"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// releaseAfter is how long a spare stays quick to wake, before it gives back all its memory. Someone
// who is at work runs again within that time. For the rest, a wake of seconds still beats a new cluster.
func releaseAfter(lifetime time.Duration) time.Duration {
	return min(15*time.Minute, max(lifetime/8, time.Second).Round(time.Second))
}

// putToSleep turns auto-pause on with a spare's settings, and returns the entry that those replace.
func putToSleep(ctx context.Context, t operation.Target, lifetime time.Duration) (*profile.Addon, error) {
	p, err := profile.Load(t.Dirs, t.Name)
	if err != nil {
		return nil, err
	}
	_, err = addons.Change(ctx, t, manager.Change{
		Enable: []string{sleepstate.Addon},
		Values: map[string]map[string]profile.Value{sleepstate.Addon: {
			"interval":             {Text: "2s"},
			"scope":                {Text: string(sleepstate.ScopeControllers)},
			"release-memory-after": {Text: releaseAfter(lifetime).String()},
		}},
	}, manager.DefaultTimeout)
	return new(p.Addons[sleepstate.Addon]), err
}

// wake undoes putToSleep, on the nodes and in the profile. It fails unless all nodes answer.
func wake(ctx context.Context, t operation.Target, asked profile.Addon) error {
	t.UI = ui.Discard() // The user has not asked for a change to the addons.
	return t.Change(ctx, func(o *operation.Operation) error {
		change := manager.Change{Disable: []string{sleepstate.Addon}}
		if asked.Enabled != nil && *asked.Enabled {
			change = manager.Change{Enable: []string{sleepstate.Addon}}
		}
		entry := o.Profile.Addons[sleepstate.Addon]
		entry.Values = asked.Values
		o.Profile.Addons[sleepstate.Addon] = entry
		plan, err := manager.New(o.Session, o.Catalog, nil).Plan(change)
		if err == nil {
			err = converge.Addons(ctx, o, plan, manager.DefaultTimeout)
		}
		if err != nil {
			return err
		}
		if o.Profile.Addons[sleepstate.Addon] = asked; asked.Enabled == nil && len(asked.Values) == 0 {
			delete(o.Profile.Addons, sleepstate.Addon)
		}
		return o.Save()
	})
}
