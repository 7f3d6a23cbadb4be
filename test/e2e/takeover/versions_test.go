//go:build unix

package takeover

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// addNextVersion adds the addon in a folder with one more object, by a command on another profile.
func addNextVersion(t *testing.T, h *harness.H, folder string) {
	t.Helper()
	if err := os.CopyFS(filepath.Join(h.Dir, "next"), os.DirFS(folder)); err != nil {
		t.Fatal(err)
	}
	h.Save(map[string]string{"next/manifests/next.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: next-version, namespace: default}}"})
	h.Must("addons", "add", "./next", "-p", "another")
}

func lacksNextVersion(t *testing.T, h *harness.H) {
	t.Helper()
	if h.Kubectl("get", "configmap/next-version", "--ignore-not-found", "-o", "name") != "" {
		t.Error("the cluster got the home's version of the addon")
	}
}

func TestTheReleasesProfilesKeepTheirAddons(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		home, addon string
		profiles    []string
	}{
		{"testdata/format-1", "vault", []string{"format-one"}},
		{storedHome, "shelf", []string{"stored-shop", "stored-copy"}},
	} {
		h := copyOf(t, c.home, c.profiles[0])
		addNextVersion(t, h, filepath.Join(c.home, "addons", c.addon))
		for _, h.Profile = range c.profiles {
			shown := h.Fails(0, []string{"addons", "show", c.addon}, "and the home has")
			_, rest, _ := strings.Cut(shown.Stdout, "Folder:")
			folder, _, _ := strings.Cut(strings.TrimSpace(rest), "\n")
			if _, err := os.Stat(filepath.Join(folder, "addon.yaml")); err != nil {
				t.Error(err)
			}
			if _, err := os.Stat(filepath.Join(folder, "manifests", "next.yaml")); err == nil {
				t.Errorf("%s has the home's version of %s", h.Profile, c.addon)
			}
			h.Must("addons", "configure", "registry", "--set", "storage-size=7Gi")
			lostNothing(t, h, c.home)
		}
	}
}
