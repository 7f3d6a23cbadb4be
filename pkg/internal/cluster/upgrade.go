package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/kube/removed"
	"github.com/dozekube/dozekube/pkg/internal/node/driver/container"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// An upgrade saves a snapshot, and then converges on one version after another. From the
// snapshot to the end the profile records it, so that the next start finishes one that was cut short.

// chooseVersions lists the versions that an existing cluster is to run in turn, and refuses a way back.
func (s *start) chooseVersions(context.Context) error {
	want, have := s.request.KubernetesVersion, s.Profile.KubernetesVersion
	to := have
	if s.versions = nil; s.Profile.Upgrade != nil {
		to, s.versions = s.Profile.Upgrade.To, []string{have}
	}
	if want.Source.Explicit() {
		to = want.Value
	}
	if bundle.IsOlder(to, have) {
		return s.refuseDowngrade(want.Label(), to)
	}
	s.versions = append(s.versions, bundle.UpgradePath(have, to)...)
	return nil
}

func (s *start) refuseDowngrade(label, to string) error {
	name := s.Profile.Name
	err := fault.Immutable.New("%s is %s, but cluster %s runs %s, and Kubernetes cannot be downgraded", label, to, name, s.Profile.KubernetesVersion)
	snapshots, _ := s.target.Snapshots(false)
	// The nearest version at or below the one asked for, and of those the newest snapshot.
	var best SnapshotInfo
	for _, snap := range snapshots {
		if snap.Error == "" && !bundle.IsOlder(to, snap.KubernetesVersion) && !bundle.IsOlder(snap.KubernetesVersion, best.KubernetesVersion) {
			best = snap
		}
	}
	if best.Name == "" {
		return err.Next("It has no snapshot of that version. Use another profile with -p, or first run: dozekube delete")
	}
	return err.Next("Go back to %s, with the data of that time: dozekube snapshot restore %s -p %s", best.KubernetesVersion, best.Name, name)
}

type upgrade struct {
	*operation
	goal     goal
	versions []string
	// tuning comes with the last version, as it may suit only that one.
	tuning profile.Tuning
}

// upgradeFirst upgrades the cluster as it is stored. The rest of the request is decided again afterwards,
// so that an addon which is new, and fails, does not undo the upgrade.
func (s *start) upgradeFirst(ctx context.Context) error {
	if len(s.versions) == 0 {
		return nil
	}
	u := &upgrade{operation: s.operation, goal: s.goal(), versions: s.versions, tuning: s.Profile.Tuning}
	login := s.Profile.Nodes[0].SSH
	return s.run(ctx,
		step{"open the stored profile", func(ctx context.Context) error {
			if err := s.load(ctx); err != nil {
				return err
			}
			s.catalog, s.Profile.Nodes[0].SSH = addon.Open(s.Dirs), login
			return nil
		}},
		step{"fetch the parts of each version", u.fetchVersions},
		step{"begin the upgrade", u.begin},
		step{"upgrade, or go back", u.moveOrGoBack},
		step{"decide what the cluster is to be", s.decide},
	)
}

func (u *upgrade) last() string { return u.versions[len(u.versions)-1] }

