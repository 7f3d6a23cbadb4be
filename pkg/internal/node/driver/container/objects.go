package container

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Labels on containers, volumes and networks.
const (
	labelID      = "dozekube.io/id"
	labelProfile = "dozekube.io/profile"
	// labelHome is a digest of the home's path. With labelProfile, it finds the objects of a profile whose ID is lost.
	labelHome = "dozekube.io/home"
	// labelSpec is a digest of the settings that a container cannot change.
	labelSpec = "dozekube.io/spec"
)

func digest(words ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(words, "\x00")))
	return hex.EncodeToString(sum[:6])
}

func homeLabel(dirs home.Dirs) string { return labelHome + "=" + digest(dirs.Home) }

func (d *containerDriver) labels() []string {
	return []string{
		"--label", labelID + "=" + d.Profile.ID,
		"--label", labelProfile + "=" + d.Profile.Name,
		"--label", homeLabel(d.Dirs),
	}
}

// The names of volumes and of a network of its own derive from the profile's ID, so they have no namesakes.
func (d *containerDriver) networkName() string {
	return cmp.Or(d.Profile.SharedNetwork, d.Profile.Name+"-"+digest(d.Profile.ID))
}

func (d *containerDriver) volumeName(node *profile.Node) string {
	return node.MachineName() + "-" + digest(d.Profile.ID)
}

// instance is a container, as both engines describe it.
type instance struct {
	ID     string
	Name   string
	State  struct{ Status string }
	Config struct{ Labels map[string]string }
	// PortBindings is keyed by PORT/PROTOCOL.
	HostConfig struct {
		PortBindings map[string][]struct{ HostIP, HostPort string }
	}
}

func (c *instance) running() bool { return c != nil && c.State.Status == "running" }
func (c *instance) paused() bool  { return c != nil && c.State.Status == "paused" }

// live reports whether the container has processes and holds its ports.
func (c *instance) live() bool {
	return c.running() || c.paused() || c != nil && c.State.Status == "stopping"
}

func (d *containerDriver) owns(c *instance) bool {
	id, labelled := c.Config.Labels[labelID]
	return labelled && id == d.Profile.ID
}

// inspect returns those of the named containers that exist, whoever owns them.
func (d *containerDriver) inspect(ctx context.Context, names ...string) (map[string]*instance, error) {
	out, err := d.engine.Output(ctx, append([]string{"container", "inspect"}, names...)...)
	if err != nil && !engine.IsNotFound(err) {
		return nil, err
	}
	var list []*instance
	if len(bytes.TrimSpace(out)) > 0 {
		if err := json.Unmarshal(out, &list); err != nil {
			return nil, fault.Driver.Wrap(err, "%s failed", string(d.engine.Name)+" container inspect")
		}
	}
	// Going by the answer's names leaves out a container whose ID merely starts with a node's name.
	found := map[string]*instance{}
	for _, c := range list {
		found[strings.TrimPrefix(c.Name, "/")] = c
	}
	return found, nil
}

// find returns the node's container, or nil. A namesake is not the node's.
func (d *containerDriver) find(ctx context.Context, node *profile.Node) (*instance, error) {
	found, err := d.inspect(ctx, node.MachineName())
	if c := found[node.MachineName()]; c != nil && d.owns(c) {
		return c, nil
	}
	return nil, err
}

// findLatecomer returns the container that took the node's name after the survey. It is the node's own if the
// engine was still making it for a command that was killed. Engines reserve a name before they show its container.
func (d *containerDriver) findLatecomer(ctx context.Context, node *profile.Node) (*instance, error) {
	const patience = 10 * time.Second
	for started := time.Now(); ; {
		found, err := d.inspect(ctx, node.MachineName())
		switch c := found[node.MachineName()]; {
		case err != nil:
			return nil, err
		case c != nil && d.owns(c):
			return c, nil
		case c != nil:
			return nil, nameTaken(node)
		case time.Since(started) > patience:
			return nil, fault.NameTaken.New("%s has reserved the name %s, but shows no such container", d.engine.Name, node.MachineName()).
				Next("Try again. If that fails too, run: %s", string(d.engine.Name)+" rm --force "+node.MachineName())
		}
		if err := pause(ctx, started); err != nil {
			return nil, err
		}
	}
}

func nameTaken(node *profile.Node) error {
	return fault.NameTaken.New("a container named %s exists and does not belong to this profile", node.MachineName())
}
