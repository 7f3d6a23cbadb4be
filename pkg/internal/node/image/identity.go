package image

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// ids maps each of the archive's names to the ID that a node would have for it. It reads no layer, and is nil for an OCI layout.
func (a *Archive) ids() map[string]v1.Hash {
	if a.take != nil {
		return map[string]v1.Hash{a.Names[0]: sha256Of(a.engineID)}
	}
	var ids map[string]v1.Hash
	for _, image := range a.images {
		config, err := a.member(image.Config)
		if err != nil {
			return nil
		}
		id, _, err := v1.SHA256(fromStart(config))
		if err != nil {
			return nil
		}
		for _, tag := range image.RepoTags {
			if name, err := FullName(tag); err == nil {
				if ids == nil {
					ids = map[string]v1.Hash{}
				}
				ids[name] = id
			}
		}
	}
	return ids
}

// Digest changes when the archive's images do. It is the ID of a lone image. It reads no layer, unless the archive is damaged.
func (a *Archive) Digest() (string, error) {
	var digest v1.Hash
	var err error
	switch ids, index := a.ids(), a.members["index.json"]; {
	case len(ids) == 1:
		digest = slices.Collect(maps.Values(ids))[0]
	case ids != nil:
		digest, _, err = v1.SHA256(strings.NewReader(fmt.Sprint(ids)))
	case index != nil:
		digest, _, err = v1.SHA256(fromStart(index))
	default:
		digest, _, err = v1.SHA256(a.reader())
	}
	return digest.String(), err
}

// IsAmong reports whether a node with these images is known to have all of the archive's, under their names.
func (a *Archive) IsAmong(images []Image) bool {
	ids := a.ids()
	return !slices.ContainsFunc(a.Names, func(name string) bool {
		return !slices.ContainsFunc(images, func(i Image) bool { return i.ID == ids[name].String() && slices.Contains(i.RepoTags, name) })
	})
}

// pullLater asks the registry only which image has the name. The layers come with Archive.For.
func (s Source) pullLater(ctx context.Context, name string) (*Archive, error) {
	client, err := s.client(nil)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	id, err := client.ImageID(ctx, name, s.Arch)
	if err != nil {
		return nil, notFound(name, err)
	}
	return &Archive{
		Names: []string{name}, Arches: []string{s.Arch}, engineID: id,
		take: func(ctx context.Context, _ []remote.Runner) (*Archive, error) { return s.pull(ctx, name) },
	}, nil
}
