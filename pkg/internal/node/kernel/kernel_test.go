package kernel

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// fakeNode answers as the node's program does.
type fakeNode struct {
	remote.Runner
	instances, watches usage
	calls              int
}

func (n *fakeNode) Run(_ context.Context, cmd remote.Cmd) error {
	n.calls++
	var instances, watches int
	_, wanted, _ := strings.Cut(cmd.Script, " inotify ")
	if _, err := fmt.Sscan(wanted, &instances, &watches); err != nil {
		return err
	}
	_, err := fmt.Fprintf(cmd.Stdout, "%d %d %d\n%d %d %d\n", n.instances.held, min(instances, n.instances.free), n.instances.limit,
		n.watches.held, min(watches, n.watches.free), n.watches.limit)
	return err
}

func TestInotify(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	plenty := usage{0, 9000, 9000}
	for name, c := range map[string]struct {
		instances, watches usage
		workerHolds        int
		driver             profile.Driver
		want               string
		fatal              bool
	}{
		"an idle machine":            {instances: usage{0, 100, 128}, watches: plenty},
		"room for one node of two":   {instances: usage{0, 30, 128}, watches: plenty, want: "needs 6 more.*instances=1024", fatal: true},
		"no room for pods":           {instances: usage{0, 40, 128}, watches: plenty, want: "4 are left for pods.*instances=1024"},
		"running, with enough":       {instances: usage{26, 25, 128}, workerHolds: 10, watches: plenty},
		"running, with nothing left": {instances: usage{90, 0, 1024}, workerHolds: 10, watches: plenty, want: "0 are left for pods.*instances=2048"},
		"an editor has the watches":  {instances: usage{0, 100, 128}, watches: usage{0, 30, 8192}, want: "watches is nearly.*watches=524288", fatal: true},
		"two hosts with room each":   {instances: usage{0, 50, 128}, watches: plenty, driver: profile.SSH},
	} {
		first := &fakeNode{instances: c.instances, watches: c.watches}
		worker := &fakeNode{instances: usage{c.workerHolds, c.instances.free, c.instances.limit}, watches: c.watches}
		if c.driver == "" {
			c.driver = profile.Docker
		}
		short := CheckInotify(t.Context(), c.driver, []Node{{profile.Node{Role: profile.ControlPlane}, first}, {profile.Node{Role: profile.Worker}, worker}})
		cause, setting, _ := strings.Cut(c.want, ".*")
		if c.want == "" && short != nil || c.want != "" && (len(short) != 1 || short[0].Fatal != c.fatal ||
			!strings.Contains(short[0].Error.Error(), cause) || !strings.Contains(short[0].NextStep(), "sudo sysctl fs.inotify.max_user_"+setting)) {
			t.Errorf("%s: got %+v, want %q", name, short, c.want)
		}
		if name == "an idle machine" && first.calls+worker.calls != 1 {
			t.Errorf("the usual case took %d calls", first.calls+worker.calls)
		}
	}
}

func TestAdviceIsForTheNodesOwnKernel(t *testing.T) {
	for want, advice := range map[string]fmt.Stringer{
		"limit:\n  echo fs.inotify":           InotifyInstances.adviceFor(profile.Podman, engine.Info{Rootless: true}),
		`podman machine ssh "echo fs.inotify`: InotifyInstances.adviceFor(profile.Podman, engine.Info{InVM: true, Rootless: true}),
		"docker run --rm --privileged":        InotifyInstances.adviceFor(profile.Docker, engine.Info{InVM: true}),
		"virtual machine:\n  echo fs.inotify": InotifyInstances.adviceFor(profile.Docker, engine.Info{InVM: true, Rootless: true}),
		"that host:\n  echo fs.inotify":       InotifyInstances.Advice(t.Context(), profile.SSH),
	} {
		if !strings.Contains(advice.String(), want) {
			t.Errorf("want %q in %q", want, advice)
		}
	}
}
