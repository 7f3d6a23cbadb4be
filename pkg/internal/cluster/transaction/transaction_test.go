package transaction

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/model"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func do(kind model.Kind, snapshot ...string) model.Command {
	return model.Command{Kind: kind, Snapshot: strings.Join(snapshot, "")}
}

func TestRandomCommandsLoseNothing(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newUser(t).Run(seed, 60) })
	}
}

// filled has a snapshot of one node, one of two, and an undo point.
func filled(t *testing.T) *user {
	u := newUser(t)
	u.must(do(model.Save, "one"), do(model.Restore, "one"), do(model.AddNode), do(model.Save, "two"))
	return u
}

// atEveryStep calls check with a fresh cluster after each way in which a command can be cut short, as often as check asks.
func atEveryStep(t *testing.T, prepare func(*testing.T) *user, c model.Command, cuts []model.Cut, check func(t *testing.T, cutShort func() *user)) {
	whole := prepare(t)
	whole.Model.Do(c)
	for _, cut := range cuts {
		for step := range whole.steps {
			t.Run(fmt.Sprintf("%s, %s at step %d", c, cut, step), func(t *testing.T) {
				check(t, func() *user {
					u := prepare(t)
					u.Model.Do(u.cutAt(c, cut, step))
					return u
				})
			})
		}
	}
}

func TestEveryCommandAfterEveryStep(t *testing.T) {
	next := []model.Command{
		do(model.Restore, "one"), do(model.Restore, "two"), do(model.Restore, snapshot.BeforeRestore), do(model.Save, "one"), do(model.DeleteSnapshot, "one"),
		do(model.EnableAddon), do(model.AddNode), do(model.ForceDeleteNode), do(model.Upgrade), do(model.Retune), do(model.Stop), do(model.Start),
	}
	for _, c := range []model.Command{do(model.Restore, "one"), do(model.Upgrade), do(model.FailingUpgrade), do(model.Retune), do(failingRetune)} {
		atEveryStep(t, filled, c, []model.Cut{model.Kill}, func(t *testing.T, cutShort func() *user) {
			for _, n := range next {
				u := cutShort()
				u.Model.Do(n)
				u.Finish()
				u.isOver()
			}
		})
		atEveryStep(t, filled, c, []model.Cut{model.Interrupt, fail}, func(t *testing.T, cutShort func() *user) {
			u := cutShort()
			u.Finish()
			u.isOver()
		})
	}
}

// isOver wants nothing left of any transaction.
func (u *user) isOver() {
	u.T.Helper()
	p, j, err := u.Load(nil)
	if err != nil || j.Phase != journal.Closed || len(p.Nodes) != len(u.machines.nodes) || u.Target.Snapshots().Has(u.Name, snapshot.Incoming) {
		u.T.Fatalf("the journal is %+v, with %d machines for %d nodes: %v", j, len(u.machines.nodes), len(p.Nodes), err)
	}
}

func (u *user) snapshot(name string) model.Records {
	for _, s := range u.Snapshots() {
		if s.Name == name {
			return s.Records
		}
	}
	u.T.Fatalf("there is no snapshot %s", name)
	return nil
}

func TestARestoreThatIsRunAgainHasItsSnapshotAndKeepsTheWorkAsItsUndoPoint(t *testing.T) {
	for _, name := range []string{"one", snapshot.BeforeRestore} {
		before := filled(t)
		wanted, work := before.snapshot(name), before.snapshot("two")
		atEveryStep(t, filled, do(model.Restore, name), []model.Cut{model.Kill, model.Interrupt}, func(t *testing.T, cutShort func() *user) {
			u := cutShort()
			if _, j, _ := u.Load(nil); j.Phase == journal.Closed && strings.Contains(u.said.String(), "note the swap") {
				return // It was over, and to run it again is another restore.
			}
			if !u.Do(do(model.Restore, name)) {
				t.Fatal(u.err)
			}
			if held, _ := u.Read(); !maps.Equal(held, wanted) {
				t.Errorf("the cluster has %v, want %v", held, wanted)
			}
			for r := range work {
				if !u.snapshot(snapshot.BeforeRestore)[r] {
					t.Fatalf("the undo point lacks %v", r)
				}
			}
		})
	}
}

func TestTheLastUndoPointsAreKeptAndTheUsersOwnForGood(t *testing.T) {
	u := newUser(t)
	u.must(do(model.Save, snapshot.BeforeRestore), do(model.Save, "filled"))
	own := u.Snapshots()[0].Created
	u.must(slices.Repeat([]model.Command{do(model.Restore, "filled")}, snapshot.UndoPointsKept+2)...)
	all := u.Snapshots()
	if len(all) != snapshot.UndoPointsKept+2 || !slices.ContainsFunc(all, func(s model.Snapshot) bool { return s.Created.Equal(own) }) {
		t.Errorf("%d snapshots are left", len(all))
	}
	if !strings.Contains(u.said.String(), "The last 10 undo points are kept, so this one was deleted: before-restore-2") {
		t.Errorf("it said:\n%s", &u.said)
	}
}

