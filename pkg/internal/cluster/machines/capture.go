package machines

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// snapshotNodes are an operation's nodes, in order, with the tools for snapshots.
type snapshotNodes struct {
	*operation.Operation
	tools []*snapshot.Node
}

func (m *machines) installTools(ctx context.Context, o *operation.Operation) (snapshotNodes, error) {
	s := snapshotNodes{o, make([]*snapshot.Node, len(o.Nodes))}
	return s, o.Each(ctx, func(ctx context.Context, n *session.Node, conn driver.Conn) (err error) {
		s.tools[slices.Index(o.Nodes, n)], err = m.Snapshots().Node(ctx, conn, n.Arch, o.Profile.ID+"-"+strconv.Itoa(n.Index))
		return err
	})
}

func (s snapshotNodes) each(do func(i int, n *snapshot.Node) error) error {
	return s.EachNode(func(n *session.Node) error {
		i := slices.Index(s.Nodes, n)
		return do(i, s.tools[i])
	})
}

type capture struct {
	snapshotNodes
	snap *snapshot.Snapshot
}

func (m *machines) Capture(ctx context.Context, p *profile.Profile, halt func(context.Context) error) (*snapshot.Snapshot, error) {
	c := &capture{snap: &snapshot.Snapshot{Version: snapshot.FormatVersion}}
	err := step.Run(ctx, m.UI,
		step.Do("install the tools", func(ctx context.Context) (err error) {
			c.snapshotNodes, err = m.installTools(ctx, m.of(p))
			return err
		}),
		step.Look("describe the cluster", c.describe),
		step.Do("store the files while they change", func(ctx context.Context) error {
			return c.each(func(_ int, n *snapshot.Node) error { return n.Preload(ctx) })
		}),
	)
	switch {
	case err != nil:
		return nil, err
	case halt == nil:
		return c.snap, c.storeFrozen(ctx)
	}
	if err := halt(ctx); err != nil {
		return nil, err
	}
	c.snap.Created = time.Now().UTC()
	return c.snap, step.Run(ctx, m.UI, c.storeImages(), c.findVolumes(), c.storeData())
}

func (c *capture) describe(context.Context) error {
	p := c.Profile.Clone()
	p.Published = nil
	for i := range p.Nodes {
		p.Nodes[i].SSH = profile.Login{}
	}
	c.snap.Profile, c.snap.Nodes = p, make([]snapshot.NodeData, len(p.Nodes))
	c.snap.Applied = manager.New(c.Session, c.Catalog, nil).Records(manager.Names(c.Catalog, p))
	return carryAddons(c.Catalog, c.snap)
}

// storeFrozen reads what has changed since the first pass. For the images only the kubelet
// and the runtime stand still. For the data everything does, on all nodes at once.
func (c *capture) storeFrozen(ctx context.Context) (err error) {
	var freezers []*snapshot.Freezer
	for _, n := range c.tools {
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
			return c.each(func(i int, _ *snapshot.Node) error { return freezers[i].Freeze(layer) })
		}
	}
	return step.Run(ctx, c.UI,
		step.Do("freeze the kubelet and the runtime", freeze(snapshot.Images)),
		c.storeImages(),
		step.Do("freeze the pods and the control plane", freeze(snapshot.Data)),
		c.findVolumes(),
		c.storeData(),
	)
}

func (c *capture) storeImages() step.Step {
	return step.Do("store the images", func(ctx context.Context) error {
		return c.each(func(i int, n *snapshot.Node) (err error) {
			c.snap.Nodes[i].Images, err = n.Save(ctx, snapshot.Images)
			return err
		})
	})
}

func (c *capture) findVolumes() step.Step {
	return step.Do("find the volumes", func(ctx context.Context) error {
		leftOut, err := snapshot.FindVolumes(ctx, c.tools)
		if len(leftOut) > 0 {
			c.UI.Warn("volumes use these system paths or folders of your own, which the snapshot leaves out: %s", strings.Join(leftOut, ", "))
		}
		return err
	})
}

func (c *capture) storeData() step.Step {
	return step.Do("store the data", func(ctx context.Context) error {
		return c.each(func(i int, n *snapshot.Node) (err error) {
			c.snap.Nodes[i].Data, err = n.Save(ctx, snapshot.Data)
			return err
		})
	})
}
