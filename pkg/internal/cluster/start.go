package cluster

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Start creates the cluster, or starts and repairs it. It returns when a pod can run and resolve a Service's name.
// file is the cluster file that has gone into the request, or nil.
func (t Target) Start(ctx context.Context, request spec.Start, file *clusterfile.Request) error {
	s := &start{operation: t.operation(), request: request, file: file}
	defer s.close()
	err := s.run(ctx,
		step{"lock the profile", s.acquire},
		step{"decide what the cluster is to be", s.decide},
		step{"take in the snapshot", s.takeInSnapshot},
		step{"upgrade Kubernetes", s.upgradeFirst},
		step{"install the addons of the cluster file", s.installFileAddons},
		step{"converge", func(ctx context.Context) error { return s.converge(ctx, s.goal()) }},
	)
	if s.original != nil && s.original.path != "" {
		_ = s.pruneSnapshots(ctx) // No snapshot in the store stands for the file's data.
	}
	if s.Session != nil {
		t.explain(ctx, s.Profile.Driver, err)
	}
	return err
}

type start struct {
	*operation
	request spec.Start
	file    *clusterfile.Request
	isNew   bool
	// original is what a new cluster is a copy of, if anything.
	original *original
	// versions are those that an upgrade goes through.
	versions []string
}

func (s *start) goal() goal {
	return goal{useContext: !s.request.KeepContext.Value, timeout: s.request.WaitTimeout.Value, wait: s.request.Wait.Value, blank: s.isNew && s.original == nil}
}

// decide checks the request and puts it in the profile in memory. It changes nothing else.
func (s *start) decide(ctx context.Context) error {
	return s.run(ctx,
		step{"fit the limits to the machine", s.lowerLimits},
		step{"put the request in the profile", s.recordRequest},
		step{"take the settings of a snapshot", s.recordSnapshot},
		step{"choose the versions", s.chooseVersions},
		step{"check this machine", s.checkThisMachine},
		step{"choose the addons", s.recordAddons},
	)
}

// recordRequest changes the profile only in memory, so that a start that is refused leaves it as it was.
func (s *start) recordRequest(ctx context.Context) error {
	err := s.load(ctx)
	if s.isNew = fault.Is(err, fault.NoProfile); err == nil {
		if err := s.followFile(); err != nil {
			return err
		}
		return s.request.Update(s.Profile)
	} else if !s.isNew {
		return err
	}
	p, err := s.request.NewProfile(s.target.Name)
	if err != nil {
		return err
	}
	p.Parts = bundle.CurrentParts
	s.anyVersion = s.request.KubernetesVersion.Source == spec.FromDefault && s.request.FromSnapshot.Value == ""
	if p.Driver != profile.SSH {
		e, err := engine.Detect(ctx, p.Driver)
		if err != nil {
			return err
		}
		p.Driver = e.Name
	}
	s.catalog.ChooseForNew(p)
	s.open(p, container.Options{})
	return nil
}

// recordAddons checks the cluster file's addons, --addons and the auto-pause flags, and puts them in the profile in memory.
func (s *start) recordAddons(ctx context.Context) error {
	listed, err := s.fileChange()
	if err != nil {
		return err
	}
	var change manager.Change
	if s.isNew || s.request.Addons.Source.Explicit() {
		change.Enable = s.request.Addons.Value
	}
	if err := s.chooseAutoPause(&change, listed); err != nil {
		return err
	}
	if on := s.request.AutoPause; !on.Value && on.Source.Explicit() {
		listed.Enable = slices.DeleteFunc(listed.Enable, func(name string) bool { return name == AutoPauseAddon })
	}
	change = overrule(listed, change)
	if len(change.Enable)+len(change.Disable)+len(change.Values) == 0 && s.file == nil {
		return nil
	}
	plan, err := manager.New(s.Session, s.catalog, nil).Plan(change)
	if err == nil && s.file != nil {
		err = plan.CheckCharts(ctx)
	}
	if err == nil && !s.isNew {
		err = s.refuseIfPaused(ctx)
	}
	if err == nil {
		plan.Record(true)
	}
	return err
}