func TestARestoreWithAFailedAddonSaysThatItTookPlace(t *testing.T) {
	u := filled(t)
	u.machines.addonFails = true
	if u.Model.Do(do(model.Restore, "one")); fault.From(u.err).Kind.Exit != fault.ExitAddon || !strings.Contains(u.err.Error(), "snapshot one is restored") {
		t.Errorf("got %v", u.err)
	}
	u.isOver()
}

func TestAResumedUpgradeNeverGoesBack(t *testing.T) {
	for _, trouble := range []string{"an addon", "a component"} {
		atEveryStep(t, newUser, do(model.Upgrade), []model.Cut{model.Interrupt}, func(t *testing.T, cutShort func() *user) {
			u := cutShort()
			if _, j, _ := u.Load(nil); j.Phase != journal.Upgrading {
				return
			} else if j.RefuseToReplace(snapshot.BeforeUpgrade(versions[0])) == nil {
				t.Error("its undo point may be overwritten")
			}
			work, _ := u.Read()
			var flags []string
			if u.machines.addonFails = trouble == "an addon"; !u.machines.addonFails {
				flags = []string{badFlag}
			}
			u.command(model.Command{}, func(ctx context.Context, tx *Transaction) error { return start(ctx, tx, "", flags...) })
			if held, _ := u.Read(); u.err == nil || !maps.Equal(held, work) || u.profile().KubernetesVersion != versions[1] {
				t.Fatalf("with trouble from %s, it has %v on %s: %v", trouble, held, u.profile().KubernetesVersion, u.err)
			}
			u.machines.addonFails = false
			u.Finish()
			u.isOver()
		})
	}
}

func TestAnUpgradeThatFailsAtOnceGoesBack(t *testing.T) {
	u := newUser(t)
	u.Model.Do(do(model.FailingUpgrade))
	if p := u.profile(); !strings.Contains(u.err.Error(), "failed and was undone") || p.KubernetesVersion != versions[0] || p.Tuning.ExtraConfig != nil {
		t.Errorf("it has %s with %v: %v", p.KubernetesVersion, p.Tuning, u.err)
	}
	u.isOver()
	u.must(do(model.Restore, snapshot.BeforeRestore))
}

func TestASnapshotOfAClusterOnTrialStarts(t *testing.T) {
	for _, kind := range []model.Kind{model.FailingUpgrade, failingRetune} {
		atEveryStep(t, newUser, do(kind), []model.Cut{model.Kill}, func(_ *testing.T, cutShort func() *user) {
			if u := cutShort(); u.Model.Do(do(model.Save, "meanwhile")) {
				u.must(do(model.Restore, "meanwhile"))
			}
		})
	}
}

func TestSettingsThatFailStayWithoutAnUndo(t *testing.T) {
	u := newUser(t)
	u.machines.starts = 0
	u.command(do(failingRetune), func(ctx context.Context, tx *Transaction) error {
		next := tx.Profile.Clone()
		next.Tuning.ExtraConfig = []string{badFlag}
		return tx.Apply(ctx, next, converge.Options{NoUndo: true})
	})
	if p, _, _ := u.Load(nil); u.err == nil || u.machines.starts != 1 || !slices.Contains(p.Tuning.ExtraConfig, badFlag) {
		t.Errorf("after %d starts it has %v: %v", u.machines.starts, p.Tuning.ExtraConfig, u.err)
	}
	u.must(do(model.Start))
	u.isOver()
}

func TestTheKeysOfEncryptedObjectsStay(t *testing.T) {
	const keys = encryptionFlag + "=/etc/keys.yaml"
	u := newUser(t)
	startWith := func(flags ...string) {
		u.command(model.Command{}, func(ctx context.Context, tx *Transaction) error { return start(ctx, tx, "", flags...) })
		if got := u.profile().Tuning.ExtraConfig; !slices.Equal(got, []string{keys}) || !u.machines.nodes[0].serving {
			t.Fatalf("after %v the cluster has %v: %v", flags, got, u.err)
		}
	}
	if startWith(keys, badFlag); !strings.Contains(u.err.Error(), "was undone") {
		t.Errorf("got %v", u.err)
	}
	if startWith("kubelet.max-pods=200"); !fault.Is(u.err, fault.Encrypted) {
		t.Errorf("got %v", u.err)
	}
}

