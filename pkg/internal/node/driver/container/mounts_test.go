//go:build unix

package container

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestDockerIsToldToMakeNoFolder(t *testing.T) {
	dir := t.TempDir()
	odd, file, pipe, spaced := filepath.Join(dir, `a,target="b" c`), filepath.Join(dir, "file"), filepath.Join(dir, "pipe"), filepath.Join(dir, "end ")
	for _, err := range []error{os.Mkdir(odd, 0o700), os.Mkdir(spaced, 0o700), os.WriteFile(file, nil, 0o600), syscall.Mkfifo(pipe, 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	docker := &containerDriver{engine: engine.For(profile.Docker)}
	for mount, want := range map[string][]string{
		odd + ":/x,y:ro": {"type=bind", "source=" + odd, "target=/x,y", "readonly"},
		file + ":/file":  {"type=bind", "source=" + file, "target=/file"},
	} {
		args := docker.withBindFlags([]string{"--cpus", "2", "--volume", mount})
		if got, err := csv.NewReader(strings.NewReader(args[3])).Read(); err != nil || !slices.Equal(args[:3], []string{"--cpus", "2", "--mount"}) || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", mount, args, err)
		}
	}
	for mount, d := range map[string]*containerDriver{pipe + ":/x": docker, spaced + ":/x": docker, odd + ":/x": {engine: engine.For(profile.Podman)}} {
		if want := []string{"--volume", mount}; !slices.Equal(d.withBindFlags(want), want) {
			t.Errorf("%s: got %q", mount, d.withBindFlags(want))
		}
	}
}

func TestAFolderThatTheVirtualMachineLacksIsRefused(t *testing.T) {
	// The engine finds each path under $vm, and runs the command on it.
	d, _ := fakeDocker(t, `for word; do case $word in type=bind*) source=${word#*source=}; source=$vm${source%%,*} ;; esac; script=$entry entry=$word; done
[ -e "$source" ] || { echo "invalid mount config for type \"bind\": bind source path does not exist: $source" >&2; exit 125; }
sh -c "$script" "$source${entry#/shared}"`)
	d.info.done, d.image.done = true, true
	empty, full, namesakes := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{full + "/src", namesakes + empty, namesakes + full} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for vm, want := range map[string]string{"": "", t.TempDir(): "does not exist", namesakes: "of its own"} {
		t.Setenv("vm", vm)
		for _, dir := range []string{empty, full} {
			d.Profile = &profile.Profile{Mounts: []string{dir + ":/data"}, Nodes: make([]profile.Node, 1)}
			err := d.checkShared(t.Context())
			if want == "" && err != nil || want != "" && (!fault.Is(err, fault.NotShared) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir)) {
				t.Errorf("%s under %q: got %v, want %q", dir, vm, err, want)
			}
		}
	}
	if left, _ := os.ReadDir(empty); len(left) > 0 {
		t.Errorf("the check left %v", left)
	}
}

func TestOnlyAVirtualMachineGetsTimeToForwardAPort(t *testing.T) {
	for system, inVM := range map[string]bool{"Docker Desktop": true, "Debian": false} {
		d, _ := fakeDocker(t, `echo '{"OperatingSystem": "`+system+`"}'`)
		if !inVM {
			d.info.done = true // On macOS, every engine is in one.
		}
		if d.mayYetForward(t.Context(), 10*time.Second) != inVM || d.mayYetForward(t.Context(), 16*time.Second) {
			t.Errorf("%s waits wrongly", system)
		}
	}
}
