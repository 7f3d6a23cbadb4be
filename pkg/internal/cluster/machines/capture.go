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
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// snapshotNodes are an operation's nodes, in order, with the tools for snapshots.
type snapshotNodes struct {
	*operation.Operation
	tools []*snapshot.Node
}

func (m *machines) installTools(ctx context.Context, o *operation.Operation) (snapshotNodes, error) {
	s := snapshotNodes{o, make([]*snapshot.Node, len(o.Nodes))}
	var mounts []string
	for _, text := range o.Profile.Mounts {
		// One whose folder is gone is taken for a stray mount, and costs a restore a boot.
		if mount, err := spec.ParseMount(text); err == nil {
			mounts = append(mounts, mount.Node)
		}
	}
	return s, o.EachNode(func(n *session.Node) error {
		tools, installed := m.tools.Load(n.Index)
		if !installed {
			conn, err := n.Conn(ctx)
			if err != nil {
				return err
			}
			if tools, err = m.Snapshots().Node(ctx, conn, n.Arch, o.Profile.ID+"-"+strconv.Itoa(n.Index), mounts); err != nil {
				return err
			}
			m.tools.Store(n.Index, tools)
		}
		s.tools[slices.Index(o.Nodes, n)] = tools.(*snapshot.Node)
		return nil
	})
}

func (s snapshotNodes) each(do func(i int, n *snapshot.Node) error) error {
	return s.EachNode(func(n *session.Node) error {
		i := slices.Index(s.Nodes, n)
		return do(i, s.tools[i])
	})
}

// step is one that each node takes.
func (s snapshotNodes) step(name string, do func(*snapshot.Node, context.Context) error) step.Step {
	return step.Do(name, func(ctx context.Context) error {
		return s.each(func(_ int, n *snapshot.Node) error { return do(n, ctx) })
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
	)
	switch {
	case err != nil:
		return nil, err
	case halt == nil:
		return c.snap, step.Run(ctx, m.UI, c.step("store the files while they change", (*snapshot.Node).Preload), step.Do("store the rest", c.storeFrozen))
	}
	// The pods end anyway, so for a small change one pass is the quickest: restic idles for a fifth of a second whenever it starts.
	err = step.Run(ctx, m.UI, c.step("store the files while they change", func(n *snapshot.Node, ctx context.Context) error {
		if _, little := m.littleUnsaved.Load(n); little {
			return nil
		}
		return n.Preload(ctx)
	}))
	if err != nil {
		return nil, err
	}
	if err := halt(ctx); err != nil {
		return nil, err
	}
	c.snap.Created = time.Now().UTC()
	return c.snap, step.Together(ctx, m.UI,
		c.storeImages(),
		step.Do("store all but the images", func(ctx context.Context) error { return step.Run(ctx, m.UI, c.findVolumes(), c.storeData()) }),
		c.step("reset the nodes", (*snapshot.Node).Reset),
	)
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
