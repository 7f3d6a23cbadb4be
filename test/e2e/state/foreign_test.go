//go:build unix

package state

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// files maps each file and link under dir to its content.
func files(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(filepath.Join(dir, path))
			found[path] = string(data)
		}
		return err
	}))
	return found
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := files(t, dir)
	for _, path := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if _, wanted := want[path]; !wanted {
			t.Errorf("%s is left", path)
		} else if got[path] != want[path] {
			t.Errorf("%s is gone or changed", path)
		}
	}
}

func TestOnlyWhatDozekubeWroteIsRemoved(t *testing.T) {
	t.Parallel()
	h := withProfile(t)
	theirs := map[string]string{
		"certs/ca.pem": "theirs", "files/etc/motd": "theirs", "images/logo.png": "theirs", "images/backup.tar": "theirs",
		"profiles/notes.txt": "theirs", "profiles/work/id_ed25519": "theirs", "profiles/work/pki/ca.pem": "theirs",
		"profiles/minikube/config.json":        `{"Name": "minikube", "Driver": "docker", "KubernetesConfig": {"KubernetesVersion": "v1.30.0"}, "Nodes": []}`,
		"profiles/editor/config.json":          `{"version": 2} `,
		"profiles/" + h.Profile + "/notes.txt": "theirs",
		"addons/tools/files/run.sh":            "theirs", "addons/copied/README.md": "theirs",
		"addons/written/addon.yaml": "name: written\ndescription: Written in its folder.\n", "addons/written/files/etc/a": "theirs",
		"snapshots/api/users.json": `{"users": []}`, "snapshots/.tmp/notes": "theirs", "snapshots/.data/notes": "theirs", "snapshots/screen.png": "theirs",
	}
	for path, content := range theirs {
		write(t, filepath.Join(h.Home, path), content)
	}
	source := func(name string) string {
		write(t, filepath.Join(h.Dir, name, "addon.yaml"), "name: "+name+"\ndescription: For a test.\n")
		write(t, filepath.Join(h.Dir, name, "files", "etc", "a"), "ours")
		return "./" + name
	}
	kept := func(t *testing.T) {
		t.Helper()
		for path, content := range theirs {
			if data, _ := os.ReadFile(filepath.Join(h.Home, path)); string(data) != content {
				t.Errorf("%s is gone or changed", path)
			}
		}
	}

	h.Step("addons, cached images and snapshots", func(t *testing.T, h *harness.H) {
		h.Fails(14, []string{"addons", "remove", "tools"})
		h.Fails(14, []string{"addons", "add", source("tools")}, "did not write")
		h.Must("addons", "add", source("copied"))
		h.Must("addons", "add", source("copied"))
		h.Fails(0, []string{"addons", "remove", "copied"}, "README.md")
		h.Must("addons", "add", source("copied"))
		h.Must("addons", "add", filepath.Join(h.Home, "addons", "written"))
		theirs["addons/written/origin.json"] = read(t, filepath.Join(h.Home, "addons", "written", "origin.json"))
		h.Fails(14, []string{"addons", "remove", "written"}, "did not write")

		h.Fails(14, []string{"cache", "delete", "backup"}, "not in the cache")
		write(t, filepath.Join(h.Home, "images", "my-app%3Adev.tar"), "ours")

		file := filepath.Join(harness.Root(), "test", "e2e", "takeover", "testdata", "3b77749", "filled.snapshot")
		h.Must("snapshot", "import", file)
		h.Must("snapshot", "delete", "filled")
		h.Must("snapshot", "import", file)
		h.Fails(14, []string{"snapshot", "delete", "-p", "api", "users"}, "no snapshot")
		h.Must("config", "set", "cpus", "2")
		kept(t)
	})
	h.Step("delete", func(t *testing.T, h *harness.H) {
		for name, left := range map[string]string{"work": "id_ed25519, pki/", "minikube": "config.json", "editor": "config.json"} {
			h.Fails(0, []string{"delete", "-p", name}, "nothing to delete", left)
		}
		if r := h.Fails(0, []string{"delete", "--all"}, h.Profile+" is deleted", "notes.txt"); strings.Count(r.Stderr, "is deleted") != 1 {
			t.Error(r)
		}
		h.Fails(85, []string{"status"})
		kept(t)
	})
	h.Step("delete --purge", func(t *testing.T, h *harness.H) {
		if r := h.Fails(0, []string{"delete", "--purge"}, "addons/, certs/, files/, images/, profiles/, snapshots/"); strings.Contains(r.Stderr, "nothing to delete") {
			t.Error(r)
		}
		wantFiles(t, h.Home, theirs)
	})
}

func TestPurgeKeepsTheUsersLinks(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	elsewhere := filepath.Join(h.Dir, "elsewhere")
	write(t, filepath.Join(elsewhere, "notes"), "theirs")
	check(t, os.Symlink(elsewhere, h.Home))
	h.Must("config", "set", "cpus", "2")
	h.Must("delete", "--purge")
	wantFiles(t, h.Home, map[string]string{"notes": "theirs"})
}