func (u *upgrade) fetchVersions(ctx context.Context) error {
	var arches []string
	for _, n := range u.Nodes {
		if n.Arch == "" || slices.Contains(arches, n.Arch) {
			continue
		}
		arches = append(arches, n.Arch)
		for _, v := range u.versions {
			_, err := bundle.Ensure(ctx, bundle.Options{
				Dirs: u.Dirs, UI: u.UI, Offline: u.Offline, Arch: n.Arch, KubernetesVersion: v,
				Parts: bundle.UpgradedParts(u.Profile.Parts), ImageRepository: u.tuning.ImageRepository,
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// begin makes sure of a whole cluster to go back to.
func (u *upgrade) begin(ctx context.Context) error {
	if u.Profile.Upgrade != nil {
		u.UI.Info("Finishing the upgrade to Kubernetes %s.", u.last())
		return nil
	}
	snapshot := "before-upgrade-from-" + u.Profile.KubernetesVersion
	err := u.run(ctx,
		step{"converge", func(ctx context.Context) error { return u.converge(ctx, u.goal) }},
		step{"list what depends on a removed API", func(ctx context.Context) error { return u.warnOfRemovedAPIs(ctx, u.last()) }},
		step{"save the snapshot", func(ctx context.Context) error { return u.saveSnapshot(ctx, snapshot) }},
	)
	if err != nil {
		return fault.ControlPlane.Wrap(err, "the upgrade to Kubernetes %s was not begun", u.last())
	}
	u.Profile.Upgrade = &profile.Upgrade{Snapshot: snapshot}
	return nil
}

func (u *upgrade) moveOrGoBack(ctx context.Context) error {
	u.Profile.Upgrade.To, u.replacesParts = u.last(), true
	defer func() { u.replacesParts = false }()
	name, snapshot := u.Profile.Name, u.Profile.Upgrade.Snapshot
	cause := u.move(ctx)
	switch {
	case cause == nil:
		u.UI.Info("Cluster %s now runs Kubernetes %s. Its earlier state is in snapshot %s.", name, u.last(), snapshot)
		return nil
	case ctx.Err() != nil:
		u.UI.Warn("the upgrade is not finished. Finish it with dozekube start, or go back with: dozekube snapshot restore %s", snapshot)
		return cause
	case fault.Is(cause, fault.PausedByHand):
		return cause
	}
	u.UI.Warn("the upgrade failed, so the cluster goes back to snapshot %s", snapshot)
	if u.Profile.Fallback != nil {
		u.Profile.FallBack()
	}
	u.open(u.Profile, container.Options{}) // With the nodes that were left out.
	if err := u.restoreSnapshot(ctx, snapshot); err != nil {
		return errors.Join(cause, fault.SnapshotFailed.Wrap(err, "the upgrade could not be undone").
			Next("Correct the cause, and go back with: dozekube snapshot restore %s -p %s", snapshot, name))
	}
	return fault.ControlPlane.Wrap(cause, "the upgrade to Kubernetes %s failed and was undone", u.last()).WithKind(fault.ControlPlane).
		Next("The cluster runs %s as before. Correct the cause and run the command again.", u.Profile.KubernetesVersion)
}

func (u *upgrade) move(ctx context.Context) error {
	g := u.goal
	g.upgrade = true
	u.Profile.Parts = bundle.UpgradedParts(u.Profile.Parts)
	for _, v := range u.versions {
		if u.Profile.KubernetesVersion = v; v == u.last() {
			u.Profile.Try(u.tuning)
		}
		if err := u.converge(ctx, g); err != nil {
			return err
		}
	}
	u.Profile.Upgrade = nil
	return u.save()
}

// warnOfRemovedAPIs lists the stored objects whose API is gone in a version.
func (o *operation) warnOfRemovedAPIs(ctx context.Context, to string) error {
	client, err := o.Kube()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, defaultWait)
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

// previewUpgrade is the part of an upgrade that changes nothing.
func (s *start) previewUpgrade(ctx context.Context) error {
	if len(s.versions) == 0 {
		return nil
	}
	s.UI.Info("The upgrade would go through these versions: %s", strings.Join(s.versions, ", "))
	s.Profile.KubernetesVersion = s.versions[len(s.versions)-1]
	// The request may have moved the API's port.
	return s.target.read(ctx, func(o *operation) []step {
		return []step{{"list what depends on a removed API", func(ctx context.Context) error {
			if err := o.RequireAPI(ctx); err != nil {
				o.UI.Warn("the objects whose API is removed are not listed: %v", err)
				return nil
			}
			return o.warnOfRemovedAPIs(ctx, s.Profile.KubernetesVersion)
		}}}
	})
}
