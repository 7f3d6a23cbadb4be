package cluster

import (
	"context"
	"os"
	"regexp"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Delete removes the cluster, its data and its profile, and reports whether there
// was one. It copes with a damaged profile, and with a start that was killed before
// it saved one. With force it forgets the machines that it cannot clean.
func (t Target) Delete(ctx context.Context, force bool) (existed bool, err error) {
	d := &deletion{operation: t.operation(), force: force}
	defer d.close()
	err = d.run(ctx,
		step{"lock the profile", d.acquire},
		step{"read what is left of the profile", d.salvage},
		step{"delete the machines", d.deleteMachines},
		step{"remove the kubeconfig context", d.removeContext},
		step{"drop an unfinished restore", d.dropRestore},
		step{"remove the profile", func(context.Context) error { return d.lock.Remove() }},
	)
	return d.existed, err
}

type deletion struct {
	*operation
	force, existed bool
	// unreadable is why the profile could not be loaded.
	unreadable error
}

func (d *deletion) salvage(ctx context.Context) error {
	d.unreadable = d.load(ctx)
	d.existed = !fault.Is(d.unreadable, fault.NoProfile) && (profile.IsOurs(d.target.Dirs, d.target.Name) || fault.Is(d.unreadable, fault.LocalFile))
	if d.existed && fault.Is(d.unreadable, fault.NewerFormat) {
		return d.unreadable
	}
	if d.unreadable != nil {
		if p := profile.Salvage(d.target.Dirs, d.target.Name); p != nil {
			d.open(p, container.Options{})
		}
	}
	return nil
}

// deleteMachines comes before the profile goes, so that a failure leaves what is needed to try again.
func (d *deletion) deleteMachines(ctx context.Context) (err error) {
	name := d.target.Name
	if d.Session != nil {
		if err = d.EachNode(func(n *session.Node) error { return d.deleteMachine(ctx, n, d.force) }); err == nil {
			err = d.Driver.Cleanup(ctx)
		}
	}
	if d.unreadable != nil && err == nil {
		err = container.RemoveOrphans(ctx, d.target.Dirs, name)
	}
	if d.Session == nil && d.existed && err == nil && d.ranOnSSHHosts() {
		err = fault.DamagedProfile.New("its profile no longer says which SSH hosts run it").
			Next("Correct %s. Or run %s on each host, and then: dozekube delete -p %s --force", profile.Path(d.target.Dirs, name), layout.ConfigDir+"/uninstall", name)
		if !d.force {
			return fault.DamagedProfile.Wrap(err, "cannot delete %s", name)
		}
	}
	switch {
	case err == nil:
	case !d.force || ctx.Err() != nil:
		return fault.Driver.Wrap(err, "cannot delete %s", name).
			Next("Run the command again when its machines answer, or give them up with: dozekube delete -p %s --force", name)
	default:
		d.target.UI.Warn("something may be left of %s: %v", name, err)
	}
	return nil
}

// ranOnSSHHosts judges a profile that cannot be read by what is left of it: the
// driver's name, or certificates without the key that every container node has.
func (d *deletion) ranOnSSHHosts() bool {
	dirs, name := d.target.Dirs, d.target.Name
	text, _ := os.ReadFile(profile.Path(dirs, name))
	_, noCertificates := os.Stat(session.PKIDir(dirs, name))
	_, noKey := os.Stat(container.KeyPath(dirs, name))
	return regexp.MustCompile(`(?i)"Driver"\s*:\s*"ssh"`).Match(text) || noCertificates == nil && noKey != nil
}

// deleteMachine with force goes on past a machine that cannot be cleaned.
func (o *operation) deleteMachine(ctx context.Context, n *session.Node, force bool) error {
	n.Disconnect()
	step := o.UI.Step("Deleting node %s", n.Name)
	err := o.Driver.Delete(ctx, n.Node)
	if err != nil && force && ctx.Err() == nil {
		o.UI.Warn("node %s is forgotten, and its machine is left as it is: %v", n.Name, err)
		err = nil
	}
	return step.End(err)
}

func (d *deletion) removeContext(context.Context) error {
	// With no profile, a context of this name belongs to another home.
	if !d.existed {
		return nil
	}
	var id string
	if d.Session != nil {
		id = d.Profile.ID
	}
	if err := kubeconfig.Remove(d.target.Name, id); err != nil {
		d.target.UI.Warn("something may be left of %s: %v", d.target.Name, err)
	}
	return nil
}
