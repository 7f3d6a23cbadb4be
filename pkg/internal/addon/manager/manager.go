// Package manager converges a cluster on the addons that its profile wants.
// Starting, enabling, disabling and configuring all take the same path, and
// nothing here knows an addon by name.
package manager

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

// DefaultTimeout is how long an addon may take to come up or to go.
const DefaultTimeout = 3 * time.Minute

// Manager changes the addons of one cluster. Apart from Statuses, its methods
// need the caller to hold the profile's lock.
type Manager struct {
	cluster *cluster.Cluster
	catalog *addon.Catalog
	save    func() error

	// mu guards the profile's Addons while addons are applied in parallel.
	mu sync.Mutex
}

// New returns a manager. save stores c.Profile.
func New(c *cluster.Cluster, cat *addon.Catalog, save func() error) *Manager {
	return &Manager{cluster: c, catalog: cat, save: save}
}

// Converge brings every addon in line with the profile, in parallel, and removes
// what is left of those that are off. The API must answer, but the nodes need
// not be Ready. timeout applies to each addon, from when its requirements are up.
func (m *Manager) Converge(ctx context.Context, timeout time.Duration) error {
	r, err := m.begin(ctx, timeout)
	if err != nil {
		return err
	}
	defer r.release()
	r.starting = true

	installed, err := r.installed(ctx)
	if err != nil {
		return err
	}
	p := m.cluster.Profile
	var up, down []string
	for _, name := range sortedSet(m.catalog.Names(), installed, slices.Collect(maps.Keys(p.Addons))) {
		switch {
		case m.wanted(p, name, slices.Contains(installed, name)):
			up = append(up, name)
		case slices.Contains(installed, name) || p.Addons[name].Failure != "":
			down = append(down, name)
		default:
			// It may have been turned off while the cluster was stopped, with nothing to remove.
			if err := m.forget(name); err != nil {
				return err
			}
		}
	}
	// What goes is first out of the way, as it may hold a port or a name that a newcomer needs.
	return errors.Join(r.takeDown(ctx, down), r.bringUp(ctx, up, up), r.unreachable())
}

// wanted reports whether an addon should run. One that is broken but running is
// never removed on a guess about its default.
func (m *Manager) wanted(p *profile.Profile, name string, installed bool) bool {
	if chosen := p.Addons[name].Enabled; chosen != nil {
		return *chosen
	}
	a, err := m.catalog.Get(name)
	if err != nil {
		return installed && m.catalog.Has(name)
	}
	return a.Default
}

// Apply saves a plan and, if the cluster is running, makes it live. An addon that
// worked before and fails now goes back to the values it worked with. A node that
// cannot be reached fails the call but not the change, which Converge completes.
func (m *Manager) Apply(ctx context.Context, plan *Plan, timeout time.Duration) error {
	if len(plan.up)+len(plan.down) > 0 {
		var err error
		if plan.live, err = m.cluster.Running(ctx); err != nil {
			return err
		}
	}
	if !plan.live {
		plan.Record()
		// An earlier failure says nothing about a choice that has not been tried.
		for _, name := range slices.Concat(plan.up, plan.down) {
			entry := m.cluster.Profile.Addons[name]
			entry.Failure = ""
			setEntry(m.cluster.Profile, name, entry)
		}
		return m.save()
	}
	r, err := m.begin(ctx, timeout)
	if err != nil {
		return err
	}
	defer r.release()
	plan.Record()
	if err := m.save(); err != nil {
		return err
	}
	return errors.Join(r.takeDown(ctx, plan.down), r.bringUp(ctx, plan.up, plan.enable), r.unreachable())
}

// update changes one addon's entry in the profile, and saves it if it differs.
func (m *Manager) update(name string, change func(*profile.Addon)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.cluster.Profile
	before := p.Addons[name]
	after := before
	change(&after)
	if after.Failure == before.Failure && sameChoices(after, before) {
		return nil
	}
	setEntry(p, name, after)
	return m.save()
}

func setEntry(p *profile.Profile, name string, entry profile.Addon) {
	if p.Addons == nil {
		p.Addons = map[string]profile.Addon{}
	}
	p.Addons[name] = entry
}

// sameChoices compares settings and images.
func sameChoices(a, b profile.Addon) bool {
	return maps.Equal(a.Images, b.Images) && maps.EqualFunc(a.Values, b.Values, sameValue)
}

func sameValue(a, b profile.Value) bool { return a.Text == b.Text && slices.Equal(a.List, b.List) }

func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
