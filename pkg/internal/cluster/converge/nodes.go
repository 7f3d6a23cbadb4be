package converge

import (
	"context"
	"errors"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

func fetchParts(ctx context.Context, o *operation.Operation) error {
	for _, n := range o.Nodes {
		if n.Arch == "" {
			continue
		}
		if _, err := o.Parts.ForNode(ctx, n.Arch); err != nil {
			return err
		}
	}
	if err := o.Save(); err != nil {
		return err
	}
	return o.IssueAdmin()
}

// bootNodes records the machines' addresses. It goes on without a worker that does not come up.
func (c *run) bootNodes(ctx context.Context) error {
	err := c.EachNode(func(n *session.Node) error {
		if slices.Contains(c.StayDown, n.Name) {
			return fault.NotRunning.New("node %s is not running", n.Name)
		}
		progress := c.UI.Step("Starting node %s", n.MachineName())
		_, err := n.Up(ctx)
		if err == nil {
			err = keepAwake(ctx, c.Operation, n)
		}
		return progress.End(err)
	})
	if saveErr := c.Save(); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	if err == nil || fault.Is(err, fault.PausedByHand) {
		return err
	}
	up, noControlPlane := c.WithoutDownNodes(ctx)
	unexpected := func(name string) bool { return !slices.Contains(c.StayDown, name) }
	if noControlPlane != nil || len(up.Down) == 0 || c.EveryNode && slices.ContainsFunc(up.DownNames(), unexpected) {
		return err
	}
	c.Operation = up
	return nil
}

func (c *run) startKubernetes(ctx context.Context) error {
	if c.occasion == Upgrade {
		return c.upgradeNodes(ctx)
	}
	progress := c.UI.Step("Starting Kubernetes %s", c.Profile.KubernetesVersion)
	err := c.Each(ctx, c.syncNode)
	if err == nil {
		err = step.Together(ctx, c.UI, step.Look("check the kernel's limits", c.checkLimits), step.Look("wait for the API", c.waitForAPI))
	}
	return progress.End(err)
}

// checkLimits comes as soon as the nodes have the program that can tell. Without it, some component would crash with no word of the cause.
func (c *run) checkLimits(ctx context.Context) error {
	for _, s := range c.Shortages(ctx) {
		if s.Fatal {
			return s.Error
		}
		c.UI.Warn("%s. %s", s.Error, s.Advice())
	}
	return nil
}

func (c *run) syncNode(ctx context.Context, n *session.Node, conn driver.Conn) error {
	parts, err := c.Parts.ForNode(ctx, n.Arch)
	if err != nil {
		return err
	}
	kubernetes := slices.Clone(parts.Parts)
	for i := range kubernetes {
		// Only in an upgrade does a node give up the etcd and the runtime that it has.
		kubernetes[i].Fixed = kubernetes[i].Fixed && c.occasion != Upgrade
	}
	node := setup.Node{Node: *n.Node, Profile: c.Profile, Dirs: c.Dirs, PKI: c.PKI, APIHost: c.Driver.APIHost(), Parts: kubernetes, Program: parts.Program}
	if err := node.Sync(ctx, conn); err != nil {
		return err
	}
	return n.KeepAwake(ctx) // A new node has only now got the program that holds it.
}

func (c *run) startLateUnits(ctx context.Context) error {
	return c.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) error {
		return setup.StartLateUnits(ctx, conn, n.Role)
	})
}

func (c *run) recordJoined(context.Context) error {
	if !slices.ContainsFunc(c.Nodes, func(n *session.Node) bool { return n.Joining }) {
		return nil
	}
	for _, n := range c.Nodes {
		n.Joining = false
	}
	return c.Save()
}
