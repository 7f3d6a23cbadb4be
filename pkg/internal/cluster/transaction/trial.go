package transaction

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Apply converges the cluster on a profile, which may be its first, and on the way finishes a restore.
// A new tuning, and new ports and mounts, are on trial until every component has run with them, and are undone if one does not.
func (t *Transaction) Apply(ctx context.Context, p *profile.Profile, options converge.Options) error {
	if err := t.tidy(ctx); err != nil {
		return err
	}
	occasion, had := converge.Creation, profile.Tuning{}
	// goesOn says that ports on trial are stored already, so that not even a refusal leaves the cluster as it was.
	goesOn := t.Journal.Sharing != nil
	if t.Profile != nil {
		occasion, had = converge.Routine, t.Profile.Tuning
		if shared := t.Profile.Sharing(); !goesOn && !shared.Equal(p.Sharing()) {
			t.Journal.Sharing = &shared
		}
	}
	if t.Profile = p; t.Journal.Fallback == nil && !p.Tuning.Equal(had) {
		t.Journal.Fallback = &had
	}
	if t.Journal.Phase == journal.Closed && (t.Journal.Fallback != nil || t.Journal.Sharing != nil) {
		t.Journal.Phase = journal.Trying
	}
	if t.Journal.Phase == journal.Swapping {
		if err := t.swap(ctx); err != nil {
			return err
		}
	}
	retuned := t.Journal.Fallback != nil && !t.Journal.Fallback.Equal(p.Tuning)
	reshared := t.Journal.Sharing != nil && !t.Journal.Sharing.Equal(p.Sharing())
	trial := options
	trial.EveryNode = reshared
	progress, cause := t.converge(ctx, occasion, trial)
	refused := progress == converge.Untouched && goesOn && reshared && (fault.Is(cause, fault.PortTaken) || fault.Is(cause, fault.BadValue))
	if ctx.Err() == nil && !options.NoUndo && (refused || progress == converge.Begun && (retuned || reshared)) {
		return t.fallBack(ctx, cause, options)
	}
	return cause
}

// converge closes the journal once Kubernetes runs, unless an upgrade has versions to go.
func (t *Transaction) converge(ctx context.Context, occasion converge.Occasion, options converge.Options) (converge.Progress, error) {
	switch j := t.Journal; {
	case j.Restore.Foreign:
		occasion = converge.Copy
	case j.Fallback != nil && occasion == converge.Routine:
		occasion = converge.Trial
	}
	progress, err := t.machines.Converge(ctx, t.Profile, occasion, options)
	if phase := t.Journal.Phase; progress == converge.Running && (phase == journal.Trying || phase == journal.Starting) {
		err = errors.Join(err, t.enter(journal.Journal{}), t.release())
	}
	return progress, err
}

func (t *Transaction) fallBack(ctx context.Context, cause error, options converge.Options) error {
	if t.Journal.Sharing != nil {
		t.Profile.Share(*t.Journal.Sharing)
	}
	back := *cmp.Or(t.Journal.Fallback, &t.Profile.Tuning)
	if keyed := keepEncryption(back, t.Profile.Tuning); !keyed.Equal(back) {
		// The API server may have run long enough to encrypt something.
		if encrypted, _ := t.machines.HoldsEncrypted(ctx, t.Profile); encrypted {
			back, t.Journal.Fallback = keyed, &keyed
			t.UI.Warn("%s stays, since objects have been encrypted with it", encryptionFlag)
		}
	}
	t.Profile.Retune(back)
	if err := t.SaveProfile(t.Profile); err != nil || fault.Is(cause, fault.PausedByHand) {
		return errors.Join(cause, err)
	}
	t.UI.Warn("the cluster does not start with the new settings, so they are being undone")
	// A short timeout is meant for the change, not for going back.
	options.Timeout = max(options.Timeout, converge.DefaultTimeout)
	if _, err := t.converge(ctx, converge.Trial, options); err != nil {
		return errors.Join(cause, err)
	}
	return fault.ControlPlane.Wrap(cause, "the change to %s failed and was undone", t.Name).
		Next("The cluster runs with the settings that it had before. Correct the flags and run the command again.")
}

// Tuning is the one that the cluster is on its way to. A dry run may call it.
func (t *Transaction) Tuning() profile.Tuning {
	if t.Journal.Phase == journal.Upgrading {
		return t.Journal.Upgrade.Tuning
	}
	return t.Profile.Tuning
}

// encryptionFlag names the keys without which the API server cannot read what it has encrypted.
const encryptionFlag = string(spec.APIServer) + ".encryption-provider-config"

func isEncryptionFlag(extra string) bool { return strings.HasPrefix(extra, encryptionFlag+"=") }

// keepEncryption is a tuning with the keys of another, if it has none of its own.
func keepEncryption(t, from profile.Tuning) profile.Tuning {
	if i := slices.IndexFunc(from.ExtraConfig, isEncryptionFlag); i >= 0 && !slices.ContainsFunc(t.ExtraConfig, isEncryptionFlag) {
		t.ExtraConfig = append(slices.Clone(t.ExtraConfig), from.ExtraConfig[i])
	}
	return t
}

// RefuseToDropKeys fails for a tuning that leaves out the keys to objects in etcd. A dry run may
// call it, and then learns that only of a cluster that runs. If etcd cannot be asked, the trial shows it.
func (t *Transaction) RefuseToDropKeys(ctx context.Context, next profile.Tuning) (err error) {
	if t.Profile == nil || t.Journal.Phase == journal.Swapping || keepEncryption(next, t.Profile.Tuning).Equal(next) {
		return nil
	}
	var booted []string
	if t.lock != nil && t.tidy(ctx) == nil {
		booted, _ = t.machines.Boot(ctx, t.Profile)
	}
	if encrypted, _ := t.machines.HoldsEncrypted(ctx, t.Profile); encrypted {
		err = fault.Encrypted.New("the new --extra-config leaves out %s, and cluster %s holds objects that cannot be read without it", encryptionFlag, t.Name)
	}
	return errors.Join(err, t.stop(ctx, booted))
}

// stop is for the machines that were booted only for a look at their files.
func (t *Transaction) stop(ctx context.Context, booted []string) error {
	if len(booted) == 0 {
		return nil
	}
	return t.machines.Stop(context.WithoutCancel(ctx), t.Profile, booted)
}
