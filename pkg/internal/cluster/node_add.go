package cluster

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// AddNode adds a worker to the running cluster, and returns its name.
func (t Target) AddNode(ctx context.Context, request spec.Login) (name string, err error) {
	var login profile.Login
	err = t.change(ctx, func(o *operation) []step {
		return []step{
			{"check the login", func(context.Context) (err error) {
				login, err = workerLogin(o.Profile, request)
				return err
			}},
			{"require the API", o.requireAPI},
			{"put the node in the profile", func(context.Context) (err error) {
				name, err = addWorker(o.Profile, login)
				return err
			}},
			{"converge", o.convergeAll},
		}
	})
	return name, err
}

// convergeAll is converge as a plain `start` runs it, but leaves the current context alone.
func (o *operation) convergeAll(ctx context.Context) error {
	return o.converge(ctx, goal{timeout: defaultWait})
}

// workerLogin is the login of a new worker, which is empty for a container.
func workerLogin(p *profile.Profile, request spec.Login) (profile.Login, error) {
	if p.Driver != profile.SSH {
		return profile.Login{}, request.CheckFits(p.Driver)
	}
	// The variable and the saved default name the first node's machine.
	if request.Address.Source != spec.FromFlag {
		return profile.Login{}, spec.NoHost()
	}
	return request.Over(profile.Login{}), nil
}

// addWorker puts a worker into the profile under the first free number. So that a
// failed `node add` can be run again, a host that is a worker already stays the
// node it is, and a container that never finished joining is taken up again.
func addWorker(p *profile.Profile, login profile.Login) (name string, err error) {
	for i := range p.Nodes {
		switch n := &p.Nodes[i]; {
		case n.Role != profile.Worker:
		case login.Address == "" && n.Joining:
			return n.Name, nil
		case login.Address != "" && n.SSH.Address == login.Address && n.SSH.Port == login.Port:
			n.SSH.User, n.SSH.Key = login.User, login.Key
			return n.Name, nil
		}
	}
	return newWorker(p, login)
}

func newWorker(p *profile.Profile, login profile.Login) (name string, err error) {
	for index := 1; index < spec.MaxNodes; index++ {
		if !slices.ContainsFunc(p.Nodes, func(n profile.Node) bool { return n.Index == index }) {
			p.Nodes = append(p.Nodes, profile.Node{Name: p.NodeName(index), Role: profile.Worker, Index: index, SSH: login, Joining: true})
			return p.NodeName(index), nil
		}
	}
	return "", fault.BadValue.New("a cluster can have at most %d nodes", spec.MaxNodes)
}
