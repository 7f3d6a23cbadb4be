package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func TestTheProgramsNameChoosesTheDefaultProfile(t *testing.T) {
	emptyHome(t)
	for program, want := range map[string]string{"/bin/minikube": "minikube", "Minikube.EXE": "minikube", "minikube/dozekube": "dozekube"} {
		var out bytes.Buffer
		a := newApp(nil, &out, &out)
		a.calledAs = programName(program)
		if a.run(t.Context(), []string{"profile"}); strings.TrimSpace(out.String()) != want {
			t.Errorf("%s: got %q, want %s", program, &out, want)
		}
	}
}

func TestMinikubesVariablesComeAfterOursAndBeforeSavedDefaults(t *testing.T) {
	emptyHome(t)
	want := func(nodes int, source spec.Source) {
		t.Helper()
		a, start := resolvedStart(t)
		if got, from, err := parseSetting(a, start, "nodes", value.ParseInt); got != nodes || from != source || err != nil {
			t.Errorf("got %d from %d, %v; want %d from %d", got, from, err, nodes, source)
		}
	}
	wantRun(t, "config set nodes 2", 0, "")
	t.Setenv("MINIKUBE_NODES", "many")
	wantRun(t, "start", 14, `MINIKUBE_NODES: "many"`)
	t.Setenv("MINIKUBE_NODES", "3")
	want(3, spec.FromMinikubeVariable)
	wantRun(t, "config set nodes 2", 0, "MINIKUBE_NODES is set")
	t.Setenv("DOZEKUBE_NODES", "4")
	want(4, spec.FromVariable)

	other := t.TempDir()
	t.Setenv("MINIKUBE_HOME", other)
	if a, _ := resolvedStart(t); strings.HasPrefix(a.dirs.Home, other) {
		t.Error("minikube's home was taken for ours")
	}
}

func TestLogFlagsMeanVerbose(t *testing.T) {
	emptyHome(t)
	for flags, want := range map[string]bool{"-v=7": true, "--v 1": true, "-v=0": false, "--alsologtostderr": true, "--logtostderr": true, "--logtostderr=false": false} {
		if a, _ := resolvedStart(t, strings.Fields(flags)...); a.ui.Verbose != want {
			t.Errorf("%s: verbose is %v", flags, !want)
		}
	}
}
