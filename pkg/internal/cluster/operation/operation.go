// Package operation is what every operation on a cluster begins with: the profile,
// its lock if it is to change, and a session with the driver that it names.
package operation

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/dockerd"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/sshhost"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Operation is an open cluster. It keeps its profile and its session for life: other ones take another Operation.
type Operation struct {
	*session.Session
	Catalog *addon.Catalog
	Parts   *Parts
	// Down are the nodes that WithoutDownNodes has left out of the session.
	Down []session.Down

	save Save
}

// Save stores a profile.
type Save func(*profile.Profile) error

// Open connects to nothing yet. save is nil for an operation that leaves the profile as it is.
func Open(env Env, p *profile.Profile, save Save) *Operation {
	o := &Operation{Catalog: addon.Open(env.Dirs).For(p), save: save}
	o.Parts = &Parts{operation: o}
	var d driver.Driver
	if p.Driver == profile.SSH {
		d = sshhost.New(sshhost.Options{Dirs: env.Dirs, UI: env.UI, Offline: env.Offline, Passphrase: env.Passphrase, Profile: p})
	} else {
		publish := func() []int { return append(o.Catalog.PublishedPorts(), dockerd.Port, p.Network().APIPort) }
		d = container.New(container.Options{Dirs: env.Dirs, UI: env.UI, Profile: p, Content: o.Parts.content, Publish: publish})
	}
	o.Session = session.New(env, p, d)
	return o
}

// Save stores the profile.
func (o *Operation) Save() error { return o.save(o.Profile) }

// PrepareMachines checks all that can be checked before any machine is created or started.
func (o *Operation) PrepareMachines(ctx context.Context) error {
	if err := o.Driver.Prepare(ctx); err != nil || o.Profile.Subnet == "" {
		return err
	}
	// A container engine now holds a network, which only the saved profile can claim.
	return o.Save()
}

// RefuseIfPaused fails only for a pause by hand, on which a call to the API would hang.
func (o *Operation) RefuseIfPaused(ctx context.Context) error {
	if err := o.RequireAPI(ctx); fault.Is(err, fault.PausedByHand) {
		return err
	}
	return nil
}

// WithoutDownNodes is a view of the nodes that are up, of which the first must be one. It ends with o.
func (o *Operation) WithoutDownNodes(ctx context.Context) (up *Operation, err error) {
	up = new(*o)
	up.Session, up.Down, err = o.Reachable(ctx)
	return up, err
}

// OnNodesThatAreUp does a job without the nodes that are down, and then names them.
func (o *Operation) OnNodesThatAreUp(ctx context.Context, do func(up *Operation) error) error {
	up, err := o.WithoutDownNodes(ctx)
	if err == nil {
		err = do(up)
	}
	if err == nil {
		up.WarnOfDownNodes()
	}
	return err
}

// DownNames are the names of Down.
func (o *Operation) DownNames() (names []string) {
	for _, d := range o.Down {
		names = append(names, d.Node)
	}
	return names
}

// WarnOfDownNodes is for an operation that does its job without them.
func (o *Operation) WarnOfDownNodes() {
	for _, d := range o.Down {
		o.UI.Warn("node %s is down, and was left out: %v. Bring it back with: dozekube start", d.Node, d.Err)
	}
}
