package container

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// ContainerBytes is what a node's container has written outside its volume.
func ContainerBytes(ctx context.Context, p *profile.Profile, node *profile.Node) (int64, error) {
	out, err := engine.For(p.Driver).Output(ctx, "container", "inspect", "--size", "--format", "{{json .SizeRw}}", node.MachineName())
	var size int64
	if err == nil {
		err = json.Unmarshal(out, &size)
	}
	return size, err
}

// VolumeBytes measures the volume of a node that is stopped, and leaves it so.
func VolumeBytes(ctx context.Context, opts Options, node *profile.Node) (size int64, err error) {
	d := &containerDriver{Options: opts, engine: engine.For(opts.Profile.Driver)}
	out, err := d.runBeside(ctx, node, []string{"--security-opt=label=disable", "--volume", d.volumeName(node) + ":/volume:ro"}, "du", "-sB1", "/volume")
	if err == nil {
		_, err = fmt.Sscan(string(out), &size)
	}
	return size, err
}

// Image is a node image in an engine.
type Image struct {
	Ref     string `json:"-"`
	Created time.Time
	Size    int64
}

// Images lists an engine's node images.
func Images(ctx context.Context, e *engine.Engine) (images []Image, err error) {
	out, err := e.Output(ctx, "image", "ls", "--format", "{{.Repository}}:{{.Tag}}", imageRepository)
	for ref := range strings.FieldsSeq(string(out)) {
		if !strings.HasPrefix(ref, imageRepository+":") {
			continue
		}
		image := Image{Ref: ref}
		// One that has gone meanwhile is left out.
		if out, _ := e.Output(ctx, "image", "inspect", "--format", `{"Created": {{json .Created}}, "Size": {{json .Size}}}`, ref); json.Unmarshal(out, &image) == nil {
			images = append(images, image)
		}
	}
	return images, err
}

func newest(images []Image) Image {
	return slices.MaxFunc(images, func(a, b Image) int { return a.Created.Compare(b.Created) })
}

// PruneImages removes the node images that no container uses and that have none of the needed contents, and returns their size.
// For a content with no base the newest one stays, since it is all that could take the base's place offline.
func PruneImages(ctx context.Context, e *engine.Engine, needed []Content) (freed int64, err error) {
	var keep []string
	for _, c := range needed {
		r, err := newRecipe(c)
		if err != nil {
			return 0, fault.Unexpected.Wrap(err, "cannot build the node image")
		}
		keep = append(keep, imageRepository+":"+r.tag())
	}
	if slices.ContainsFunc(needed, func(c Content) bool { return c.Base.Path == "" }) {
		images, err := Images(ctx, e)
		if len(images) == 0 {
			return 0, err
		}
		keep = append(keep, newest(images).Ref)
	}
	return removeImages(ctx, e, keep...)
}

// removeImages leaves it to the engine to refuse those that a container still uses.
func removeImages(ctx context.Context, e *engine.Engine, keep ...string) (freed int64, err error) {
	images, err := Images(ctx, e)
	for _, image := range images {
		// The start that made a very new one may not have run its container yet.
		if slices.Contains(keep, image.Ref) || time.Since(image.Created) < time.Minute {
			continue
		}
		if _, inUse := e.Output(ctx, "image", "rm", image.Ref); inUse == nil {
			freed += image.Size
		}
	}
	return freed, err
}