// noteInProfile writes unfinished work as commit 3b77749 did.
func (u *user) noteInProfile(p *profile.Profile, key, value string) {
	data, _ := json.Marshal(p)
	if err := os.WriteFile(profile.Path(u.Dirs, u.Name), fmt.Appendf(data[:len(data)-1], ", %q: %s}", key, value), 0o600); err != nil {
		u.T.Fatal(err)
	}
}

func TestWhatTheLastReleaseLeftUnfinished(t *testing.T) {
	finish := func(u *user) {
		u.Finish()
		u.isOver()
		if text, _ := os.ReadFile(profile.Path(u.Dirs, u.Name)); strings.Contains(string(text), "Restoring") || strings.Contains(string(text), "Upgrade") {
			u.T.Errorf("the profile is still %s", text)
		}
	}
	// hold stores a snapshot as that release did for a restore, and returns the profile that decided it.
	hold := func(u *user, slot, name string) *profile.Profile {
		snap, err := u.Target.Snapshots().Get(u.Name, name)
		if err == nil {
			err = u.Target.Snapshots().Put(u.Name, slot, snap)
		}
		if err != nil {
			u.T.Fatal(err)
		}
		p, _ := snap.Over(u.profile())
		return p
	}
	const restoring = `{"ID": "X", "Surplus": [{"Name": "dev-m02", "Role": "worker", "Index": 1, "SSH": {}}]}`

	t.Run("an upgrade is finished, also after another command has saved the profile", func(t *testing.T) {
		u := newUser(t)
		u.noteInProfile(u.profile(), "Upgrade", `{"To": "v1.33.4", "Snapshot": "before-upgrade-from-v1.32.3"}`)
		u.must(do(model.EnableAddon))
		if finish(u); u.profile().KubernetesVersion != "v1.33.4" {
			t.Error("it is not upgraded")
		}
	})
	t.Run("a trial is undone", func(t *testing.T) {
		u := newUser(t)
		p := u.profile()
		p.Tuning.ExtraConfig = []string{badFlag}
		u.noteInProfile(p, "Fallback", `{"FeatureGates": ["A=true"]}`)
		u.command(model.Command{}, func(ctx context.Context, tx *Transaction) error { return start(ctx, tx, "", badFlag) })
		if got := u.profile().Tuning; !got.Equal(profile.Tuning{FeatureGates: []string{"A=true"}}) {
			t.Errorf("it has %+v: %v", got, u.err)
		}
		finish(u)
	})
	t.Run("a restore that had swapped nothing is given up, since the cluster has run on", func(t *testing.T) {
		u := filled(t)
		hold(u, snapshot.Outgoing, "two")
		u.noteInProfile(hold(u, snapshot.Incoming, "one"), "Restoring", restoring)
		if finish(u); len(u.profile().Nodes) != 2 {
			t.Error("the worker is gone")
		}
	})
	t.Run("a restore that had begun to swap is finished", func(t *testing.T) {
		u := filled(t)
		u.noteInProfile(hold(u, snapshot.Incoming, "one"), "Restoring", restoring)
		if !u.Do(do(model.Start)) {
			t.Fatal(u.err)
		}
		if held, _ := u.Read(); !maps.Equal(held, u.snapshot("one")) {
			t.Errorf("the cluster has %v", held)
		}
		u.isOver()
	})
}

func TestAnotherProfilesSnapshotIsOnlyRead(t *testing.T) {
	theirs := snapshot.Ref{Profile: "shop", Name: "one"}
	for step := 0; ; step++ {
		u := filled(t)
		store := u.Target.Snapshots()
		snap, err := store.Get(u.Name, "one")
		if err == nil {
			snap.Profile.Name, snap.Profile.ID = theirs.Profile, "theirs"
			err = store.Put(theirs.Profile, theirs.Name, snap)
		}
		if err != nil {
			t.Fatal(err)
		}
		restore := func(ctx context.Context, tx *Transaction) error { return tx.Restore(ctx, theirs, true) }
		u.command(u.cutAt(do(model.Restore), model.Kill, step), restore)
		cutShort := u.err != nil
		if _, j, _ := u.Load(nil); j.Phase != journal.Closed && (j.Restore.Asked != "one@shop" || !j.Restore.Foreign || !j.Restore.KeepImages) {
			t.Fatalf("after step %d, the journal is %+v", step, j)
		}
		if u.command(model.Command{}, restore); u.err != nil {
			t.Fatalf("after step %d: %v", step, u.err)
		}
		u.isOver()
		refs, _ := store.List(theirs.Profile)
		if held, _ := u.Read(); !maps.Equal(held, u.snapshot("one")) || u.profile().ID != "id" || !slices.Equal(refs, []snapshot.Ref{theirs}) {
			t.Fatalf("after step %d, cluster %s has %v, and the other profile %v", step, u.profile().ID, held, refs)
		}
		if !cutShort {
			return
		}
	}
}
