// Package cluster holds every operation on a cluster. An operation opens the
// profile and runs a list of named steps. All that changes a running cluster ends
// in the same steps, those of converge.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/sshhost"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Env is what a command knows about the user's machine.
type Env = session.Env

// Target is the profile that an operation works on, which need not exist yet.
type Target struct {
	Env
	Name string
}

// step is one part of an operation. Its name shows under --verbose.
type step struct {
	name string
	run  func(context.Context) error
}

// errDone ends an operation early, with success.
var errDone = errors.New("nothing is left to do")

// operation is one command's work on one cluster.
type operation struct {
	*session.Session
	target  Target
	catalog *addon.Catalog
	// lock is nil in an operation that leaves the profile as it is.
	lock *profile.Lock
	// whole is the session with every node. Session leaves out those that are down, once leaveOutDownNodes has run.
	whole *session.Session
	down  []session.Down
	parts *partsSource
	// replacesParts lifts the rule that a node keeps the etcd and the runtime that it has.
	replacesParts bool
	// anyVersion lets a new cluster, for which the user has named no version of Kubernetes, take one that can be had.
	anyVersion bool
}

func (t Target) operation() *operation { return &operation{target: t, catalog: addon.Open(t.Dirs)} }

// read is an operation that leaves the profile as it is, and so waits for nobody.
func (t Target) read(ctx context.Context, steps func(*operation) []step) error {
	o := t.operation()
	defer o.close()
	return o.run(ctx, append([]step{{"open the profile", o.load}}, steps(o)...)...)
}

// change is an operation that runs while no other changes the profile.
func (t Target) change(ctx context.Context, steps func(*operation) []step) error {
	o := t.operation()
	defer o.close()
	return o.run(ctx, append([]step{{"lock the profile", o.acquire}, {"open the profile", o.load}}, steps(o)...)...)
}

// run takes the steps in order, until one fails.
func (o *operation) run(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		began := time.Now()
		err := s.run(ctx)
		o.target.UI.Trace(fmt.Sprintf("[%6.2fs] %s", time.Since(began).Seconds(), s.name))
		if errors.Is(err, errDone) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// together makes one step of several that run side by side. The first failure ends them all.
func (o *operation) together(steps ...step) step {
	return step{"the steps above, side by side", func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, s := range steps {
			group.Go(func() error { return o.run(ctx, s) })
		}
		return group.Wait()
	}}
}

func (o *operation) acquire(ctx context.Context) (err error) {
	o.lock, err = profile.Acquire(ctx, o.target.Dirs, o.target.Name, o.target.UI)
	return err
}

func (o *operation) load(context.Context) error {
	p, err := profile.Load(o.target.Dirs, o.target.Name)
	if err == nil {
		o.open(p, container.Options{})
	}
	return err
}

// open starts a new session, with the driver that the profile names.
func (o *operation) open(p *profile.Profile, opts container.Options) {
	if o.whole != nil {
		o.whole.Close()
	}
	env := o.target.Env
	var d driver.Driver
	if p.Driver == profile.SSH {
		d = sshhost.New(sshhost.Options{Dirs: env.Dirs, UI: env.UI, Offline: env.Offline, Passphrase: env.Passphrase, Profile: p})
	} else {
		opts.Dirs, opts.UI, opts.Profile = env.Dirs, env.UI, p
		d = container.New(opts)
	}
	o.whole = session.New(env, p, d)
	o.Session, o.down = o.whole, nil
}

func (o *operation) save() error { return o.lock.Save(o.Profile) }

func (o *operation) close() {
	if o.whole != nil {
		o.whole.Close()
	}
	if o.lock != nil {
		o.lock.Release()
	}
}

func (o *operation) requireAPI(ctx context.Context) error { return o.RequireAPI(ctx) }

func (o *operation) keepAwake(ctx context.Context) error { return o.KeepAwake(ctx) }

// refuseIfPaused fails only for a pause by hand, on which a call to the API would hang.
func (o *operation) refuseIfPaused(ctx context.Context) error {
	if err := o.RequireAPI(ctx); fault.Is(err, fault.PausedByHand) {
		return err
	}
	return nil
}

// leaveOutDownNodes makes the later steps work on the nodes that are up.
func (o *operation) leaveOutDownNodes(ctx context.Context) error {
	view, down, err := o.whole.Reachable(ctx)
	if err == nil {
		o.Session, o.down = view, down
	}
	return err
}

func (o *operation) downNames() (names []string) {
	for _, d := range o.down {
		names = append(names, d.Node)
	}
	return names
}

// warnOfDownNodes is for an operation that has done its job without them.
func (o *operation) warnOfDownNodes(context.Context) error {
	for _, d := range o.down {
		o.UI.Warn("node %s is down, and was left out: %v. Bring it back with: dozekube start", d.Node, d.Err)
	}
	return nil
}

// RefuseIfPaused fails if the profile does not exist, or its cluster is paused by hand.
func (t Target) RefuseIfPaused(ctx context.Context) error {
	return t.read(ctx, func(o *operation) []step { return []step{{"look for a pause by hand", o.refuseIfPaused}} })
}
