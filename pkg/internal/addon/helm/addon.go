package helm

import (
	"cmp"
	"context"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
)

// AddressOf is for a chart that is not in its addon's folder.
func AddressOf(c *addon.Chart) Address {
	return Address{Chart: c.Source, Repo: c.Repo, Version: c.Version}
}

// LockOf returns the digest that an addon's chart from an address must have, or "".
func LockOf(a *addon.Addon) (string, error) {
	origin, err := a.Origin()
	if origin == nil {
		return a.Chart.Digest, err
	}
	return cmp.Or(a.Chart.Digest, origin.ChartDigest), nil
}

// ChartOf returns an addon's chart: from its folder, from the cache, or else from its address.
func (p *Program) ChartOf(ctx context.Context, a *addon.Addon) (*chart.Archive, error) {
	if !a.Chart.IsRemote() {
		return a.BundledChart()
	}
	lock, err := LockOf(a)
	if err != nil {
		return nil, err
	}
	if cached, standIn := p.Cached(AddressOf(a.Chart)); cached != nil {
		unlocked := lock == "" && (!standIn || p.options.Offline)
		if unlocked || lock == cached.Digest() || standIn && a.BuiltIn {
			return cached, nil
		}
	}
	return p.Pull(ctx, AddressOf(a.Chart), lock)
}
