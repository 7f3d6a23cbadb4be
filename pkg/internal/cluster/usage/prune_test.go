//go:build unix

package usage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func profileText(version string) string {
	return fmt.Sprintf(`{"Version": 1, "Name": "one", "ID": "id", "Driver": "podman", "KubernetesVersion": %q, "ContainerRuntime": "containerd",
		"Nodes": [{"Name": "one", "Role": "control-plane"}]}`, version)
}

func TestPrune(t *testing.T) {
	const (
		official = "official/linux-amd64/"
		k32, k33 = official + "kubernetes-v1.32.3/kubelet", official + "kubernetes-v1.33.4/kubelet"
		k34      = official + "kubernetes-v1.34.3/kubelet"
		kubectl  = "official/darwin-arm64/kubernetes-v1.32.3/kubectl"
		standIn  = "stand-in/linux-amd64/kubernetes-v1.33.4/kubelet"
		oldRunc  = official + "runc-v1.5.2/runc"
	)
	newRunc := official + "runc-" + bundle.CurrentParts.Runc + "/runc"
	common := []string{
		official + "base/debian.tar", official + "images/registry.k8s.io+pause=3.10.1.tar", official + "images/docker.io+library+busybox=1.37.tar",
		official + "restic-v0.18.1/restic", official + "etcd-v3.6.17/etcd", "official/charts/etcd-v1.tgz", "manifests/abc.yaml", oldRunc,
	}
	all := append([]string{k32, k33, k34, kubectl, standIn, newRunc, official + "images/example.test+unused=1.tar", "node-programs/0123/dozekube-node-linux-amd64"}, common...)
	tree := `{"ID": "` + strings.Repeat("a", 64) + `"}`
	for name, test := range map[string]struct {
		setUp   func(t *testing.T, dirs home.Dirs)
		kept    []string
		warning string
	}{
		"an empty home": {setUp: func(*testing.T, home.Dirs) {}, kept: []string{standIn}},
		"a profile": {
			setUp: func(t *testing.T, dirs home.Dirs) { write(t, profile.Path(dirs, "one"), profileText("v1.32.3")) },
			kept:  append([]string{standIn, k32, kubectl}, common...),
		},
		"an upgrade that is not finished": {
			setUp: func(t *testing.T, dirs home.Dirs) {
				write(t, profile.Path(dirs, "one"), profileText("v1.32.3"))
				write(t, filepath.Join(dirs.Profile("one"), "journal.json"), `{"Phase": "upgrading", "UndoPoint": "before-upgrade", "Upgrade": {"To": "v1.34.3"}}`)
			},
			kept: append([]string{standIn, k32, k33, k34, kubectl, newRunc}, common...),
		},
		"a snapshot of a deleted profile": {
			setUp: func(t *testing.T, dirs home.Dirs) {
				write(t, filepath.Join(dirs.Snapshots(), "one", "saved.json"),
					`{"Version": 1, "Name": "saved", "Profile": `+profileText("v1.33.4")+`, "Nodes": [{"Images": `+tree+`, "Data": `+tree+`}]}`)
			},
			kept: append([]string{standIn, k33}, common...),
		},
		"a profile of another home": {
			setUp: func(t *testing.T, dirs home.Dirs) {
				dirs.Home = t.TempDir()
				write(t, profile.Path(dirs, "one"), profileText("v1.34.3"))
				dirs.Announce()
			},
			kept: append([]string{standIn, k34}, common...),
		},
		"a damaged profile": {
			setUp: func(t *testing.T, dirs home.Dirs) { write(t, profile.Path(dirs, "one"), profileText("v1.32.3")[:80]) },
			kept:  all, warning: "not known which are needed",
		},
		"a first start": {
			setUp: func(t *testing.T, dirs home.Dirs) {
				lock, err := profile.Acquire(t.Context(), dirs, "one", nil)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(lock.Release)
			},
			kept: all, warning: "is changing a cluster",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", t.TempDir()) // No engine.
			dirs := home.Dirs{Home: t.TempDir(), Cache: t.TempDir()}
			for _, name := range all {
				path := filepath.Join(dirs.Cache, name)
				if err := cache.Fill(t.Context(), []string{path}, func() error { return cache.Copy(path, strings.NewReader("content")) }); err != nil {
					t.Fatal(err)
				}
			}
			// Only a whole release serves as a step of an upgrade.
			for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubectl"} {
				path := filepath.Join(dirs.Cache, filepath.Dir(standIn), program)
				if err := cache.Fill(t.Context(), []string{path}, func() error { return cache.Copy(path, strings.NewReader("content")) }); err != nil {
					t.Fatal(err)
				}
			}
			users := []string{
				filepath.Join(dirs.Cache, k33+"-mine"), filepath.Join(dirs.Cache, k33+"-mine.sum"), filepath.Join(dirs.Cache, official, "video.part"),
				filepath.Join(dirs.Layers(), "notes"), filepath.Join(dirs.Home, "images", "app%3A1.tar"),
			}
			for _, path := range users {
				write(t, path, "mine")
			}
			write(t, filepath.Join(dirs.Layers(), "docker.io@sha256-"+strings.Repeat("0", 64)), "layer")
			test.setUp(t, dirs)

			var said strings.Builder
			before := folderBytes(dirs.Cache)
			freed, err := Prune(t.Context(), operation.Env{Dirs: dirs, UI: ui.New(io.Discard, &said)})
			if err != nil || freed[0] != (Cache{Layers, 5}) || !strings.Contains(said.String(), test.warning) || test.warning == "" && said.Len() > 0 {
				t.Fatalf("freed %v and said %q: %v", freed, &said, err)
			}
			if gone := before - folderBytes(dirs.Cache); gone > 0 && freed[1] != (Cache{Downloads, gone}) {
				t.Errorf("%d bytes have gone, and it counts %v", gone, freed)
			}
			for _, name := range all {
				path := filepath.Join(dirs.Cache, name)
				_, err := os.Stat(path + ".lock")
				if want := slices.Contains(test.kept, name); cache.Has(path) != want || errors.Is(err, fs.ErrNotExist) == want {
					t.Errorf("%s: kept is not %t", name, want)
				}
			}
			for _, path := range users {
				if _, err := os.Stat(path); err != nil {
					t.Error(err)
				}
			}
		})
	}
}
