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
	if err := step.Run(ctx, m.UI, step.Do("check the machines", o.Driver.Prepare)); err != nil {
		return err
	}
	_, err := m.stage(ctx, o, snap, r)
	return err
}

// stage gives the files of a restore to each of the snapshot's nodes that does not hold them already.
func (m *machines) stage(ctx context.Context, whole *operation.Operation, snap *snapshot.Snapshot, r journal.Restore) (nodes snapshotNodes, err error) {
	// A cluster file may have added workers, which come after those of the snapshot.
	o := new(*whole)
	o.Session = new(*whole.Session)
	o.Nodes = o.Nodes[:len(snap.Nodes)]
	err = o.EachNode(func(n *session.Node) error {
		if saved := snap.Profile.Nodes[slices.Index(o.Nodes, n)].Arch; saved != n.Arch {
			return fault.BadValue.New("the snapshot's images are for %s, and this node is %s", saved, n.Arch).Next("Use another machine.")
		}
		if _, err := o.Parts.ForNode(ctx, n.Arch); err != nil {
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
		if holds, err := n.Holds(ctx, r.ID); holds || err != nil {
			return err
		}
		progress := o.UI.Step("Restoring the files of node %s", o.Nodes[i].MachineName())
		defer func() { _ = progress.End(err) }()
		if err := n.Stage(ctx, snap.Nodes[i]); err != nil {
			return err
		}
		if o.Nodes[i].Role == profile.ControlPlane {
			parts, err := o.Parts.ForNode(ctx, o.Nodes[i].Arch)
			if err != nil {
				return err
			}
			etcd := slices.IndexFunc(parts.Parts, func(part bundle.Part) bool { return path.Base(part.NodePath) == "etcd" })
			if err := n.RenewEtcd(ctx, parts.Parts[etcd], r.Foreign); err != nil {
				return err
			}
		}
		return n.Seal(ctx, r.ID)
	})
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
	m.close()
	defer m.close()
	o := m.of(p)
	if err := converge.Prepare(ctx, o); err != nil {
		return err
	}
	var nodes snapshotNodes
	return step.Run(ctx, m.UI,
		step.Do("stage what the nodes lack", func(ctx context.Context) (err error) {
			nodes, err = m.stage(ctx, o, snap, r)
			return errors.Join(err, o.Save())
		}),
		step.Do("delete the nodes that the snapshot lacks", func(ctx context.Context) error {
			for _, n := range r.Surplus {
				if err := o.UI.Step("Deleting node %s", n.MachineName()).End(o.Driver.Delete(ctx, &n)); err != nil {
					return err
				}
			}
			return nil
		}),
		step.Do("put the staged files in use", func(ctx context.Context) error {
			return nodes.each(func(i int, n *snapshot.Node) error {
				if mustStop, err := n.Swap(ctx); err != nil || !mustStop {
					return err
				}
				o.Nodes[i].Disconnect()
				return o.Driver.Stop(ctx, o.Nodes[i].Node)
			})
		}),
		step.Do("bring back the addons' records", func(context.Context) error { return manager.New(o.Session, o.Catalog, nil).SetRecords(snap.Applied) }),
	)
}
