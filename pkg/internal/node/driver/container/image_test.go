//go:build unix

package container

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// fakeDocker makes script the docker command, and returns a driver and what the script has written to $log.
func fakeDocker(t *testing.T, script string) (d *containerDriver, log func() string) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("log", filepath.Join(dir, "log"))
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
		t.Fatal(err)
	}
	return &containerDriver{engine: engine.For(profile.Docker)}, func() string {
		text, _ := os.ReadFile(filepath.Join(dir, "log"))
		return string(text)
	}
}

func TestANewNodeImageReplacesTheOldOnes(t *testing.T) {
	d, log := fakeDocker(t, `case $* in
  'image ls'*) printf '`+imageRepository+`:%s\n' old current starting; echo example.test/mine:old ;;
  'image inspect'*:starting) date -u '+{"Created": "%Y-%m-%dT%H:%M:%SZ", "Size": 1}' ;;
  'image inspect'*) echo '{"Created": "2020-01-01T00:00:00Z", "Size": 5}' ;;
  *) echo "$*" >>"$log" ;;
esac`)
	if freed, err := removeImages(t.Context(), d.engine, imageRepository+":current"); freed != 5 || err != nil {
		t.Errorf("freed %d bytes: %v", freed, err)
	}
	if want := "image rm " + imageRepository + ":old\n"; log() != want {
		t.Errorf("got %q, want %q", log(), want)
	}
}

func TestPruneKeepsTheNewestImageForAClusterWithNoBase(t *testing.T) {
	d, log := fakeDocker(t, `case $* in
  'image ls'*) printf '`+imageRepository+`:%s\n' 2020 2022 2021 ;;
  'image inspect'*) echo "{\"Created\": \"${5#*:}-01-01T00:00:00Z\", \"Size\": 1}" ;;
  *) echo "${3#*:}" >>"$log" ;;
esac`)
	if _, err := PruneImages(t.Context(), d.engine, []Content{{Bundle: &bundle.Bundle{}}}); err != nil || log() != "2020\n2021\n" {
		t.Errorf("removed %q: %v", log(), err)
	}
}

func TestANodeRunsWithoutAStoreThatCannotBeMounted(t *testing.T) {
	d, log := fakeDocker(t, `[ $1 != run ] || echo "$*" >>"$log"
case $* in *--mount*) echo "Mounts denied: The path /Elsewhere/layers is not shared from the host" >&2; exit 125 ;; esac`)
	d.Dirs.Home, d.Profile = "/Elsewhere", &profile.Profile{}
	err := d.runWithLayers(t.Context(), &profile.Node{Name: "n"}, []string{"run", "image"})
	if want := "run --mount type=bind,source=/Elsewhere/layers,target=/run/dozekube-node/layers image\nrun image\n"; err != nil || log() != want {
		t.Errorf("got %q, %v", log(), err)
	}
}

func TestDockerInAVirtualMachineReadsNoFileAndReachesTheUsersProxy(t *testing.T) {
	d, log := fakeDocker(t, `echo "$*"  >>"$log"; case $1 in
  load) cat >>"$log" ;;
  build) { grep ^FROM; echo "$HTTP_PROXY"; } >>"$log" ;;
  save) echo built ;;
esac`)
	t.Setenv("HTTP_PROXY", "http://me:secret@localhost:3128")
	dir := t.TempDir()
	base := filepath.Join(dir, "base.tar")
	if err := os.WriteFile(base, []byte("the base\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var saved strings.Builder
	if err := (baseMaker{d.engine, engine.Info{InVM: true}, "base:1"}).BuildBase(t.Context(), base, "debian:1", &saved); err != nil || saved.String() != "built\n" {
		t.Fatalf("got %q, %v", &saved, err)
	}
	got := log()
	if !strings.Contains(got, "the base\n") || !strings.HasSuffix(got, " -\nFROM $DEBIAN\nhttp://me:secret@host.docker.internal:3128\nsave base:1\nimage rm base:1 debian:1\n") ||
		strings.Contains(got, dir) || strings.Count(got, "secret") != 1 {
		t.Errorf("docker saw:\n%s", got)
	}
}

func TestAPortThatNeverAnswersIsNamedOnceTheNodeListens(t *testing.T) {
	node := &profile.Node{Name: "dev", SSH: profile.Login{Address: "127.0.0.1", Port: 20022}}
	refused := fault.SSHRefused.New("refused")
	d, _ := fakeDocker(t, "echo 'LISTEN 0 128 0.0.0.0:22 0.0.0.0:*'")
	if err := d.checkPortIsPublished(t.Context(), node, refused); err == nil || !strings.Contains(err.Error(), "127.0.0.1:20022") {
		t.Errorf("got %v", err)
	}
	d, _ = fakeDocker(t, "")
	if err := d.checkPortIsPublished(t.Context(), node, refused); err != nil {
		t.Errorf("a node that is still booting gave %v", err)
	}
}
