package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/dockerd"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// prepareMachines checks all that can be checked before any machine is created.
func (c *convergence) prepareMachines(ctx context.Context) error {
	c.openForStart(c.Profile)
	if err := kubeconfig.Check(c.Profile.Name, c.Profile.ID); err != nil {
		return err
	}
	if err := c.Driver.Prepare(ctx); err != nil || c.Profile.Subnet == "" {
		return err
	}
	// A container engine now holds a network, which only the saved profile can claim.
	return c.save()
}

// openForStart opens a session whose driver can create machines.
func (c *convergence) openForStart(p *profile.Profile) {
	c.parts = &partsSource{operation: c.operation}
	c.open(p, container.Options{Bundle: c.parts.bundle, Publish: append(c.catalog.PublishedPorts(), dockerd.Port, p.Network().APIPort)})
}

func (c *convergence) fetchParts(ctx context.Context) error {
	for _, n := range c.Nodes {
		if n.Arch == "" {
			continue
		}
		if _, err := c.parts.forNode(ctx, n.Arch); err != nil {
			return err
		}
	}
	if err := c.save(); err != nil {
		return err
	}
	return c.IssueAdmin()
}

// bootNodes records the machines' addresses. It goes on without a worker that does not come up.
func (c *convergence) bootNodes(ctx context.Context) error {
	err := c.EachNode(func(n *session.Node) error {
		if slices.Contains(c.stayDown, n.Name) {
			return fault.NotRunning.New("node %s is not running", n.Name)
		}
		step := c.UI.Step("Starting node %s", n.Name)
		_, err := n.Up(ctx)
		if err == nil {
			err = n.KeepAwake(ctx)
		}
		return step.End(err)
	})
	if saveErr := c.save(); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if err != nil && (fault.Is(err, fault.PausedByHand) || c.leaveOutDownNodes(ctx) != nil || len(c.down) == 0) {
		return err
	}
	return nil
}

func (c *convergence) startKubernetes(ctx context.Context) error {
	if c.upgrade {
		return c.upgradeNodes(ctx)
	}
	step := c.UI.Step("Starting Kubernetes %s", c.Profile.KubernetesVersion)
	err := c.Each(ctx, c.syncNode)
	if err == nil {
		err = c.waitForAPI(ctx)
	}
	return step.End(err)
}

func (c *convergence) syncNode(ctx context.Context, n *session.Node, conn driver.Conn) error {
	parts, err := c.parts.forNode(ctx, n.Arch)
	if err != nil {
		return err
	}
	node := setup.Node{Node: *n.Node, Profile: c.Profile, Dirs: c.Dirs, PKI: c.PKI, APIHost: c.apiHost(), Parts: parts.kubernetes, Program: parts.program}
	if err := node.Sync(ctx, conn); err != nil {
		return err
	}
	return n.KeepAwake(ctx) // A new node has only now got the program that holds it.
}

func (c *convergence) startLateUnits(ctx context.Context) error {
	return c.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		return setup.StartLateUnits(ctx, conn, n.Role)
	})
}

// applyCoreObjects applies the objects that every cluster needs, whatever its addons.
func (c *convergence) applyCoreObjects(ctx context.Context) error {
	client, err := c.Kube()
	if err != nil {
		return err
	}
	objects, err := coreObjects()
	if err != nil {
		return err
	}
	apply.Stamp{Addon: apply.Core}.Apply(objects)
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if err := apply.New(client, c.UI, c.downNames()).Set(apply.Core, c.UI.Trace).Apply(ctx, objects, true); err != nil {
		return fault.ControlPlane.Wrap(err, "cannot set up Kubernetes").WithKind(fault.ControlPlane)
	}
	// A node that went down in its sleep is still marked as asleep. Waking it again clears the mark.
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	return conn.Run(ctx, remote.Cmd{Script: unpauseScript})
}

func coreObjects() ([]*apply.Object, error) {
	names, err := fs.Glob(deploy.Node(), "manifests/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []*apply.Object
	for _, name := range names {
		data, err := fs.ReadFile(deploy.Node(), name)
		if err != nil {
			return nil, err
		}
		for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
			object := &apply.Object{}
			if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			if len(object.Object) > 0 {
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}

func (c *convergence) recordJoined(context.Context) error {
	if !slices.ContainsFunc(c.Nodes, func(n *session.Node) bool { return n.Joining }) {
		return nil
	}
	for _, n := range c.Nodes {
		n.Joining = false
	}
	return c.save()
}
