package bundle

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
)

// How long upstream has to name its newest patch: briefly if the cache can serve without it.
var patienceWithCache, patienceWithout = 2 * time.Second, 10 * time.Second

// Resolve returns a release for each wish: upstream's newest patch or, if that cannot be learnt, the newest in the cache.
// It writes nothing. An empty o.Arch stands for any.
func Resolve(ctx context.Context, o Options, wishes ...Wish) ([]string, error) {
	releases, failures := make([]string, len(wishes)), make([]error, len(wishes))
	var all sync.WaitGroup
	for i, w := range wishes {
		all.Go(func() { releases[i], failures[i] = w.resolve(ctx, o) })
	}
	all.Wait()
	return releases, cmp.Or(ctx.Err(), cmp.Or(failures...))
}

func (w Wish) resolve(ctx context.Context, o Options) (string, error) {
	if w.isExact() {
		return string(w), nil
	}
	minor, cached := w.Minor(), w.cached(o)
	release, patience := pinnedPatches()[minor], patienceWithout
	// Online, Ensure turns to another minor version only when the download has failed.
	if len(cached) > 0 && (o.Offline || minor.Allows(cached[0])) {
		release, patience = cached[0], patienceWithCache
	}
	if o.Offline {
		if release == "" {
			return "", fault.PartsMissing.New("the cache in %s lacks %s", o.Dirs.Cache, kubernetes+" "+minor)
		}
		if !minor.Allows(release) {
			o.tellOfCached(release, string(minor))
		}
		return release, nil
	}
	newest, err := minor.askUpstream(ctx, o, patience)
	if err == nil || release == "" || ctx.Err() != nil {
		return newest, err
	}
	o.UI.Info("Taking Kubernetes %s, since the newest patch is not known: %v", release, err)
	return release, nil
}

func (o Options) tellOfCached(release, wanted string) {
	o.UI.Info("Using Kubernetes %s from the cache, since %s cannot be had.", release, wanted)
}

// cached lists the releases in the cache that the wish allows: those of its own minor version first, and then the newest first.
func (w Wish) cached(o Options) []string {
	var own, others []string
	for _, release := range cachedVersions(o.Dirs, o.Arch) {
		switch {
		case !w.Allows(release):
		case w.Minor().Allows(release):
			own = append(own, release)
		case Wish(release).IsKnown():
			others = append(others, release)
		}
	}
	return slices.Concat(own, others)
}

// askUpstream returns the newest patch of a minor version.
func (w Wish) askUpstream(ctx context.Context, o Options, patience time.Duration) (string, error) {
	client, err := o.client(nil)
	if err != nil {
		return "", err
	}
	defer client.Close()
	address := kubernetesReleases + "stable-" + string(w[1:]) + ".txt"
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	text, err := client.Text(ctx, address)
	switch release := strings.TrimSpace(string(text)); {
	case err != nil && ctx.Err() != nil:
		return "", fault.Download.New("%s did not answer within %s", address, patience)
	case err != nil:
		return "", err
	case !IsRelease(release) || !w.Allows(release):
		return "", fault.Download.New("%s names no release of Kubernetes %s", address, w)
	default:
		return release, nil
	}
}

// client downloads with the home's certificate authorities. progress may be nil.
func (o Options) client(progress func(done, total int64)) (*download.Client, error) {
	authorities, err := ExtraCAs(o.Dirs)
	if err != nil {
		return nil, err
	}
	return download.New(authorities, progress)
}
