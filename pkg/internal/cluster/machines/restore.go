package machines

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func (m *machines) Stage(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) error {
	if err := m.stageAddons(p, snap); err != nil {
		return err
	}
	o := m.of(p)
	if err := m.KubeconfigsOf(p).Check(p.Name, p.ID); err != nil {
		return err
	}
	if len(r.Added) > 0 {
		if err := step.Run(ctx, m.UI, step.Do("check the machines", o.Driver.Prepare)); err != nil {
			return err
		}
	}
	_, err := m.stage(ctx, o, snap, r, func(n *session.Node) bool {
		return !slices.ContainsFunc(r.Added, func(added profile.Node) bool { return added.Index == n.Index })
	})
	return err
}

// stage gives the files of a restore to each of the snapshot's nodes that does not hold them already.
func (m *machines) stage(ctx context.Context, whole *operation.Operation, snap *snapshot.Snapshot, r journal.Restore, isUp func(*session.Node) bool) (nodes snapshotNodes, err error) {
	// A cluster file may have added workers, which come after those of the snapshot.
	o := new(*whole)
	o.Session = new(*whole.Session)
	o.Nodes = o.Nodes[:len(snap.Nodes)]
	err = o.EachNode(func(n *session.Node) error {
		if saved := snap.Profile.Nodes[slices.Index(o.Nodes, n)].Arch; saved != n.Arch {
			return fault.BadValue.New("the snapshot's images are for %s, and this node is %s", saved, n.Arch).Next("Use another machine.")
		}
		if _, err := o.Parts.ForNode(ctx, n.Arch); err != nil || isUp(n) {
			return err
		}
		_, err := n.Up(ctx)
		return err
	})
	if err != nil {
		return nodes, err
	}
	if nodes, err = m.installTools(ctx, o); err != nil {
		return nodes, err
	}
	return nodes, nodes.each(func(i int, n *snapshot.Node) (err error) {
		if holds, err := n.Begin(ctx, r.ID); holds || err != nil {
			return err
		}
		progress := o.UI.Step("Restoring the files of node %s", o.Nodes[i].MachineName())
		err = step.Together(ctx, o.UI,
			step.Look("measure what is unsaved", func(ctx context.Context) error {
				if isUp(o.Nodes[i]) && !n.NeedsPreload(ctx) {
					m.littleUnsaved.Store(n, true)
				}
				return nil
			}),
			step.Do("stage the images", func(ctx context.Context) error { return n.Stage(ctx, snapshot.Images, snap.Nodes[i].Images) }),
			step.Do("stage the data", func(ctx context.Context) error {
				if err := n.Stage(ctx, snapshot.Data, snap.Nodes[i].Data); err != nil || o.Nodes[i].Role != profile.ControlPlane {
					return err
				}
				return step.Run(ctx, o.UI, step.Do("renew etcd's database", func(ctx context.Context) error { return renewEtcd(ctx, o, n, r) }))
			}),
		)
		if err == nil {
			err = n.Seal(ctx, r.ID)
		} else if conn, down := o.Nodes[i].Conn(ctx); down == nil {
			_ = snapshot.Discard(ctx, conn) // The disk may be full.
		}
		return progress.End(err)
	})
}

func renewEtcd(ctx context.Context, o *operation.Operation, n *snapshot.Node, r journal.Restore) error {
	parts, err := o.Parts.ForNode(ctx, o.ControlPlane().Arch)
	if err != nil {
		return err
	}
	etcd := slices.IndexFunc(parts.Parts, func(part bundle.Part) bool { return path.Base(part.NodePath) == "etcd" })
	return n.RenewEtcd(ctx, parts.Parts[etcd], r.Foreign)
}

func (m *machines) TopUp(ctx context.Context, p *profile.Profile, r journal.Restore) error {
	nodes, err := m.installTools(ctx, m.of(p))
	if err == nil {
		err = nodes.topUp(ctx)
	}
	if err == nil && r.KeepImages {
		err = step.Run(ctx, m.UI, nodes.step("stage the images to keep", (*snapshot.Node).KeepImages))
	}
	if err == nil {
		m.toppedUp = r.ID
	}
	return err
}

func (s snapshotNodes) topUp(ctx context.Context) error {
	return step.Together(ctx, s.UI,
		s.step("top up the images", func(n *snapshot.Node, ctx context.Context) error { return n.TopUp(ctx, snapshot.Images) }),
		s.step("top up the data", func(n *snapshot.Node, ctx context.Context) error { return n.TopUp(ctx, snapshot.Data) }),
	)
}

func (m *machines) Discard(ctx context.Context, p *profile.Profile, r journal.Restore) {
	o := m.of(p)
	for _, n := range r.Added {
		_ = o.Driver.Delete(ctx, &n)
	}
	_ = o.Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error { return snapshot.Discard(ctx, conn) })
}

func (m *machines) Swap(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) error {
	// A new container publishes the ports of these addons from the start.
	if err := m.adoptAddons(ctx, p, snap); err != nil {
		return err
	}
	nodes, err := m.readyToSwap(ctx, p, snap, r)
	if err != nil {
		return err
	}
	o := nodes.Operation
	defer func() {
		m.tools.Clear()
		m.toppedUp = ""
	}()
	return step.Run(ctx, m.UI,
		step.Do("delete the nodes that the snapshot lacks", func(ctx context.Context) error {
			for _, n := range r.Surplus {
				if err := o.UI.Step("Deleting node %s", n.MachineName()).End(o.Driver.Delete(ctx, &n)); err != nil {
					return err
				}
			}
			return nil
		}),
		step.Do("bring back the addons' records", func(ctx context.Context) error {
			return manager.New(o.Session, o.Catalog, nil).Rewind(ctx, snap.Applied)
		}),
		step.Do("put the staged files in use", func(ctx context.Context) error {
			return nodes.each(func(i int, n *snapshot.Node) error {
				why, err := n.Swap(ctx)
				if err != nil || why == "" {
					return err
				}
				o.UI.Trace("node " + o.Nodes[i].MachineName() + " is stopped: " + why)
				o.Nodes[i].Disconnect()
				return o.Driver.Stop(ctx, o.Nodes[i].Node)
			})
		}),
	)
}

// readyToSwap does again what an earlier command has done, since the machines may have been stopped, replaced or written to.
func (m *machines) readyToSwap(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) (nodes snapshotNodes, err error) {
	if m.toppedUp == r.ID {
		if err := m.save(p); err != nil {
			return nodes, err
		}
		return m.installTools(ctx, m.of(p))
	}
	m.close()
	o := m.of(p)
	if err := converge.Prepare(ctx, o); err != nil {
		return nodes, err
	}
	err = step.Run(ctx, m.UI, step.Do("stage what the nodes lack", func(ctx context.Context) (err error) {
		nodes, err = m.stage(ctx, o, snap, r, func(*session.Node) bool { return false })
		return errors.Join(err, o.Save())
	}))
	if err != nil {
		return nodes, err
	}
	return nodes, step.Run(ctx, m.UI,
		nodes.step("halt the nodes", (*snapshot.Node).Halt),
		nodes.step("reset the nodes", (*snapshot.Node).Reset),
		step.Do("stage what has changed meanwhile", nodes.topUp),
	)
}
