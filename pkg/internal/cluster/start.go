package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// AutoPauseAddon is the addon that the auto-pause flags of start stand for.
const AutoPauseAddon = "auto-pause"

const intervalSetting = "interval"

// Start creates the cluster, or starts and repairs it. It returns when a pod can run and resolve a Service's name.
func (t Target) Start(ctx context.Context, request spec.Start) error {
	s := &start{operation: t.operation(), request: request}
	defer s.close()
	return s.run(ctx,
		step{"lock the profile", s.acquire},
		step{"put the request in the profile", s.recordRequest},
		step{"choose the addons", s.recordAddons},
		step{"converge", func(ctx context.Context) error {
			return s.converge(ctx, goal{useContext: !request.KeepContext.Value, timeout: request.WaitTimeout.Value})
		}},
	)
}

type start struct {
	*operation
	request spec.Start
	isNew   bool
}

// recordRequest changes the profile only in memory, so that a start that is refused leaves it as it was.
func (s *start) recordRequest(ctx context.Context) error {
	err := s.load(ctx)
	if s.isNew = fault.Is(err, fault.NoProfile); err == nil {
		return s.request.Update(s.Profile)
	} else if !s.isNew {
		return err
	}
	p, err := s.request.NewProfile(s.target.Name)
	if err != nil {
		return err
	}
	if p.Driver != profile.SSH {
		e, err := engine.Detect(ctx, p.Driver)
		if err != nil {
			return err
		}
		p.Driver = e.Name
	}
	s.open(p, container.Options{})
	return nil
}

// recordAddons checks --addons and the interval, and puts them in the profile in memory.
func (s *start) recordAddons(ctx context.Context) error {
	var change manager.Change
	if s.isNew || s.request.Addons.Source.Explicit() {
		change.Enable = s.request.Addons.Value
	}
	// Only a flag or a variable turns auto-pause on. A default from `config set`
	// gives the interval to a profile that has none, so it never undoes a choice.
	_, saved := s.Profile.Addons[AutoPauseAddon].Values[intervalSetting]
	if interval := s.request.AutoPauseInterval; interval.Source.Explicit() || (interval.Source == spec.FromConfig && !saved) {
		parsed, err := ParseInterval(s.catalog, interval.Value)
		if err != nil {
			return fault.BadValue.Wrap(err, "%s", interval.Label())
		}
		change.Set(AutoPauseAddon, intervalSetting, parsed)
		if interval.Source.Explicit() {
			change.Enable = append(change.Enable, AutoPauseAddon)
		}
	}
	if len(change.Enable)+len(change.Values) == 0 {
		return nil
	}
	plan, err := manager.New(s.Session, s.catalog, nil).Plan(change)
	if err == nil && !s.isNew {
		err = s.refuseIfPaused(ctx)
	}
	if err == nil {
		plan.Record(true)
	}
	return err
}

// ParseInterval checks a value of --auto-pause-interval.
func ParseInterval(catalog *addon.Catalog, text string) (profile.Value, error) {
	autoPause, err := catalog.Get(AutoPauseAddon)
	if err != nil {
		return profile.Value{}, err
	}
	setting, err := autoPause.Setting(intervalSetting)
	if err != nil {
		return profile.Value{}, err
	}
	return setting.Parse(text)
}
