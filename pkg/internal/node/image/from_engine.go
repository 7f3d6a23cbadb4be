package image

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// engineImage is an image as Docker and Podman describe it.
type engineImage struct {
	engine           *engine.Engine
	ID, Architecture string
	Size             int64
	RootFS           struct{ Layers []v1.Hash }
}

func inspect(ctx context.Context, e *engine.Engine, name string) (engineImage, error) {
	out, err := e.Output(ctx, "image", "inspect", name)
	if err != nil {
		return engineImage{}, err
	}
	var found [1]engineImage
	if err := json.Unmarshal(out, &found); err != nil {
		return engineImage{}, fault.Driver.Wrap(err, "%s failed", string(e.Name)+" image inspect")
	}
	found[0].engine = e
	return found[0], nil
}

func (s Source) archiveOf(ctx context.Context, image engineImage, name string) (*Archive, error) {
	if !s.Lazy {
		return s.save(ctx, image, name, nil)
	}
	return &Archive{
		Names: []string{name}, Arches: []string{image.Architecture}, engineID: image.ID,
		take: func(ctx context.Context, nodes []remote.Runner) (*Archive, error) {
			return s.take(ctx, image, name, nodes)
		},
	}, nil
}

// For returns an archive that Load can put on these nodes, and that is closed with a. An image that is
// still in its engine comes out now, without the layers that all the nodes have.
func (a *Archive) For(ctx context.Context, nodes []remote.Runner) (*Archive, error) {
	if a.take == nil {
		return a, nil
	}
	taken, err := a.take(ctx, nodes)
	if err == nil {
		a.closers = append(a.closers, taken.Close)
	}
	return taken, err
}

// take gets an image out of its engine. Saving is most of a load's cost, and
// takes all layers, so it is the last resort for nodes that have some of them.
func (s Source) take(ctx context.Context, image engineImage, name string, nodes []remote.Runner) (*Archive, error) {
	held, err := commonHoldings(ctx, nodes)
	if err != nil {
		return nil, err
	}
	var heldBytes int64
	for _, layer := range image.RootFS.Layers {
		heldBytes += held[layer].size
	}
	a := fromNode(ctx, nodes[0], held, image, name)
	// Podman compresses what it pushes, which takes longer than saving it. Docker would push every layer.
	if a == nil && image.engine.Name == profile.Podman && heldBytes > image.Size/3 {
		a = s.receive(ctx, held, image, name)
	}
	if a == nil {
		if a, err = s.save(ctx, image, name, held); err != nil {
			return nil, err
		}
	}
	a.engineID = image.ID
	if heldBytes > 0 {
		a.whole = sync.OnceValues(func() (*Archive, error) {
			whole, err := s.save(ctx, image, name, nil)
			if err == nil {
				a.closers = append(a.closers, whole.Close)
			}
			return whole, err
		})
	}
	return a, nil
}

// fromNode is nil unless all of the image is held. Then the engine is not needed at all.
func fromNode(ctx context.Context, r remote.Runner, held holdings, image engineImage, name string) *Archive {
	config, ok := held[sha256Of(image.ID)]
	if !ok || slices.ContainsFunc(image.RootFS.Layers, func(layer v1.Hash) bool { return !held.has(layer) }) {
		return nil
	}
	data, err := remote.Output(ctx, r, ctrContent+"get "+remote.Quote(config.digest.String()))
	if err != nil {
		return nil
	}
	return image.assemble(name, data, map[string]*io.SectionReader{}, make([]string, len(image.RootFS.Layers)))
}

// assemble makes an archive from a configuration, and those of the layers that are among members. It is nil if they are not this image's.
func (i engineImage) assemble(name string, config []byte, members map[string]*io.SectionReader, layers []string) *Archive {
	parsed, err := parseConfig(bytes.NewReader(config))
	if err != nil || parsed.Architecture == "" || !slices.Equal(parsed.RootFS.DiffIDs, i.RootFS.Layers) || len(layers) != len(i.RootFS.Layers) {
		return nil
	}
	member := sha256Of(i.ID).Hex + ".json"
	members[member] = sectionOf(config)
	return &Archive{
		Names: []string{name}, Arches: []string{parsed.Architecture},
		members: members, images: []dockerImage{{Config: member, RepoTags: []string{name}, Layers: layers}},
	}
}

// save exports by ID, since `docker save` takes a name with no tag for all its tags.
func (s Source) save(ctx context.Context, image engineImage, name string, held holdings) (*Archive, error) {
	return spool(s.Dirs, name, func(w io.Writer) error {
		var stderr strings.Builder
		cmd := image.engine.Command(ctx, "save", image.ID)
		cmd.Stderr = &stderr
		stdout, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err == nil {
			if err = rename(w, stdout, name, held); err == nil {
				_, err = io.Copy(io.Discard, stdout)
			}
			_ = stdout.Close()
			err = cmp.Or(err, cmd.Wait())
			if err != nil && stderr.Len() > 0 && !fault.Is(err, fault.LocalFile) {
				err = &engine.Error{Stderr: engine.Tail(stderr.String())}
			}
		}
		if err != nil {
			return fault.Driver.Wrap(err, "%s failed", string(image.engine.Name)+" save")
		}
		return nil
	})
}
