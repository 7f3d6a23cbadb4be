package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/cluster/snapshots"
	"github.com/dozekube/dozekube/pkg/internal/kube/removed"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func (s *start) wish() bundle.Wish {
	return cmp.Or(bundle.Wish(s.request.KubernetesVersion.Value), bundle.Stable)
}

func (s *start) partsOptions() bundle.Options {
	return bundle.Options{Dirs: s.Dirs, UI: s.UI, Offline: s.Offline}
}

// chooseVersions finds the release of a new cluster, or those that an existing one is to run in turn.
func (s *start) chooseVersions(ctx context.Context) (err error) {
	var releases []string
	switch {
	case s.isNew():
		if releases, err = bundle.Resolve(ctx, s.partsOptions(), s.wish()); err == nil {
			s.next.KubernetesVersion = releases[0]
		}
	case s.tx.Profile != nil:
		err = s.chooseUpgrade(ctx)
		releases = s.versions
	}
	if err == nil && len(releases) > 0 && !bundle.Wish(releases[len(releases)-1]).IsKnown() {
		s.UI.Info("Kubernetes %s is newer than this dozekube, which tries it with the settings of %s.", releases[len(releases)-1], bundle.Latest.Minor())
	}
	return err
}

// chooseUpgrade leaves a cluster that fulfils the wish as it is, with no look at the network, and refuses a way back.
func (s *start) chooseUpgrade(ctx context.Context) (err error) {
	wish, have := s.wish(), s.next.KubernetesVersion
	if given := s.request.KubernetesVersion; !given.Source.Explicit() {
		wish = bundle.Stable
	} else if !wish.Allows(have) && bundle.IsOlder(string(wish), have) {
		return s.refuseDowngrade(given.Label(), wish)
	}
	if s.stages = s.tx.Versions(wish); len(s.stages) == 0 && wish == bundle.Latest && bundle.IsOlder(have, string(wish.Minor())) {
		s.UI.Info("The cluster keeps Kubernetes %s. Upgrade it with: dozekube start --kubernetes-version %s", have, wish.Minor())
	}
	s.versions, err = bundle.Resolve(ctx, s.partsOptions(), s.stages...)
	return err
}

func (s *start) refuseDowngrade(label string, to bundle.Wish) error {
	err := fault.Immutable.New("%s is %s, but cluster %s runs %s, and Kubernetes cannot be downgraded", label, to, s.Name, s.next.KubernetesVersion)
	saved, _ := snapshots.List(s.Target, false)
	// The nearest version at or below the one asked for, and of those the newest snapshot.
	var best snapshots.Info
	for _, snap := range saved {
		fits := to.Allows(snap.KubernetesVersion) || bundle.IsOlder(snap.KubernetesVersion, string(to))
		if snap.Error == "" && fits && !bundle.IsOlder(snap.KubernetesVersion, best.KubernetesVersion) {
			best = snap
		}
	}
	if best.Name == "" {
		return err.Next("It has no snapshot of that version. Use another profile with -p, or first run: dozekube delete")
	}
	return err.Next("Go back to %s, with the data of that time: dozekube snapshot restore %s", best.KubernetesVersion, best.Name)
}

// prepareUpgrade gets the parts of each version, and makes sure of a whole cluster to go back to.
func (s *start) prepareUpgrade(ctx context.Context) error {
	if len(s.versions) == 0 {
		return nil
	}
	p := s.tx.Profile
	p.Nodes[0].SSH = s.next.Nodes[0].SSH
	o := s.partsOptions()
	o.Parts, o.ImageRepository = bundle.UpgradedParts(p.Parts), s.next.Tuning.ImageRepository
	for i := range s.versions {
		o.Wish = s.stages[i]
		for _, o.Arch = range archesOf(p) {
			o.KubernetesVersion = s.versions[i]
			b, err := bundle.Ensure(ctx, o)
			if err != nil {
				return err
			}
			s.versions[i], o.Wish = b.KubernetesVersion, "" // All nodes run one release.
		}
	}
	if s.tx.Journal.Phase == journal.Upgrading {
		return nil
	}
	if err := s.tx.Apply(ctx, p, s.options()); err != nil {
		return fault.ControlPlane.Wrap(err, "the upgrade to Kubernetes %s was not begun", s.versions[len(s.versions)-1])
	}
	return nil
}

func archesOf(p *profile.Profile) (arches []string) {
	for _, n := range p.Nodes {
		if n.Arch != "" && !slices.Contains(arches, n.Arch) {
			arches = append(arches, n.Arch)
		}
	}
	return arches
}

// patchRunc spares a cluster the wait for an upgrade, since runc's patches close holes.
func (s *start) patchRunc(ctx context.Context) error {
	if arches := archesOf(s.next); s.tx.Profile != nil && len(arches) > 0 {
		s.next.Parts.Runc = bundle.PatchedRunc(ctx, s.partsOptions(), s.next.Parts, arches)
	}
	return ctx.Err()
}

// upgrade upgrades the cluster as it is stored. The rest of the request is decided again afterwards,
// so that an addon which is new, and fails, does not undo the upgrade.
func (s *start) upgrade(ctx context.Context) error {
	if len(s.versions) == 0 {
		return nil
	}
	if err := s.tx.Upgrade(ctx, s.versions, s.next.Tuning, s.options()); err != nil {
		return err
	}
	return s.decide(ctx)
}

// warnOfRemovedAPIs asks the cluster as it is stored, since the request may move the API's port.
func (s *start) warnOfRemovedAPIs(ctx context.Context) error {
	if len(s.versions) == 0 || s.tx.Journal.Phase == journal.Upgrading {
		return nil
	}
	s.UI.Info("The upgrade goes through these versions: %s", strings.Join(s.versions, ", "))
	o := operation.Open(s.Env, s.tx.Profile, nil)
	defer o.Close()
	if err := o.ControlPlane().KeepAwake(ctx); err != nil {
		s.UI.Warn("the objects whose API is removed are not listed: %v", err)
		return ctx.Err()
	}
	return listRemovedAPIs(ctx, o, s.versions[len(s.versions)-1])
}

// listRemovedAPIs lists the stored objects whose API is gone in a version.
func listRemovedAPIs(ctx context.Context, o *operation.Operation, to string) error {
	client, err := o.Kube()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, converge.DefaultTimeout)
	defer cancel()
	objects, err := removed.By(ctx, client, version.MustParseGeneric(to))
	if err != nil {
		return fault.ControlPlane.Wrap(err, "cannot list the objects whose API is removed")
	}
	if len(objects) == 0 {
		o.UI.Info("No stored object depends on an API that Kubernetes %s removes.", to)
		return nil
	}
	var lines strings.Builder
	for _, object := range objects {
		end := i18n.T("removed in %s", object.In)
		if object.In == "" {
			end = i18n.T("alpha, so any release may remove it")
		}
		fmt.Fprintf(&lines, "\n  %s %s (%s, %s)", object.Kind, object.Name, object.APIVersion, end)
	}
	o.UI.Warn("these objects depend on an API that ends, so their manifests need a newer one:%s", lines.String())
	return nil
}
