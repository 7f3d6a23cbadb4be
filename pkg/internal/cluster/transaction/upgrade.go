package transaction

import (
	"context"
	"errors"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/step"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Versions lists those that the cluster has yet to run until it fulfils a wish. An open upgrade keeps its end
// if the wish allows that. A dry run may call it.
func (t *Transaction) Versions(to bundle.Wish) (versions []bundle.Wish) {
	have := t.Profile.KubernetesVersion
	if t.Journal.Phase == journal.Upgrading {
		if versions = []bundle.Wish{bundle.Wish(have)}; to.Allows(t.Journal.Upgrade.To) {
			to = bundle.Wish(t.Journal.Upgrade.To)
		}
	}
	if to.Allows(have) {
		return versions
	}
	return append(versions, bundle.UpgradePath(have, to)...)
}

// Upgrade converges on a release of each of Versions in turn. A new upgrade needs a cluster that runs. It saves an undo point,
// and goes back to that if it fails. One that was cut short never goes back, since the user may have worked on.
func (t *Transaction) Upgrade(ctx context.Context, versions []string, tuning profile.Tuning, options converge.Options) error {
	if err := t.tidy(ctx); err != nil {
		return err
	}
	from, to := t.Profile.KubernetesVersion, versions[len(versions)-1]
	undo, before, resumed := t.Journal.UndoPoint, t.Journal.Upgrade.Before, t.Journal.Phase == journal.Upgrading
	if resumed {
		t.UI.Info("Finishing the upgrade to Kubernetes %s.", to)
	} else {
		undo, before = snapshot.BeforeUpgrade(from), t.Profile.Tuning
		err := t.withStore(ctx, func() error {
			return step.Run(ctx, t.UI,
				step.Do("save the undo point", func(ctx context.Context) error { return t.capture(ctx, undo, snapshot.Outgoing, nil) }),
				step.Do("list the undo point", func(context.Context) error { return t.listUndoPoint(undo, true) }),
			)
		})
		if err != nil {
			t.Untidy = true
			return fault.ControlPlane.Wrap(err, "the upgrade to Kubernetes %s was not begun", to)
		}
	}
	t.Journal = journal.Journal{Phase: journal.Upgrading, UndoPoint: undo, Upgrade: journal.Upgrade{To: to, Tuning: tuning, Before: before}}
	switch cause := t.move(ctx, versions, resumed, options); {
	case cause == nil:
		t.UI.Info("Cluster %s now runs Kubernetes %s. Its earlier state is in snapshot %s.", t.Name, to, undo)
		return nil
	case ctx.Err() != nil:
		t.UI.Warn("the upgrade is not finished. Finish it with dozekube start, or go back with: dozekube snapshot restore %s", undo)
		return cause
	case fault.Is(cause, fault.PausedByHand):
		return cause
	case resumed:
		return fault.ControlPlane.Wrap(cause, "the upgrade to Kubernetes %s is not finished", to).
			Next("The cluster has all its data. Correct the cause and run the command again, or go back to the time before the upgrade with: dozekube snapshot restore %s", undo)
	default:
		t.UI.Warn("the upgrade failed, so the cluster goes back to snapshot %s", undo)
		if err := t.Restore(ctx, snapshot.Ref{Profile: t.Name, Name: undo}, false); err != nil {
			return errors.Join(cause, fault.SnapshotFailed.Wrap(err, "the upgrade could not be undone").
				Next("Correct the cause, and go back with: dozekube snapshot restore %s", undo))
		}
		return fault.ControlPlane.Wrap(cause, "the upgrade to Kubernetes %s failed and was undone", to).WithKind(fault.ControlPlane).
			Next("The cluster runs %s as before, and what was written during the upgrade is in snapshot %s. Correct the cause and run the command again.", from, snapshot.BeforeRestore)
	}
}

// move leaves a failed addon to the start that follows, if it has no way back.
func (t *Transaction) move(ctx context.Context, versions []string, resumed bool, options converge.Options) error {
	t.Profile.Parts = bundle.UpgradedParts(t.Profile.Parts)
	for _, v := range versions {
		tuning := t.Journal.Upgrade.Before
		if t.Profile.KubernetesVersion = v; v == t.Journal.Upgrade.To {
			tuning = t.Journal.Upgrade.Tuning
		}
		t.Profile.Retune(tuning)
		progress, err := t.converge(ctx, converge.Upgrade, options)
		if err != nil && (!resumed || progress != converge.Running || fault.From(err).Kind.Exit != fault.ExitAddon) {
			return err
		}
	}
	return t.enter(journal.Journal{})
}
