package cluster

import (
	"context"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// partsSource gets each architecture's parts once, however many ask for them.
type partsSource struct {
	operation *operation

	mu     sync.Mutex
	byArch map[string]*nodeParts
	// hubMirror is known once a container engine has asked for parts.
	hubMirror string
}

type nodeParts struct {
	bundle     *bundle.Bundle
	kubernetes []bundle.Part
	program    bundle.Part
}

func (s *partsSource) forNode(ctx context.Context, arch string) (*nodeParts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if parts := s.byArch[arch]; parts != nil {
		return parts, nil
	}
	o := s.operation
	version := o.Profile.KubernetesVersion
	if o.anyVersion {
		version = ""
	}
	b, err := bundle.Ensure(ctx, bundle.Options{
		Dirs: o.Dirs, UI: o.UI, Offline: o.Offline, Arch: arch, HubMirror: s.hubMirror, KubernetesVersion: version, Parts: bundle.PartsOf(o.Profile),
		Images: o.catalog.EnabledImages(nil), ImageRepository: o.Profile.Tuning.ImageRepository, NeedBase: o.Profile.Driver != profile.SSH,
	})
	if err != nil {
		return nil, err
	}
	if o.anyVersion {
		o.anyVersion, o.Profile.KubernetesVersion = false, b.KubernetesVersion
	}
	for i := range b.Parts {
		b.Parts[i].Fixed = b.Parts[i].Fixed && !o.replacesParts
	}
	program, err := nodebin.Part(ctx, o.Dirs, o.UI, arch, o.Offline)
	if err != nil {
		return nil, err
	}
	if s.byArch == nil {
		s.byArch = map[string]*nodeParts{}
	}
	s.byArch[arch] = &nodeParts{bundle: b, kubernetes: b.Parts, program: program}
	return s.byArch[arch], nil
}

func (s *partsSource) bundle(ctx context.Context, info engine.Info) (*bundle.Bundle, error) {
	s.mu.Lock()
	s.hubMirror = info.HubMirror
	s.mu.Unlock()
	parts, err := s.forNode(ctx, info.Arch)
	if err != nil {
		return nil, err
	}
	return parts.bundle, nil
}
