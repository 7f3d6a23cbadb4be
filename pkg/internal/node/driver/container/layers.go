package container

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// makeLayerStore comes before the engine could make the folder, as root's.
func makeLayerStore(dirs home.Dirs) error { return os.MkdirAll(dirs.Layers(), 0o700) }

func (d *containerDriver) layersFlag() []string {
	return d.bindFlag(spec.Mount{Host: d.Dirs.Layers(), Node: layout.LayerStore})
}

// runWithLayers adds the home's store of layers to the arguments of a new container, which end with its image. The
// store is no part of the spec: a node does without one that the engine cannot mount, and no container is replaced for it.
func (d *containerDriver) runWithLayers(ctx context.Context, node *profile.Node, args []string) error {
	err := d.engine.Complete(ctx, slices.Insert(slices.Clone(args), len(args)-1, d.layersFlag()...)...)
	if engine.Said(err, strings.ToLower(d.Dirs.Layers()), layout.LayerStore) {
		d.removeUnstarted(ctx, node)
		err = d.engine.Complete(ctx, args...)
	}
	return err
}

// AttachLayers mounts the store in a running container that lacks it, until that stops. The node must have dozekube's program.
func AttachLayers(ctx context.Context, dirs home.Dirs, p *profile.Profile, node *profile.Node) error {
	if err := makeLayerStore(dirs); err != nil {
		return err
	}
	d := &containerDriver{Options: Options{Dirs: dirs, Profile: p}, engine: engine.For(p.Driver)}
	_, err := d.runBeside(ctx, node, append(d.layersFlag(), "--privileged", "--pid", "container:"+node.MachineName()), "/proc/1/root"+layout.Program, "attach-layers")
	return err
}

// runBeside runs a command in a container of its own, made from the image of the node's.
func (d *containerDriver) runBeside(ctx context.Context, node *profile.Node, flags []string, command ...string) ([]byte, error) {
	image, err := d.engine.Output(ctx, "container", "inspect", "--format", "{{.Image}}", node.MachineName())
	if err != nil {
		return nil, err
	}
	return d.runOnce(ctx, strings.TrimSpace(string(image)), flags, command...)
}

// runOnce runs a command in a container that has no network, and goes when it ends.
func (d *containerDriver) runOnce(ctx context.Context, image string, flags []string, command ...string) ([]byte, error) {
	info, err := d.engineInfo(ctx)
	if err != nil {
		return nil, err
	}
	if d.engine.Name == profile.Docker {
		flags = append(flags, "--userns=host")
	}
	return d.engine.Output(ctx, slices.Concat(d.engine.RuntimeFlags(info), []string{"run", "--rm", "--pull=never", "--network=none", "--entrypoint=env"},
		d.labels(), d.engine.LimitFlags(info), flags, []string{image}, command)...)
}
