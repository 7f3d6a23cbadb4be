//go:build long

package run

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongTenInARowAndFourAtOnce(t *testing.T) {
	h, seen := newHome(t), seen{}
	for range 10 {
		seen.own(t, h.Run(runArgs(soil, "--spares", "2")...))
	}
	spares := h.WaitSpares(2)
	label := homeLabel(t, spares[0])
	if names := seen.atOnce(t, h, 4, "--spares", "2"); !slices.Contains(names, spares[0]) || !slices.Contains(names, spares[1]) {
		t.Errorf("%q are not among %q", spares, names)
	}
	deleteAll(h, label)
}

func TestLongASparesLife(t *testing.T) {
	h, seen := newHome(t), seen{}
	var label string

	h.Step("it gives its memory back, and can still be taken", func(t *testing.T, h *harness.H) {
		h.Must(runArgs("true", "--spares", "1", "--spare-lifetime", "6m")...)
		spare := h.WaitSpares(1)[0]
		label = homeLabel(t, spare)
		h.On(spare).WaitReleased()
		pod := `dozekube kubectl run job --image ` + harness.Busybox + ` --restart Never --attach -- true >&2`
		if name := seen.own(t, h.Run(runArgs(soil+pod)...)); name != spare {
			t.Errorf("got %s, not %s", name, spare)
		}
	})

	h.Step("it has the auto-pause that was asked for, also from a file that is piped in", func(t *testing.T, h *harness.H) {
		const file = "apiVersion: dozekube.io/v1\nautoPauseInterval: 1h\n"
		args := runArgs(`echo "$DOZEKUBE_PROFILE"; dozekube profile export | grep -v name:; dozekube status -o json | grep -E '"(Enabled|Interval|Scope|ReleaseMemoryAfter)"'`, "-f", "-")
		_, want, _ := strings.Cut(h.RunInput(file, slices.Insert(slices.Clone(args), 1, "--spares=1")...).Stdout, "\n")
		spare := h.WaitSpares(1)[0]
		if r := h.RunInput(file, args...); r.Stdout != spare+"\n"+want || !strings.Contains(want, "1h0m0s") {
			t.Errorf("want %s and\n%s\nfrom %s", spare, want, r)
		}
	})

	h.Step("one that is broken is passed over, and a copy is a spare like any other", func(t *testing.T, h *harness.H) {
		r := h.Run(runArgs(`dozekube kubectl create namespace saved; dozekube snapshot save base`)...)
		if r.Code != 0 || !strings.Contains(r.Stderr, "Snapshot base@run-") {
			t.Fatal(r)
		}
		args := runArgs(soil+`dozekube kubectl get namespace saved >&2`, "--from-snapshot", "base", "--spares", "1")
		seen.own(t, h.Run(args...))
		harness.Engine(t, "kill", h.WaitSpares(1)[0])
		if r = h.Run(args...); !strings.Contains(r.Stderr, "does not work") {
			t.Error(r)
		}
		seen.own(t, r)
		if spare := h.WaitSpares(1)[0]; seen.own(t, h.Run(slices.Insert(args, 5, "--spares=0")...)) != spare {
			t.Errorf("%s was not taken", spare)
		}
	})

	h.Step("one that nobody takes ends itself, and a fixed port is free for the next run", func(t *testing.T, h *harness.H) {
		port := fmt.Sprintf("--ports=%d:80", freePort(t))
		h.Must(runArgs("true", port)...)
		h.Must(runArgs("true", port)...)
		h.Must(runArgs("true", "--spares", "1", "--spare-lifetime", "45s")...)
		waitForKeepers(h)
		if err := inEngine(t, label); err != nil {
			t.Error(err)
		}
	})

	h.Step("so does one whose home is removed", func(t *testing.T, h *harness.H) {
		h.Must(runArgs("true", "--spares", "1")...)
		h.WaitSpares(1)
		if err := os.RemoveAll(h.Home); err != nil {
			t.Fatal(err)
		}
		waitForKeepers(h)
		if _, noHome := os.Stat(h.Home); inEngine(t, label) != nil || noHome == nil {
			t.Errorf("the engine: %v; the home: %v", inEngine(t, label), noHome)
		}
	})
}

func freePort(t *testing.T) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

// The module has newer Kubernetes libraries than ours, and no dozekube but the one that the package builds.
func TestLongFromAnotherModule(t *testing.T) {
	h := harness.New(t)
	dir, testdata := filepath.Join(h.Dir, "operator"), filepath.Join(harness.Root(), "test", "testdata")
	operator, err := os.ReadFile(filepath.Join(testdata, "operator", "main.go"))
	if err == nil {
		err = os.CopyFS(dir, os.DirFS(filepath.Join(testdata, "outside")))
	}
	if err != nil {
		t.Fatal(err)
	}
	const ours = "github.com/dozekube/dozekube"
	h.Save(map[string]string{"operator/main.go": string(operator), "operator/go.mod": fmt.Sprintf(
		"module example.test/operator\n\ngo 1.26.0\n\nrequire %[1]s/e2eframework v0.0.0\n\nreplace %[1]s => %[2]q\n\nreplace %[1]s/e2eframework => %[3]q\n",
		ours, harness.Root(), filepath.Join(harness.Root(), "e2eframework"))})
	for _, args := range [][]string{{"mod", "tidy"}, {"test", "-count=1", "-timeout=1h", "-v", "."}} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(h.Environ(), "DOZEKUBE_ISOLATED=true"), t.Output(), t.Output()
		if err := cmd.Run(); err != nil {
			t.Fatalf("go %s: %v", args[0], err)
		}
	}
	if saved := h.Must("snapshot", "list", "--all", "-o", "json"); strings.TrimSpace(saved) != "[]" {
		t.Errorf("the tests' snapshots have outlived them: %s", saved)
	}
}
