package container

import (
	"context"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// stopSeconds is how long a node may take to shut down before the engine kills it.
const stopSeconds = "30"

func (d *containerDriver) Stop(ctx context.Context, node *profile.Node) error {
	c, err := d.find(ctx, node)
	if err != nil {
		return err
	}
	return d.halt(ctx, c)
}

// halt shuts a container down in good order, if it runs.
func (d *containerDriver) halt(ctx context.Context, c *instance) error {
	if c.paused() {
		if _, err := d.engine.Output(ctx, "unpause", c.ID); err != nil {
			return err
		}
	}
	if !c.live() {
		return nil
	}
	_, err := d.engine.Output(ctx, "stop", "-t", stopSeconds, c.ID)
	return err
}

func (d *containerDriver) Delete(ctx context.Context, node *profile.Node) error {
	c, err := d.find(ctx, node)
	if err == nil && c != nil {
		err = removeContainers(ctx, d.engine, c.ID)
	}
	if err != nil {
		return err
	}
	return remove(ctx, d.engine, "volume", "rm", d.volumeName(node))
}

// Cleanup also removes the nodes that an interrupted command made and did not record.
func (d *containerDriver) Cleanup(ctx context.Context) error {
	return removeLabelled(ctx, d.engine, labelID+"="+d.Profile.ID)
}

// RemoveOrphans removes what any engine holds for the named profile of this home.
// It is for a profile whose file cannot be read, and passes over engines that do not answer.
func RemoveOrphans(ctx context.Context, dirs home.Dirs, name string) error {
	for _, driver := range []profile.Driver{profile.Docker, profile.Podman} {
		e, err := engine.Detect(ctx, driver)
		if err == nil {
			err = removeLabelled(ctx, e, homeLabel(dirs), labelProfile+"="+name)
		}
		if err != nil && !fault.Is(err, fault.NoEngine) {
			return err
		}
	}
	return nil
}

// removeLabelled removes the containers, volumes and networks that have all the labels.
func removeLabelled(ctx context.Context, e *engine.Engine, labels ...string) error {
	for _, list := range [][]string{{"container", "ls", "--all"}, {"volume", "ls"}, {"network", "ls"}} {
		names, err := listLabelled(ctx, e, list, labels)
		switch {
		case err != nil || len(names) == 0:
		case list[0] == "container":
			err = removeContainers(ctx, e, names...)
		default:
			err = remove(ctx, e, append([]string{list[0], "rm"}, names...)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listLabelled asks for one label at a time, because some Podman releases list
// the volumes that match any of several filters.
func listLabelled(ctx context.Context, e *engine.Engine, list, labels []string) ([]string, error) {
	var names []string
	for i, label := range labels {
		out, err := e.Output(ctx, slices.Concat(list, []string{"--quiet", "--filter", "label=" + label})...)
		if err != nil {
			return nil, err
		}
		matches := strings.Fields(string(out))
		if i == 0 {
			names = matches
		}
		names = slices.DeleteFunc(names, func(name string) bool { return i > 0 && !slices.Contains(matches, name) })
	}
	return names, nil
}

// removeContainers kills at once, which frozen processes cannot resist.
func removeContainers(ctx context.Context, e *engine.Engine, ids ...string) error {
	args := []string{"rm", "--force"}
	if e.Name == profile.Podman {
		args = append(args, "--time=0")
	}
	// Podman waits only 5 s for the processes to end, which is too little for a busy machine.
	const tries = 12
	for try := 1; ; try++ {
		if err := remove(ctx, e, append(args, ids...)...); try == tries || !engine.Said(err, "did not die within timeout") {
			return err
		}
	}
}

func remove(ctx context.Context, e *engine.Engine, args ...string) error {
	if err := e.Complete(ctx, args...); !engine.IsNotFound(err) {
		return err
	}
	return nil
}
