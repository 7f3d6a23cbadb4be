package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"path"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// A restore first stages the snapshot's files beside those in use, while the cluster
// runs on. One save of the profile then decides it. Before that save a failure or a kill
// leaves the old state, and after it converge, in this command or the next, leads to the new.

// RestoreSnapshot brings the cluster back to a snapshot, and leaves it running.
func (t Target) RestoreSnapshot(ctx context.Context, name string) error {
	if err := snapshot.ValidateName(name); err != nil {
		return err
	}
	err := t.change(ctx, func(o *operation) []step {
		return []step{{"restore the snapshot", func(ctx context.Context) error { return o.restoreSnapshot(ctx, name) }}}
	})
	if fault.Is(err, fault.NoProfile) && t.snapshots().Has(t.Name, name) {
		return fault.From(err).Next("Make a cluster from the snapshot with: dozekube start -p %s --from-snapshot %s", t.Name, name)
	}
	return err
}

// restoreSnapshot also brings back the snapshot's Kubernetes version, parts, tuning, addons and nodes. It replaces o.Profile.
func (o *operation) restoreSnapshot(ctx context.Context, name string) error {
	r := &restore{convergence: &convergence{operation: o}, name: name}
	defer func() { _ = o.pruneSnapshots(ctx) }()
	return o.run(ctx,
		step{"finish an earlier restore", r.finishEarlier},
		o.usingSnapshots(
			step{"read the snapshot", r.read},
			o.withStoppedNodesUp(
				o.capture(snapshot.BeforeRestore, snapshot.Outgoing),
				step{"the steps above, or none", r.decide},
			),
		),
		step{"converge", o.convergeAll},
	)
}

type restore struct {
	*convergence
	name string
	snap *snapshot.Snapshot
}

func (r *restore) finishEarlier(ctx context.Context) error {
	if earlier := r.Profile.Restoring; earlier == nil || earlier.Placed {
		return nil
	}
	if err := r.prepareMachines(ctx); err != nil {
		return err
	}
	return r.placeSnapshot(ctx)
}

func (r *restore) read(context.Context) (err error) {
	if r.snap, err = r.target.snapshots().Get(r.Profile.Name, r.name); err != nil {
		return err
	}
	_, err = restoredProfile(r.snap, r.Profile)
	return err
}

// restoredProfile is the profile that decides a restore of snap in the cluster of have.
func restoredProfile(snap *snapshot.Snapshot, have *profile.Profile) (*profile.Profile, error) {
	p, surplus := snap.Over(have)
	if p.Driver == profile.SSH && (len(surplus) > 0 || len(p.Nodes) != len(have.Nodes)) {
		return nil, fault.BadValue.New("the nodes of snapshot %s are not those of cluster %s, and SSH hosts cannot be made or removed for it", snap.Name, p.Name).
			Next("Make them alike with dozekube node add or dozekube node delete. The snapshot has %d.", len(p.Nodes))
	}
	p.Restoring = &profile.Restore{ID: rand.Text(), Foreign: snap.Profile.ID != p.ID, Surplus: surplus}
	return p, nil
}

