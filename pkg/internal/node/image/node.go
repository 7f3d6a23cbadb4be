package image

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

// Image is an image on a node.
type Image struct {
	ID          string
	RepoTags    []string
	RepoDigests []string
	Size        int64 `json:",string"`
	// InUse says that a container, running or not, or every sandbox is made from it.
	InUse bool `json:"-"`
}

// Names are the image's tags, or else its digests.
func (i Image) Names() []string {
	if len(i.RepoTags) > 0 {
		return i.RepoTags
	}
	return i.RepoDigests
}

// A busy machine overruns crictl's own timeout.
const crictl = "crictl --timeout 2m "

// List returns the images that the kubelet can use. It does not say which are in use.
func List(ctx context.Context, r remote.Runner) ([]Image, error) { return list(ctx, r, "echo {}") }

// ListWithUse is List with that, and takes longer.
func ListWithUse(ctx context.Context, r remote.Runner) ([]Image, error) {
	return list(ctx, r, crictl+"ps -a -o json")
}

func list(ctx context.Context, r remote.Runner, containers string) ([]Image, error) {
	output, err := remote.Output(ctx, r, crictl+"images -o json && "+containers)
	if err != nil {
		return nil, fault.Node.Wrap(err, "cannot list the node's images")
	}
	return parseList(output)
}

func parseList(output []byte) ([]Image, error) {
	var list struct {
		Images     []Image
		Containers []struct {
			ImageRef string
			Image    struct{ Image string }
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(output))
	if err := errors.Join(decoder.Decode(&list), decoder.Decode(&list)); err != nil {
		return nil, fault.Node.Wrap(err, "cannot list the node's images")
	}
	used := map[string]bool{bundle.SandboxImage: true}
	for _, c := range list.Containers {
		used[c.ImageRef], used[c.Image.Image] = true, true
	}
	for i, image := range list.Images {
		list.Images[i].InUse = used[image.ID] || slices.Contains(image.RepoTags, bundle.SandboxImage) ||
			slices.ContainsFunc(image.RepoDigests, func(digest string) bool { return used[digest] })
	}
	return list.Images, nil
}

// Load puts the archive's images on a node, and returns once the kubelet can use them.
// It sends only the layers that the node lacks. An image that loses its last name to one of them is removed, unless
// it is in use: nothing else collects images on a node.
func Load(ctx context.Context, r remote.Runner, a *Archive) error {
	if err := a.send(ctx, r); err != nil {
		return err
	}
	images, err := List(ctx, r)
	if slices.ContainsFunc(images, func(i Image) bool { return len(i.Names()) == 0 }) {
		images, err = ListWithUse(ctx, r)
	}
	if err != nil {
		return err
	}
	var unnamed []string
	for _, image := range images {
		if len(image.Names()) == 0 && !image.InUse {
			unnamed = append(unnamed, image.ID)
		}
	}
	if len(unnamed) > 0 {
		// Only space is at stake, and another command may be removing the same image.
		_ = r.Run(ctx, remote.Cmd{Script: crictl + "rmi " + remote.Quote(unnamed...)})
	}
	return nil
}

// load imports an uncompressed archive. A name that the node already has moves to the new image.
func load(ctx context.Context, r remote.Runner, what string, archive io.Reader, names ...string) error {
	if err := r.Run(ctx, remote.Cmd{Script: ctr + "import --local - >/dev/null || exit\n" + awaitNames(names...), Stdin: archive}); err != nil {
		return fault.Node.Wrap(err, "cannot load %s", what)
	}
	return nil
}

// awaitNames is a script that waits until the runtime interface has taken up the names.
//
// The runtime interface labels each name that it takes up, and then also records
// the image under its ID, which keeps it for its containers when the name moves
// on. A replaced name keeps its label and would get no such record, so the label is cleared.
func awaitNames(names ...string) string {
	return "for name in " + remote.Quote(names...) + `; do
	` + ctr + `label "$name" io.cri-containerd.image= >/dev/null || exit
	tries=0
	until [ -n "$(` + ctr + `ls -q "name==\"$name\",labels.\"io.cri-containerd.image\"==managed")" ]; do
		tries=$((tries + 1))
		[ $tries -lt 600 ] || exec ` + crictl + `inspecti -q "$name" >/dev/null
		sleep 0.1
	done
done`
}

// Removal is what removing some names takes on one node.
type Removal struct {
	// Found are those of the names that the node has.
	Found []string
	// tags go from images that keep another, and ids are images that go altogether.
	tags, ids []string
}

// PlanRemoval matches names, and IDs or the start of them, against a node's
// images. It refuses to remove an image that is in use.
func PlanRemoval(images []Image, names []string) (Removal, error) {
	var plan Removal
	for _, image := range images {
		var matched, tags []string
		whole := false
		for _, name := range names {
			full := name
			if named, err := reference.ParseDockerRef(name); err == nil {
				full = named.String()
			}
			switch {
			case slices.Contains(image.RepoTags, full):
				tags = append(tags, full)
			case slices.Contains(image.RepoDigests, full) || isIDOf(image, name):
				whole = true
			default:
				continue
			}
			matched = append(matched, name)
		}
		if len(matched) == 0 {
			continue
		}
		plan.Found = append(plan.Found, matched...)
		whole = whole || !slices.ContainsFunc(image.RepoTags, func(tag string) bool { return !slices.Contains(tags, tag) })
		switch {
		case whole && image.InUse, slices.Contains(tags, bundle.SandboxImage):
			return Removal{}, fault.ImageInUse.New("image %s is in use", matched[0])
		case whole:
			plan.ids = append(plan.ids, image.ID)
		default:
			plan.tags = append(plan.tags, tags...)
		}
	}
	return plan, nil
}

// ShortID is how many digits of an ID are shown, and are needed to name an image.
const ShortID = 12

func isIDOf(image Image, name string) bool {
	digits := strings.TrimPrefix(name, "sha256:")
	return len(digits) >= ShortID && strings.HasPrefix(image.ID, "sha256:"+digits)
}

// Apply removes the images from the node.
func (p Removal) Apply(ctx context.Context, r remote.Runner) error {
	var steps []string
	// crictl would take an image's other tags with it.
	if len(p.tags) > 0 {
		steps = append(steps, ctr+"rm "+remote.Quote(p.tags...))
	}
	if len(p.ids) > 0 {
		steps = append(steps, crictl+"rmi "+remote.Quote(p.ids...))
	}
	if len(steps) == 0 {
		return nil
	}
	if err := r.Run(ctx, remote.Cmd{Script: strings.Join(steps, " && ")}); err != nil {
		return fault.Node.Wrap(err, "cannot remove %s", strings.Join(p.Found, ", "))
	}
	return nil
}
