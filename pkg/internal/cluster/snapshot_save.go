package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// SaveSnapshot stores the cluster's state, and leaves it as it was: awake, asleep, paused or stopped.
func (t Target) SaveSnapshot(ctx context.Context, name string, replace bool) error {
	return t.change(ctx, func(o *operation) []step {
		return []step{
			{"check the name", func(context.Context) error { return t.checkNewSnapshot(name, replace) }},
			{"save the snapshot", func(ctx context.Context) error { return o.saveSnapshot(ctx, name) }},
		}
	})
}

// saveSnapshot replaces any snapshot of that name. It records o.Profile, which must describe the cluster as it is.
func (o *operation) saveSnapshot(ctx context.Context, name string) error {
	if r := o.Profile.Restoring; r != nil && !r.Placed {
		return fault.NotRunning.New("a restore of cluster %s is not finished", o.Profile.Name).Next("Finish it with: dozekube start")
	}
	store := o.target.snapshots()
	replaces := store.Has(o.Profile.Name, name)
	err := o.run(ctx, o.usingSnapshots(o.withStoppedNodesUp(o.capture(name, name))))
	if replaces || err != nil {
		_ = o.pruneSnapshots(ctx)
	}
	return err
}

// withStoppedNodesUp makes one step of those that need every node's files. A stopped
// node is booted without Kubernetes, and stopped again unless a restore has been decided.
func (o *operation) withStoppedNodesUp(steps ...step) step {
	return step{"the steps above, with every machine up", func(ctx context.Context) (err error) {
		var stopped []int
		for _, n := range o.Nodes {
			if _, err := n.Conn(ctx); fault.Is(err, fault.NotRunning) {
				stopped = append(stopped, n.Index)
			} else if err != nil {
				return fault.Node.Wrap(err, "node %s", n.Name)
			}
		}
		if stopped == nil {
			return o.run(ctx, steps...)
		}
		eachStopped := func(do func(*session.Node) error) error {
			return o.EachNode(func(n *session.Node) error {
				if !slices.Contains(stopped, n.Index) {
					return nil
				}
				return do(n)
			})
		}
		if err := (&convergence{operation: o}).prepareMachines(ctx); err != nil {
			return err
		}
		defer func() {
			if r := o.Profile.Restoring; r == nil || r.Placed {
				err = errors.Join(err, eachStopped(func(n *session.Node) error {
					n.Disconnect()
					return o.Driver.Stop(context.WithoutCancel(ctx), n.Node)
				}))
			}
		}()
		err = eachStopped(func(n *session.Node) error {
			conn, err := n.Up(ctx)
			if err != nil {
				return err
			}
			return snapshot.Halt(ctx, conn)
		})
		if err := errors.Join(err, o.save()); err != nil {
			return err
		}
		return o.run(ctx, steps...)
	}}
}

// snapshotNodes are the session's nodes, in order, with the tools for snapshots.
type snapshotNodes struct {
	session *session.Session
	nodes   []*snapshot.Node
}

func (o *operation) snapshotNodes(ctx context.Context) (snapshotNodes, error) {
	s := snapshotNodes{o.Session, make([]*snapshot.Node, len(o.Nodes))}
	return s, o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) (err error) {
		s.nodes[slices.Index(o.Nodes, n)], err = o.target.snapshots().Node(ctx, conn, n.Arch, o.Profile.ID+"-"+strconv.Itoa(n.Index))
		return err
	})
}

func (s snapshotNodes) each(do func(i int, n *snapshot.Node) error) error {
	return s.session.EachNode(func(n *session.Node) error {
		i := slices.Index(s.session.Nodes, n)
		return do(i, s.nodes[i])
	})
}

// capture makes a snapshot of a name, and stores it as slot.
func (o *operation) capture(name, slot string) step {
	return step{"the steps above, as snapshot " + name, func(ctx context.Context) error {
		c := &capture{operation: o, snap: &snapshot.Snapshot{Version: snapshot.FormatVersion, Name: name}}
		progress := o.UI.Step("Saving snapshot %s", name)
		err := o.run(ctx,
			step{"describe the cluster", c.describe},
			step{"install the tools", func(ctx context.Context) (err error) {
				c.nodes, err = o.snapshotNodes(ctx)
				return err
			}},
			step{"store the files while they change", func(ctx context.Context) error {
				return c.nodes.each(func(_ int, n *snapshot.Node) error { return n.Preload(ctx) })
			}},
			step{"the steps above, and the thaw", c.storeFrozen},
			step{"record the snapshot", func(context.Context) error { return o.target.snapshots().Put(o.Profile.Name, slot, c.snap) }},
		)
		if err != nil {
			err = fault.SnapshotFailed.Wrap(err, "cannot save snapshot %s", name)
		}
		return progress.End(err)
	}}
}

type capture struct {
	*operation
	snap  *snapshot.Snapshot
	nodes snapshotNodes
}

func (c *capture) describe(context.Context) (err error) {
	p := c.Profile.Clone()
	p.Restoring, p.Upgrade, p.Published = nil, nil, nil
	for i := range p.Nodes {
		p.Nodes[i].SSH = profile.Login{}
	}
	c.snap.Profile, c.snap.Nodes = p, make([]snapshot.NodeData, len(p.Nodes))
	c.snap.Applied = manager.New(c.Session, c.catalog, nil).Records(manager.Names(c.catalog, p))
	c.snap.Addons = map[string]addon.Files{}
	for _, a := range c.catalog.All() {
		if a.Enabled(p) && !c.catalog.IsBuiltIn(a.Name) {
			if c.snap.Addons[a.Name], err = c.catalog.Files(a.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeFrozen reads what has changed since the first pass. For the images only the kubelet
// and the runtime stand still. For the data everything does, on all nodes at once.
func (c *capture) storeFrozen(ctx context.Context) (err error) {
	var freezers []*snapshot.Freezer
	for _, n := range c.nodes.nodes {
		freezers = append(freezers, n.Freezer(ctx))
	}
	defer func() {
		var group errgroup.Group
		for _, f := range freezers {
			group.Go(f.Thaw)
		}
		err = cmp.Or(err, group.Wait())
	}()
	freeze := func(layer snapshot.Layer) func(context.Context) error {
		return func(context.Context) error {
			c.snap.Created = time.Now().UTC()
			return c.nodes.each(func(i int, _ *snapshot.Node) error { return freezers[i].Freeze(layer) })
		}
	}
	return c.run(ctx,
		step{"freeze the kubelet and the runtime", freeze(snapshot.Images)},
		step{"store the images", func(ctx context.Context) error {
			return c.nodes.each(func(i int, n *snapshot.Node) (err error) {
				c.snap.Nodes[i].Images, err = n.Save(ctx, snapshot.Images)
				return err
			})
		}},
		step{"freeze the pods and the control plane", freeze(snapshot.Data)},
		step{"find the volumes", func(ctx context.Context) error {
			leftOut, err := snapshot.FindVolumes(ctx, c.nodes.nodes)
			if len(leftOut) > 0 {
				c.UI.Warn("volumes use these system paths or folders of your own, which the snapshot leaves out: %s", strings.Join(leftOut, ", "))
			}
			return err
		}},
		step{"store the data", func(ctx context.Context) error {
			return c.nodes.each(func(i int, n *snapshot.Node) (err error) {
				c.snap.Nodes[i].Data, err = n.Save(ctx, snapshot.Data)
				return err
			})
		}},
	)
}