// decide stages the snapshot and saves the profile that goes with it, or leaves all as it was.
func (r *restore) decide(ctx context.Context) error {
	store, old := r.target.snapshots(), r.Profile
	p, err := restoredProfile(r.snap, old)
	if err != nil {
		return err
	}
	r.openForStart(p)
	err = r.run(ctx,
		step{"check the machines", r.Driver.Prepare},
		step{"stage the snapshot", func(ctx context.Context) error {
			_, err := r.stageSnapshot(ctx, r.snap)
			return err
		}},
		step{"hold on to the snapshot", func(context.Context) error { return store.Put(p.Name, snapshot.Incoming, r.snap) }},
		step{"save the profile", func(context.Context) error { return r.save() }},
	)
	// A save that failed may have got far enough.
	if saved, _ := r.lock.Load(); err == nil || saved != nil && saved.Restoring != nil && saved.Restoring.ID == p.Restoring.ID {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	// What cannot be removed now only takes up room, until the next restore or the cluster's end.
	_ = r.EachNode(func(n *session.Node) error {
		if !slices.ContainsFunc(old.Nodes, func(had profile.Node) bool { return had.Index == n.Index }) {
			return r.Driver.Delete(ctx, n.Node)
		}
		conn, err := n.Conn(ctx)
		if err != nil {
			return err
		}
		return snapshot.Discard(ctx, conn)
	})
	store.EndRestore(p.Name)
	r.open(old, container.Options{})
	return fault.SnapshotFailed.Wrap(err, "snapshot %s was not restored, and the cluster is unchanged", r.name)
}

// stageSnapshot gives each node the files of the profile's restore, unless it holds them already.
func (c *convergence) stageSnapshot(ctx context.Context, snap *snapshot.Snapshot) (nodes snapshotNodes, err error) {
	restoring := c.Profile.Restoring
	err = c.EachNode(func(n *session.Node) error {
		if saved := snap.Profile.Nodes[slices.Index(c.Nodes, n)].Arch; saved != n.Arch {
			return fault.BadValue.New("the snapshot's images are for %s, and this node is %s", saved, n.Arch).Next("Use another machine.")
		}
		if _, err := c.parts.forNode(ctx, n.Arch); err != nil {
			return err
		}
		_, err := n.Up(ctx)
		return err
	})
	if err != nil {
		return nodes, err
	}
	if nodes, err = c.snapshotNodes(ctx); err != nil {
		return nodes, err
	}
	return nodes, nodes.each(func(i int, n *snapshot.Node) (err error) {
		if holds, err := n.Holds(ctx, restoring.ID); holds || err != nil {
			return err
		}
		progress := c.UI.Step("Restoring the files of node %s", c.Nodes[i].Name)
		defer func() { _ = progress.End(err) }()
		if err := n.Stage(ctx, snap.Nodes[i]); err != nil {
			return err
		}
		if c.Nodes[i].Role == profile.ControlPlane {
			parts, err := c.parts.forNode(ctx, c.Nodes[i].Arch)
			if err != nil {
				return err
			}
			etcd := slices.IndexFunc(parts.kubernetes, func(part bundle.Part) bool { return path.Base(part.NodePath) == "etcd" })
			if err := n.RenewEtcd(ctx, parts.kubernetes[etcd], restoring.Foreign); err != nil {
				return err
			}
		}
		return n.Seal(ctx, restoring.ID)
	})
}

// placeSnapshot is the step of converge that puts the files of a decided restore in use.
func (c *convergence) placeSnapshot(ctx context.Context) error {
	restoring, store, name := c.Profile.Restoring, c.target.snapshots(), c.Profile.Name
	if restoring == nil || restoring.Placed {
		return nil
	}
	var snap *snapshot.Snapshot
	var nodes snapshotNodes
	err := c.run(ctx, c.usingSnapshots(
		step{"keep the former state", func(context.Context) (err error) {
			if snap, err = store.Get(name, snapshot.Incoming); err != nil {
				return err
			}
			return store.Rename(name, snapshot.Outgoing, snapshot.BeforeRestore)
		}},
		step{"stage what the nodes lack", func(ctx context.Context) (err error) {
			nodes, err = c.stageSnapshot(ctx, snap)
			return errors.Join(err, c.save())
		}},
		step{"delete the nodes that the snapshot lacks", c.deleteSurplus},
		step{"swap the files", func(ctx context.Context) error {
			return nodes.each(func(i int, n *snapshot.Node) error {
				if mustStop, err := n.Swap(ctx); err != nil || !mustStop {
					return err
				}
				c.Nodes[i].Disconnect()
				return c.Driver.Stop(ctx, c.Nodes[i].Node)
			})
		}},
		step{"bring back the addons", func(ctx context.Context) error {
			if err := c.adoptAddons(ctx, snap); err != nil {
				return err
			}
			return manager.New(c.Session, c.catalog, nil).SetRecords(snap.Applied)
		}},
	))
	if err != nil {
		return fault.SnapshotFailed.Wrap(err, "a restore of cluster %s is not finished", name).Next("Correct the cause, and finish it with: dozekube start -p %s", name)
	}
	restoring.Placed, restoring.Surplus = true, nil
	if err := c.save(); err != nil {
		return err
	}
	store.EndRestore(name)
	return nil
}

func (c *convergence) deleteSurplus(ctx context.Context) error {
	for _, n := range c.Profile.Restoring.Surplus {
		if err := c.UI.Step("Deleting node %s", n.Name).End(c.Driver.Delete(ctx, &n)); err != nil {
			return err
		}
	}
	return nil
}

// adoptAddons adds the snapshot's own addons that the home lacks. Other profiles may use those that it has, so they stay.
func (o *operation) adoptAddons(ctx context.Context, snap *snapshot.Snapshot) error {
	for name, files := range snap.Addons {
		if !o.catalog.Has(name) {
			if err := o.catalog.Adopt(ctx, name, files); err != nil {
				return err
			}
			o.target.UI.Info("Added addon %s from the snapshot.", name)
		} else if have, _ := o.catalog.Files(name); !reflect.DeepEqual(have, files) {
			o.target.UI.Warn("addon %s differs from the one in the snapshot, and is applied as it is now", name)
		}
	}
	o.catalog = addon.Open(o.target.Dirs)
	return nil
}

// endRestore has Kubernetes sign anew the lasting tokens of a snapshot from another cluster.
func (c *convergence) endRestore(ctx context.Context) error {
	if c.Profile.Restoring == nil {
		return nil
	}
	if c.Profile.Restoring.Foreign {
		client, err := c.Kube()
		if err == nil {
			err = dropTokens(ctx, client)
		}
		if err != nil {
			return fault.ControlPlane.Wrap(err, "cannot renew the tokens of service accounts")
		}
	}
	c.Profile.Restoring = nil
	return c.save()
}

func dropTokens(ctx context.Context, client *kube.Client) error {
	secrets := client.Dynamic.Resource(kube.Secrets)
	tokens, err := secrets.List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return err
	}
	for _, token := range tokens.Items {
		const patch = `{"data": {"token": null, "ca.crt": null}}`
		_, err := secrets.Namespace(token.GetNamespace()).Patch(ctx, token.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// dropRestore frees what a restore that will never be finished was holding.
func (o *operation) dropRestore(ctx context.Context) error {
	store, name := o.target.snapshots(), o.target.Name
	if !store.Has(name, snapshot.Incoming) && !store.Has(name, snapshot.Outgoing) {
		return nil
	}
	store.EndRestore(name)
	return o.pruneSnapshots(ctx)
}
