package cluster

import (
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
)

// chooseVersions lists the versions that an existing cluster is to run in turn, and refuses a way back.
func (s *start) chooseVersions(context.Context) error {
	if s.tx.Profile == nil {
		return nil
	}
	var to string
	if want := s.request.KubernetesVersion; want.Source.Explicit() {
		if to = want.Value; bundle.IsOlder(to, s.next.KubernetesVersion) {
			return s.refuseDowngrade(want.Label(), to)
		}
	}
	s.versions = s.tx.Versions(to)
	return nil
}

func (s *start) refuseDowngrade(label, to string) error {
	err := fault.Immutable.New("%s is %s, but cluster %s runs %s, and Kubernetes cannot be downgraded", label, to, s.Name, s.next.KubernetesVersion)
	saved, _ := snapshots.List(s.Target, false)
	// The nearest version at or below the one asked for, and of those the newest snapshot.
	var best snapshots.Info
	for _, snap := range saved {
		if snap.Error == "" && !bundle.IsOlder(to, snap.KubernetesVersion) && !bundle.IsOlder(snap.KubernetesVersion, best.KubernetesVersion) {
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
	var arches []string
	for _, n := range p.Nodes {
		if n.Arch == "" || slices.Contains(arches, n.Arch) {
			continue
		}
		arches = append(arches, n.Arch)
		for _, v := range s.versions {
			_, err := bundle.Ensure(ctx, bundle.Options{
				Dirs: s.Dirs, UI: s.UI, Offline: s.Offline, Arch: n.Arch, KubernetesVersion: v,
				Parts: bundle.UpgradedParts(p.Parts), ImageRepository: s.next.Tuning.ImageRepository,
			})
			if err != nil {
				return err
			}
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
