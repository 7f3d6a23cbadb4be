package nodes

import (
	"context"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/machines"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Add adds a worker to the running cluster, and returns its name.
func Add(ctx context.Context, t operation.Target, request spec.Login) (name string, err error) {
	err = change(ctx, t, func(o *operation.Operation) (options converge.Options, err error) {
		login, err := workerLogin(o.Profile, request)
		if err == nil {
			err = o.RequireAPI(ctx)
		}
		if err == nil {
			name, err = addWorker(o.Profile, login)
		}
		return options, err
	})
	return name, err
}

// Start starts one node, and the control plane if that is stopped too. Other
// workers that are stopped stay so. It returns the node's full name.
func Start(ctx context.Context, t operation.Target, name string) (string, error) {
	err := change(ctx, t, func(o *operation.Operation) (options converge.Options, err error) {
		wanted, err := o.Node(name)
		if err != nil {
			return options, err
		}
		name = wanted.MachineName()
		for _, n := range o.Nodes[1:] {
			if _, err := n.Conn(ctx); err != nil && n != wanted {
				options.StayDown = append(options.StayDown, n.Name)
			}
		}
		return options, ctx.Err()
	})
	return name, err
}

// change converges the cluster once edit has changed its profile.
func change(ctx context.Context, t operation.Target, edit func(*operation.Operation) (converge.Options, error)) error {
	return machines.Transact(ctx, t, func(tx *transaction.Transaction) error {
		if err := tx.Settle(ctx); err != nil {
			return err
		}
		o := operation.Open(t.Env, tx.Profile.Clone(), tx.SaveProfile)
		defer o.Close()
		options, err := edit(o)
		if err != nil {
			return err
		}
		return tx.Apply(ctx, o.Profile, options)
	})
}

// workerLogin is the login of a new worker, which is empty for a container.
func workerLogin(p *profile.Profile, request spec.Login) (profile.Login, error) {
	if p.Driver.Can().OwnMachines {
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
	return NewWorker(p, login)
}

// NewWorker puts a worker into the profile under the first free number.
func NewWorker(p *profile.Profile, login profile.Login) (name string, err error) {
	for index := 1; index < spec.MaxNodes; index++ {
		if !slices.ContainsFunc(p.Nodes, func(n profile.Node) bool { return n.Index == index }) {
			if err := spec.CheckRoom(p, index+1); err != nil {
				return "", err
			}
			p.Nodes = append(p.Nodes, profile.Node{Name: p.NodeName(index), Role: profile.Worker, Index: index, SSH: login, Joining: true})
			return p.NodeName(index), nil
		}
	}
	return "", fault.BadValue.New("a cluster can have at most %d nodes", spec.MaxNodes)
}
