package transaction

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dozekube/dozekube/internal/model"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// badFlag keeps Kubernetes from starting.
const badFlag = "kubelet.no-such-flag=1"

type fakeNode struct {
	// up is the machine, serving is Kubernetes on it, and keptDown is whether that stays off at a boot.
	up, serving, keptDown bool
	files                 model.Records
	// A restore stages only what the node lacks. staying is the rest of its snapshot.
	staged, staying model.Records
	// setUp is the version and the tuning that the node last converged on.
	setUp string
	// holds is the restore whose files are staged or in place, and runs the one that its files are from.
	holds, runs string
}

// fakeMachines holds records where real ones hold files.
type fakeMachines struct {
	nodes map[int]*fakeNode
	trees map[string]model.Records
	clock time.Time
	// starts counts the calls of Converge.
	starts int
	// encrypts says that an API server has run with the keys, and addonFails that a start ends with a failed addon.
	encrypts, addonFails bool

	save operation.Save
	// step is called wherever a real command could be cut short.
	step func(context.Context) error
}

func (m *fakeMachines) boot(index int) *fakeNode {
	if m.nodes[index] == nil {
		m.nodes[index] = &fakeNode{files: model.Records{}, keptDown: true}
	}
	n := m.nodes[index]
	if !n.up {
		n.up, n.serving = true, !n.keptDown
	}
	return n
}

// each takes a step before every node, and one after the last.
func (m *fakeMachines) each(ctx context.Context, nodes []profile.Node, do func(i int, n profile.Node) error) error {
	for i, n := range nodes {
		if err := m.step(ctx); err != nil {
			return err
		}
		if err := do(i, n); err != nil {
			return err
		}
	}
	return m.step(ctx)
}

func (m *fakeMachines) Converge(ctx context.Context, p *profile.Profile, _ converge.Occasion, options converge.Options) (converge.Progress, error) {
	m.starts++
	if err := m.step(ctx); err != nil {
		return converge.Untouched, err
	}
	if err := m.save(p); err != nil {
		return converge.Untouched, err
	}
	err := m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		if slices.Contains(options.StayDown, node.Name) {
			return nil
		}
		isNew, n := m.nodes[node.Index] == nil, m.boot(node.Index)
		if isNew || len(n.files) == 0 {
			n.runs = m.nodes[0].runs
		} else if n.runs != m.nodes[0].runs {
			panic("Kubernetes was started on the files of two different times")
		}
		hasKeys := slices.ContainsFunc(p.Tuning.ExtraConfig, isEncryptionFlag)
		m.encrypts, n.keptDown, n.setUp = m.encrypts || hasKeys, false, settings(p)
		if n.serving = !slices.Contains(p.Tuning.ExtraConfig, badFlag) && hasKeys == m.encrypts; !n.serving {
			return fault.ControlPlane.New("a component keeps failing")
		}
		return nil
	})
	switch {
	case err != nil:
		return converge.Begun, err
	case m.addonFails:
		return converge.Running, fault.AddonFailed.New("addon %s failed", "web")
	}
	return converge.Running, m.step(ctx)
}

func settings(p *profile.Profile) string {
	return fmt.Sprint(p.KubernetesVersion, p.Tuning.ExtraConfig)
}

func (m *fakeMachines) Resume(ctx context.Context, p *profile.Profile) {
	m.starts++
	_ = m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		n := m.nodes[node.Index]
		if n.setUp != settings(p) || n.runs != m.nodes[0].runs {
			panic("Kubernetes was started with the settings or the files of another time")
		}
		n.serving = n.up
		return nil
	})
}

func (m *fakeMachines) Boot(ctx context.Context, p *profile.Profile) (booted []string, err error) {
	err = m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		if n := m.nodes[node.Index]; n == nil || !n.up {
			booted, m.boot(node.Index).serving = append(booted, node.Name), false
		}
		return nil
	})
	return booted, err
}

func (m *fakeMachines) Stop(ctx context.Context, p *profile.Profile, names []string) error {
	return m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		if n := m.nodes[node.Index]; n != nil && slices.Contains(names, node.Name) {
			n.up, n.serving = false, false
		}
		return nil
	})
}

func (m *fakeMachines) Halt(ctx context.Context, p *profile.Profile) error {
	return m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		m.nodes[node.Index].serving, m.nodes[node.Index].keptDown = false, true
		return nil
	})
}

func (m *fakeMachines) Capture(ctx context.Context, p *profile.Profile, halt func(context.Context) error) (*snapshot.Snapshot, error) {
	err := m.step(ctx)
	if err == nil && halt != nil {
		err = halt(ctx)
	}
	if err != nil {
		return nil, err
	}
	m.clock = m.clock.Add(time.Second)
	snap := &snapshot.Snapshot{Version: snapshot.FormatVersion, Created: m.clock, Profile: p.Clone()}
	for _, node := range p.Nodes {
		tree := snapshot.Tree{ID: fmt.Sprintf("%064x", len(m.trees))}
		m.trees[tree.ID] = maps.Clone(m.nodes[node.Index].files)
		snap.Nodes = append(snap.Nodes, snapshot.NodeData{Images: tree, Data: tree})
	}
	return snap, m.step(ctx)
}

func (m *fakeMachines) Stage(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) error {
	return m.each(ctx, p.Nodes[:len(snap.Nodes)], func(i int, node profile.Node) error {
		if n := m.boot(node.Index); n.holds != r.ID {
			n.holds, n.staged, n.staying = r.ID, model.Records{}, maps.Clone(m.trees[snap.Nodes[i].Data.ID])
			n.topUp()
		}
		return nil
	})
}

// topUp stages what was to stay, and is not there.
func (n *fakeNode) topUp() {
	for record := range n.staying {
		if !n.files[record] {
			n.staged[record] = true
			delete(n.staying, record)
		}
	}
}

func (m *fakeMachines) TopUp(ctx context.Context, p *profile.Profile, _ journal.Restore) error {
	return m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		n := m.nodes[node.Index]
		if n.serving {
			panic("a node was topped up while it could write")
		}
		n.topUp()
		return nil
	})
}

func (m *fakeMachines) Discard(ctx context.Context, p *profile.Profile, r journal.Restore) {
	for _, node := range r.Added {
		delete(m.nodes, node.Index)
	}
	_ = m.each(ctx, p.Nodes, func(_ int, node profile.Node) error {
		if n := m.nodes[node.Index]; n != nil && n.up {
			n.holds, n.staged, n.staying = "", nil, nil
		}
		return nil
	})
}

func (m *fakeMachines) Swap(ctx context.Context, p *profile.Profile, snap *snapshot.Snapshot, r journal.Restore) error {
	if err := errors.Join(m.save(p), m.Stage(ctx, p, snap, r)); err != nil {
		return err
	}
	err := m.each(ctx, r.Surplus, func(_ int, node profile.Node) error {
		delete(m.nodes, node.Index)
		return nil
	})
	if err != nil {
		return err
	}
	return m.each(ctx, p.Nodes[:len(snap.Nodes)], func(_ int, node profile.Node) error {
		n := m.nodes[node.Index]
		if n.serving, n.keptDown = false, true; n.staged != nil {
			maps.DeleteFunc(n.files, func(record model.Record, _ bool) bool { return !n.staying[record] })
			maps.Copy(n.files, n.staged)
			n.staged, n.staying, n.runs = nil, nil, r.ID
		}
		return nil
	})
}

func (m *fakeMachines) HoldsEncrypted(context.Context, *profile.Profile) (bool, error) {
	return m.encrypts, nil
}
