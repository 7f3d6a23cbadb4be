// Package machines does a transaction's work on real nodes.
package machines

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/transaction"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Transact runs do while no other command changes the profile, which need not exist.
func Transact(ctx context.Context, t operation.Target, do func(*transaction.Transaction) error) error {
	lock, err := t.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	defer t.TidyAddons()
	return transact(ctx, t, lock, do)
}

// Rehearse is Transact for a dry run. It waits for nobody.
func Rehearse(ctx context.Context, t operation.Target, do func(*transaction.Transaction) error) error {
	return transact(ctx, t, nil, do)
}

func transact(ctx context.Context, t operation.Target, lock *profile.Lock, do func(*transaction.Transaction) error) error {
	m := &machines{Target: t}
	defer m.close()
	tx, err := transaction.Open(t, lock, func(save operation.Save) transaction.Machines {
		m.save = save
		return m
	})
	if err != nil {
		return err
	}
	tx.Prune = func() { t.PruneSnapshots(ctx) }
	if err = do(tx); tx.Untidy {
		tx.Prune()
	}
	return err
}

type machines struct {
	operation.Target
	save operation.Save
	// open keeps the connections from one call to the next.
	open []*operation.Operation
	// tools are on those connections, by the index of the node.
	tools sync.Map
	// littleUnsaved holds those of the tools whose nodes need no Preload before they halt.
	littleUnsaved sync.Map
	// toppedUp is the restore for which this command has halted the nodes, reset them and staged all.
	toppedUp string
}

func (m *machines) of(p *profile.Profile) *operation.Operation {
	if i := slices.IndexFunc(m.open, func(o *operation.Operation) bool { return o.Profile == p }); i >= 0 {
		return m.open[i]
	}
	m.open = append(m.open, operation.Open(m.Env, p, m.save))
	return m.open[len(m.open)-1]
}

func (m *machines) close() {
	for _, o := range m.open {
		o.Close()
	}
	m.open, m.toppedUp = nil, ""
	m.tools.Clear()
}

func (m *machines) Converge(ctx context.Context, p *profile.Profile, occasion converge.Occasion, options converge.Options) (converge.Progress, error) {
	// What is open was made for the version, the addresses and the nodes that the profile had then.
	m.close()
	defer m.close()
	return converge.Run(ctx, m.of(p), occasion, options)
}

func (m *machines) Boot(ctx context.Context, p *profile.Profile) (booted []string, err error) {
	o := m.of(p)
	for _, n := range o.Nodes {
		if _, err := n.Conn(ctx); fault.Is(err, fault.NotRunning) {
			booted = append(booted, n.Name)
		} else if err != nil {
			return nil, fault.Node.Wrap(err, "node %s", n.Name)
		}
	}
	if booted == nil {
		return nil, nil
	}
	if err := o.PrepareMachines(ctx); err != nil {
		return nil, err
	}
	err = each(o, booted, func(n *session.Node) error {
		conn, err := n.Up(ctx)
		if err != nil {
			return err
		}
		return snapshot.Halt(ctx, conn)
	})
	return booted, errors.Join(err, o.Save())
}

func (m *machines) Stop(ctx context.Context, p *profile.Profile, nodes []string) error {
	m.tools.Clear()
	o := m.of(p)
	return each(o, nodes, func(n *session.Node) error {
		n.Disconnect()
		return o.Driver.Stop(ctx, n.Node)
	})
}

func each(o *operation.Operation, names []string, do func(*session.Node) error) error {
	return o.EachNode(func(n *session.Node) error {
		if !slices.Contains(names, n.Name) {
			return nil
		}
		return do(n)
	})
}

func (m *machines) Halt(ctx context.Context, p *profile.Profile) error {
	nodes, err := m.installTools(ctx, m.of(p))
	if err != nil {
		return err
	}
	return nodes.each(func(_ int, n *snapshot.Node) error { return n.Halt(ctx) })
}

func (m *machines) Resume(ctx context.Context, p *profile.Profile) {
	// Converge reports what is wrong, and boots a machine that the swap has stopped.
	_ = m.of(p).Each(ctx, func(ctx context.Context, _ *session.Node, conn driver.Conn) error {
		return conn.Run(ctx, remote.Cmd{Script: "systemctl --no-block start " + layout.Target})
	})
}
