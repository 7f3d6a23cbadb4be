package transaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/internal/model"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/converge"
	"github.com/dozekube/dozekube/pkg/internal/cluster/journal"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/snapshot"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// fail is a cut that only fake machines can make: a step returns an error.
const fail model.Cut = "failed"

// failingRetune is a start with a flag that stops a component.
const failingRetune model.Kind = "start with a bad flag"

var (
	versions  = []string{"v1.32.3", "v1.33.4", "v1.34.3", "v1.35.0"}
	errKilled = errors.New("killed")
)

// user types commands at a home whose machines are fakes. All else is the product's own.
type user struct {
	*model.Model
	operation.Target
	machines *fakeMachines
	// said and err are the last command's output and failure, and steps is how many it took.
	said  strings.Builder
	err   error
	steps int
	// stepsOf is how many each kind of command is taken to have.
	stepsOf map[model.Kind]int
	writes  int
}

func newUser(t *testing.T) *user {
	// Every save waits for the disk, so one in memory is far quicker.
	dir, err := os.MkdirTemp("/dev/shm", "dozekube")
	if err != nil {
		dir = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	u := &user{
		Target:   operation.Target{Env: operation.Env{Dirs: home.Dirs{Home: dir}}, Name: "dev"},
		machines: &fakeMachines{nodes: map[int]*fakeNode{}, trees: map[string]model.Records{}, clock: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)},
		stepsOf:  map[model.Kind]int{model.Restore: 50, model.Upgrade: 25, model.FailingUpgrade: 65},
	}
	u.command(model.Command{}, func(ctx context.Context, tx *Transaction) error {
		return tx.Apply(ctx, &profile.Profile{
			Name: "dev", ID: "id", Driver: profile.Podman, KubernetesVersion: versions[0], Nodes: []profile.Node{{Name: "dev", Role: profile.ControlPlane}},
		}, converge.Options{})
	})
	if u.err != nil {
		t.Fatal(u.err)
	}
	u.Model = model.New(t, u)
	return u
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

// command runs one process's worth of work. Each line of its output and each step on a machine is a point at which it may be cut short.
func (u *user) command(c model.Command, do func(context.Context, *Transaction) error) {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	u.steps = 0
	u.said.Reset()
	var failNext bool
	former := u.machines.starts
	step := func() {
		// The apps go on writing to the files that a restore is about to replace.
		if c.Kind == model.Restore && u.machines.starts == former {
			for _, r := range u.Write("meanwhile") {
				u.Wrote(r)
			}
		}
		if u.steps++; c.Cut == "" || u.steps != 1+int(c.At*float64(max(u.stepsOf[c.Kind], 10))) {
			return
		}
		if failNext = c.Cut == fail; c.Cut == model.Kill {
			panic(errKilled)
		} else if c.Cut == model.Interrupt {
			interrupt()
		}
	}
	u.machines.step = func(ctx context.Context) error {
		if step(); failNext {
			failNext = false
			return errors.New("the node failed")
		}
		return ctx.Err()
	}
	output := writerFunc(func(line []byte) { u.said.Write(line); step() })
	u.UI = ui.New(output, output)
	u.UI.Verbose = true
	defer func() {
		if cause := recover(); cause == any(errKilled) {
			u.err = errKilled
		} else if cause != nil {
			panic(cause)
		}
	}()
	u.err = func() error {
		lock, err := u.Lock(ctx)
		if err != nil {
			return err
		}
		defer lock.Release()
		tx, err := Open(u.Target, lock, func(save operation.Save) Machines {
			u.machines.save = save
			return u.machines
		})
		if err != nil {
			return err
		}
		return do(ctx, tx)
	}()
}

// start is the command of that name. An empty version is none given.
func start(ctx context.Context, tx *Transaction, version string, extraConfig ...string) error {
	tuning := tx.Tuning()
	tuning.ExtraConfig = extraConfig
	if err := tx.RefuseToDropKeys(ctx, tuning); err != nil {
		return err
	}
	var through []string
	for _, wish := range tx.Versions(cmp.Or(bundle.Wish(version), bundle.Stable)) {
		through = append(through, versions[slices.IndexFunc(versions, wish.Allows)])
	}
	if len(through) > 0 {
		if tx.Journal.Phase != journal.Upgrading {
			if err := tx.Apply(ctx, tx.Profile, converge.Options{}); err != nil {
				return err
			}
		}
		if err := tx.Upgrade(ctx, through, tuning, converge.Options{}); err != nil {
			return err
		}
	}
	next := tx.Profile.Clone()
	next.Retune(tuning)
	return tx.Apply(ctx, next, converge.Options{})
}

func (u *user) Do(c model.Command) bool {
	u.command(c, func(ctx context.Context, tx *Transaction) error {
		newer := versions[min(slices.Index(versions, tx.Profile.KubernetesVersion)+1, len(versions)-1)]
		switch c.Kind {
		case model.Save:
			if err := tx.Journal.RefuseToReplace(c.Snapshot); err != nil {
				return err
			}
			return tx.Save(ctx, c.Snapshot)
		case model.Restore:
			return tx.Restore(ctx, snapshot.Ref{Profile: u.Name, Name: c.Snapshot}, false)
		case model.DeleteSnapshot:
			return tx.store.Remove(u.Name, c.Snapshot)
		case model.Upgrade:
			return start(ctx, tx, newer)
		case model.FailingUpgrade:
			return start(ctx, tx, newer, badFlag)
		case model.Retune:
			return start(ctx, tx, "", fmt.Sprint("kubelet.max-pods=", u.writes))
		case failingRetune:
			return start(ctx, tx, "", badFlag)
		case model.Start:
			return start(ctx, tx, "")
		case model.Stop:
			return u.machines.Stop(ctx, tx.Profile, []string{"dev", "dev-m02"})
		case model.AddNode, model.DeleteNode, model.ForceDeleteNode:
			return u.changeNodes(ctx, tx, c.Kind)
		}
		return u.changeAddon(tx, c.Kind)
	})
	return u.err == nil
}

func (u *user) changeNodes(ctx context.Context, tx *Transaction, kind model.Kind) error {
	if err := tx.Settle(ctx); err != nil {
		return err
	}
	p := tx.Profile.Clone()
	switch worker := u.machines.nodes[1]; {
	case !u.machines.nodes[0].serving:
		return fault.NotRunning.New("node %s is not running", "dev")
	case kind == model.AddNode:
		p.Nodes = append(p.Nodes[:1], profile.Node{Name: "dev-m02", Role: profile.Worker, Index: 1})
	case len(p.Nodes) == 1 || kind == model.DeleteNode && worker != nil && len(worker.files) > 0:
		return errors.New("refused")
	default:
		delete(u.machines.nodes, 1)
		p.Nodes = p.Nodes[:1]
	}
	return tx.Apply(ctx, p, converge.Options{})
}

// changeAddon saves the profile past the transaction, as the addons' commands do.
func (u *user) changeAddon(tx *Transaction, kind model.Kind) error {
	p, j, err := u.Load(tx.lock)
	if err == nil {
		err = j.RefuseIfHalted(u.Name)
	}
	if err != nil {
		return err
	}
	p.Addons = map[string]profile.Addon{"db": {Enabled: new(kind != model.DisableAddon)}}
	return tx.lock.Save(p)
}

func (u *user) Write(text string) (written []model.Record) {
	u.writes++
	for index, name := range []string{model.ControlPlane, model.Worker} {
		if n := u.machines.nodes[index]; n != nil && n.serving {
			r := model.Record{Node: name, Volume: "db", Text: fmt.Sprint(text, "-", u.writes)}
			n.files[r], written = true, append(written, r)
		}
	}
	return written
}

func (u *user) Read() (model.Records, bool) {
	held := model.Records{}
	for _, node := range u.profile().Nodes {
		if n := u.machines.nodes[node.Index]; n != nil {
			maps.Copy(held, n.files)
		}
	}
	return held, u.machines.nodes[0].serving
}

func (u *user) HasWorker() bool { return len(u.profile().Nodes) > 1 }

func (u *user) profile() *profile.Profile {
	p, err := profile.Load(u.Dirs, u.Name)
	if err != nil {
		u.T.Fatal(err)
	}
	return p
}

func (u *user) Snapshots() (all []model.Snapshot) {
	store := u.Target.Snapshots()
	refs, err := store.List(u.Name)
	if err != nil {
		u.T.Fatal(err)
	}
	for _, ref := range refs {
		snap, err := store.Get(ref.Profile, ref.Name)
		if err != nil {
			u.T.Fatal(err)
		}
		s := model.Snapshot{Name: ref.Name, Created: snap.Created, Records: model.Records{}}
		for _, node := range snap.Nodes {
			maps.Copy(s.Records, u.machines.trees[node.Data.ID])
		}
		all = append(all, s)
	}
	return all
}

// must runs commands under the model's eye, and wants each to succeed.
func (u *user) must(commands ...model.Command) {
	u.T.Helper()
	for _, c := range commands {
		if !u.Model.Do(c) {
			u.T.Fatalf("%s: %v\n%s", c, u.err, &u.said)
		}
	}
}

// cutAt is a command that is cut short at its step of that number, from 0.
func (u *user) cutAt(c model.Command, cut model.Cut, step int) model.Command {
	const plenty = 1000
	u.stepsOf[c.Kind], c.Cut, c.At = plenty, cut, (float64(step)+0.5)/plenty
	return c
}
