package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// fetchImages comes before anything changes, since a build may fail.
func (s *start) fetchImages(ctx context.Context) (err error) {
	s.images, err = images.Fetch(ctx, s.Env, s.next, s.request.Images, s.loadedImages())
	return err
}

// loadedImages are the digests of what the cluster file listed the last time.
func (s *start) loadedImages() map[string]string {
	if s.tx.Profile == nil {
		return nil
	}
	return s.tx.Profile.Listed.ImageDigests
}

// previewImages gives next the digests of what can be known without a build, and names the images that need one.
func (s *start) previewImages(ctx context.Context) (builds []string, err error) {
	if s.file == nil {
		return nil, nil
	}
	digests := map[string]string{}
	maps.Copy(digests, s.loadedImages())
	found, err := images.Fetch(ctx, s.Env, s.next, slices.DeleteFunc(slices.Clone(s.request.Images), func(listed profile.Image) bool {
		if listed.Build != "" {
			builds = append(builds, listed.Name)
		}
		return listed.Build != ""
	}), digests)
	if found != nil {
		maps.Copy(digests, found.Digests)
		found.Close()
	}
	s.next.Listed.ImageDigests = digests
	return builds, err
}
