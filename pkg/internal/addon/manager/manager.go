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
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// DefaultTimeout is how long an addon may take to come up or to go.
const DefaultTimeout = 3 * time.Minute

// unshieldTime bounds the last step of a change, which no addon waits for.
const unshieldTime = 30 * time.Second

// Manager changes the addons of one cluster. Apart from Statuses, its methods
// need the caller to hold the profile's lock.
type Manager struct {
	// SkipPods applies the addons' objects without waiting for them to be ready.
	SkipPods bool
	// Prove may see for itself that a built-in addon's objects work, which ends the wait for their statuses. It may be nil.
	Prove func(context.Context, []*apply.Object) bool

	cluster   *session.Session
	catalog   *addon.Catalog
	save      func() error
	secretKey func() string
	charts    *charts

	// mu guards the profile's Addons while addons are applied in parallel.
	mu sync.Mutex
}

// New returns a manager. save stores c.Profile.
func New(c *session.Session, cat *addon.Catalog, save func() error) *Manager {
	m := &Manager{cluster: c, catalog: cat, save: save}
	m.secretKey = sync.OnceValue(m.loadSecretKey)
	m.charts = &charts{helm: sync.OnceValue(func() *helm.Program { return helm.New(c.Dirs, c.UI, c.Offline) })}
	return m
}

// Converge brings the addons of a running cluster in line with the profile, in
// parallel. With a plan, it saves the plan and touches only the addons that it
// names. With none, it applies all that are on and removes what is left of the
// others. An addon that worked before and fails now goes back to the values it
// worked with. The API must answer, but the nodes need not be Ready. timeout
// applies to each addon, from when its requirements are up. The pods of the nodes
// named in down are not waited for.
func (m *Manager) Converge(ctx context.Context, plan *Plan, timeout time.Duration, down []string) error {
	r, err := m.begin(ctx, timeout, down)
	if err != nil {
		return err
	}
	if r.starting = plan == nil; r.starting {
		plan, err = r.planAll(ctx)
	} else {
		m.charts, r.takeOver = plan.manager.charts, plan.takeOver
		if err = r.checkPlan(ctx, plan.changing); err == nil {
			plan.Record(true)
			err = m.save()
		}
	}
	if err != nil {
		return err
	}
	defer r.unshield(ctx)
	// What goes is first out of the way, as it may hold a port or a name that a newcomer needs.
	return errors.Join(r.takeDown(ctx, plan.down), r.bringUp(ctx, plan.up, plan.enable))
}

// unshield follows the changes to all addons. After an interruption they may still be under way, so it is left to the next command.
func (r *run) unshield(ctx context.Context) {
	if r.client == nil || ctx.Err() != nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, unshieldTime)
	defer cancel()
	if err := r.client.Unshield(limited); err != nil && ctx.Err() == nil {
		r.cluster.UI.Warn("the addons' volumes stay protected from deletion until the next start: %v", err)
	}
}

// planAll compares the profile with what is installed.
func (r *run) planAll(ctx context.Context) (*Plan, error) {
	installed, err := r.installed(ctx)
	if err != nil {
		return nil, err
	}
	p, plan := r.cluster.Profile, &Plan{}
	for _, name := range sortedSet(r.catalog.Names(), installed, slices.Collect(maps.Keys(p.Addons))) {
		switch entry := p.Addons[name]; {
		case r.wanted(p, name, slices.Contains(installed, name)):
			plan.up = append(plan.up, name)
		case slices.Contains(installed, name) || entry.Failure != "" || entry.Unfinished:
			plan.down = append(plan.down, name)
		default:
			// It may have been turned off while the cluster was stopped, with nothing to remove.
			if err := r.forget(name); err != nil {
				return nil, err
			}
		}
	}
	plan.enable = plan.up
	return plan, nil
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
	return a.Enabled(p)
}

// settle records how an addon's change ended, and saves the profile if that is news.
func (m *Manager) settle(name string, change func(*profile.Addon)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.cluster.Profile
	before := p.Addons[name]
	after := before
	after.Unfinished, after.Reset = false, false
	change(&after)
	if !before.Unfinished && !before.Reset && after.Failure == before.Failure && after.Digest == before.Digest && sameChoices(after, before) {
		return nil
	}
	setEntry(p, name, after)
	return m.save()
}

func setEntry(p *profile.Profile, name string, entry profile.Addon) { p.SetAddon(name, entry) }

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
