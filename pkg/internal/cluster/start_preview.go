package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/cluster/clusterfile"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// StartPlan is what a start would do.
type StartPlan struct {
	IsNew       bool
	Differences []clusterfile.Difference
}

// PreviewStart is the dry run of Start. It takes the same steps up to the first that changes anything.
func (t Target) PreviewStart(ctx context.Context, request spec.Start, file *clusterfile.Request) (plan StartPlan, err error) {
	s := &start{operation: t.operation(), request: request, file: file}
	defer s.close()
	err = s.run(ctx,
		step{"decide what the cluster is to be", s.decide},
		step{"check the kubeconfig", func(context.Context) error { return kubeconfig.Check(s.Profile.Name, s.Profile.ID) }},
		step{"look ahead to the upgrade", s.previewUpgrade},
		step{"compare with the stored profile", func(ctx context.Context) (err error) {
			plan, err = s.plan(ctx)
			return err
		}},
	)
	return plan, err
}

func (s *start) plan(ctx context.Context) (plan StartPlan, err error) {
	if s.anyVersion && s.Offline {
		s.Profile.KubernetesVersion = bundle.CachedDefault(s.Dirs)
	}
	before := clusterfile.Exporter{Dirs: s.Dirs, UI: s.UI, Catalog: addon.Open(s.Dirs)}
	after := clusterfile.Exporter{Dirs: s.Dirs, UI: s.UI, Catalog: s.catalog, Profile: s.Profile}
	isNew := s.isNew || s.original != nil
	if !isNew {
		before.Profile, err = profile.Load(s.Dirs, s.Profile.Name)
	}
	return StartPlan{IsNew: isNew, Differences: clusterfile.Compare(ctx, before, after)}, err
}
