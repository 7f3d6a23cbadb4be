package operation

import (
	"context"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/nodebin"
)

// Parts gets each architecture's parts once, however many ask for them.
type Parts struct {
	// Wish lets a new cluster take another release of Kubernetes, if the profile's cannot be had.
	Wish bundle.Wish

	operation *Operation

	mu     sync.Mutex
	byArch map[string]*NodeParts
	// hubMirror is known once a container engine has asked for parts.
	hubMirror string
}

// NodeParts is all that a node runs.
type NodeParts struct {
	*bundle.Bundle
	// Program is dozekube's own.
	Program bundle.Part
}

// ForNode downloads what the cache lacks.
func (s *Parts) ForNode(ctx context.Context, arch string) (*NodeParts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if parts := s.byArch[arch]; parts != nil {
		return parts, nil
	}
	o := s.operation
	b, err := bundle.Ensure(ctx, bundle.Options{
		Dirs: o.Dirs, UI: o.UI, Offline: o.Offline, Arch: arch, HubMirror: s.hubMirror,
		KubernetesVersion: o.Profile.KubernetesVersion, Wish: s.Wish, Parts: o.Profile.Parts,
		Images: o.Catalog.EnabledImages(nil), ImageRepository: o.Profile.Tuning.ImageRepository,
	})
	if err != nil {
		return nil, err
	}
	if s.Wish != "" {
		s.Wish, o.Profile.KubernetesVersion = "", b.KubernetesVersion
	}
	program, err := nodebin.Part(ctx, o.Dirs, o.UI, arch, o.Offline)
	if err != nil {
		return nil, err
	}
	if s.byArch == nil {
		s.byArch = map[string]*NodeParts{}
	}
	s.byArch[arch] = &NodeParts{b, program}
	return s.byArch[arch], nil
}

// content is what a container node's image is made of.
func (s *Parts) content(ctx context.Context, info engine.Info, maker bundle.BaseMaker) (container.Content, error) {
	s.mu.Lock()
	s.hubMirror = info.HubMirror
	s.mu.Unlock()
	parts, err := s.ForNode(ctx, info.Arch)
	if err != nil {
		return container.Content{}, err
	}
	o := s.operation
	base, err := bundle.EnsureBase(ctx, bundle.Options{
		Dirs: o.Dirs, UI: o.UI, Offline: o.Offline, Arch: info.Arch, HubMirror: info.HubMirror, ImageRepository: o.Profile.Tuning.ImageRepository,
	}, parts.StandIn, maker)
	return container.Content{Bundle: parts.Bundle, Base: base}, err
}
