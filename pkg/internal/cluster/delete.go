package cluster

import (
	"context"
	"os"
	"regexp"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/nodes"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Delete removes the cluster, its data and its profile, and reports whether there
// was one. It copes with a damaged profile, and with a start that was killed before
// it saved one. With force it forgets the machines that it cannot clean.
func Delete(ctx context.Context, t operation.Target, force bool) (existed bool, err error) {
	lock, err := t.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer lock.Release()
	return deleteLocked(ctx, t, lock, force)
}

func deleteLocked(ctx context.Context, t operation.Target, lock *profile.Lock, force bool) (existed bool, err error) {
	p, err := lock.Load()
	existed = !fault.Is(err, fault.NoProfile) && (profile.IsOurs(t.Dirs, t.Name) || fault.Is(err, fault.LocalFile))
	if existed && fault.Is(err, fault.NewerFormat) {
		return true, err
	} else if err != nil {
		p = profile.Salvage(t.Dirs, t.Name)
	}
	d := &deletion{Target: t, force: force, existed: existed, unreadable: err}
	if p != nil {
		d.cluster = operation.Open(t.Env, p, nil)
		defer d.cluster.Close()
	}
	return d.existed, step.Run(ctx, t.UI,
		step.Do("delete the machines", d.deleteMachines),
		step.Do("remove the kubeconfig context", d.removeContext),
		step.Do("drop an unfinished restore", d.dropRestore),
		step.Do("remove the profile", func(context.Context) error { return lock.Remove() }),
	)
}

type deletion struct {
	operation.Target
	// cluster is nil if nothing is left of the profile.
	cluster        *operation.Operation
	force, existed bool
	// unreadable is why the profile could not be loaded.
	unreadable error
}

// dropRestore frees what a restore that will never be finished was holding. What stays only takes up room.
func (d *deletion) dropRestore(ctx context.Context) error {
	if store := d.Snapshots(); store.Has(d.Name, snapshot.Incoming) || store.Has(d.Name, snapshot.Outgoing) {
		_, _ = store.Drop(d.Name, snapshot.Incoming), store.Drop(d.Name, snapshot.Outgoing)
		d.PruneSnapshots(ctx)
	}
	return nil
}

// deleteMachines comes before the profile goes, so that a failure leaves what is needed to try again.
func (d *deletion) deleteMachines(ctx context.Context) (err error) {
	name := d.Name
	if d.cluster != nil {
		if err = d.cluster.EachNode(func(n *session.Node) error { return nodes.DeleteMachine(ctx, d.cluster, n, d.force) }); err == nil {
			err = d.cluster.Driver.Cleanup(ctx)
		}
	}
	if d.unreadable != nil && err == nil {
		err = container.RemoveOrphans(ctx, d.Dirs, name)
	}
	if d.cluster == nil && d.existed && err == nil && d.ranOnSSHHosts() {
		err = fault.DamagedProfile.New("its profile no longer says which SSH hosts run it").
			Next("Correct %s. Or run %s on each host, and then: dozekube delete --force", profile.Path(d.Dirs, name), layout.ConfigDir+"/uninstall")
		if !d.force {
			return fault.DamagedProfile.Wrap(err, "cannot delete %s", name)
		}
	}
	switch {
	case err == nil:
	case !d.force || ctx.Err() != nil:
		return fault.Driver.Wrap(err, "cannot delete %s", name).
			Next("Run the command again when its machines answer, or give them up with: dozekube delete --force")
	default:
		d.UI.Warn("something may be left of %s: %v", name, err)
	}
	return nil
}

// ranOnSSHHosts judges a profile that cannot be read by what is left of it: the
// driver's name, or certificates without the key that every container node has.
func (d *deletion) ranOnSSHHosts() bool {
	dirs, name := d.Dirs, d.Name
	text, _ := os.ReadFile(profile.Path(dirs, name))
	_, noCertificates := os.Stat(session.PKIDir(dirs, name))
	_, noKey := os.Stat(container.KeyPath(dirs, name))
	return regexp.MustCompile(`(?i)"Driver"\s*:\s*"ssh"`).Match(text) || noCertificates == nil && noKey != nil
}

func (d *deletion) removeContext(context.Context) error {
	// With no profile, a context of this name belongs to another home.
	if !d.existed {
		return nil
	}
	p := &profile.Profile{}
	if d.cluster != nil {
		p = d.cluster.Profile
	}
	if p.Kubeconfig != "" { // The user's own may know the cluster from before, and are otherwise none of its business.
		_ = d.KubeconfigsOf(&profile.Profile{}).Remove(d.Name, p.ID)
	}
	if err := d.KubeconfigsOf(p).Remove(d.Name, p.ID); err != nil {
		d.UI.Warn("something may be left of %s: %v", d.Name, err)
	}
	return nil
}
