package cluster

import (
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const intervalSetting = "interval"

// chooseAutoPause adds --auto-pause and --auto-pause-interval to a change. What the cluster file sets counts as saved.
func (s *start) chooseAutoPause(change *manager.Change, file manager.Change) error {
	return autoPauseChange(s.catalog, s.request, withValues(s.next.Addons[sleepstate.Addon].Values, file.Values[sleepstate.Addon]), s.isNew(), change)
}

// autoPauseChange lets no default from `config set` undo a choice: it turns auto-pause on
// only in a new cluster, and gives the interval only to a profile that has none.
func autoPauseChange(catalog *addon.Catalog, request spec.Start, saved map[string]profile.Value, isNew bool, change *manager.Change) error {
	on, interval := request.AutoPause, request.AutoPauseInterval
	if _, has := saved[intervalSetting]; interval.Source.Explicit() || interval.Source == spec.FromConfig && !has {
		parsed, err := ParseInterval(catalog, interval.Value)
		if err != nil {
			return fault.BadValue.Wrap(err, "%s", interval.Label())
		}
		change.Set(sleepstate.Addon, intervalSetting, parsed)
	}
	switch {
	case on.Value && (on.Source.Explicit() || isNew):
		change.Enable = append(change.Enable, sleepstate.Addon)
	case !on.Value && on.Source.Explicit() && on.Source >= interval.Source:
		if !isNew {
			change.Disable = append(change.Disable, sleepstate.Addon)
		}
	case interval.Source.Explicit():
		change.Enable = append(change.Enable, sleepstate.Addon)
	}
	return nil
}

// ParseInterval checks a value of --auto-pause-interval.
func ParseInterval(catalog *addon.Catalog, text string) (profile.Value, error) {
	autoPause, err := catalog.Get(sleepstate.Addon)
	if err != nil {
		return profile.Value{}, err
	}
	setting, err := autoPause.Setting(intervalSetting)
	if err != nil {
		return profile.Value{}, err
	}
	return setting.Parse(text)
}
