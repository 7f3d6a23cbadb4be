//go:build unix

// Package state tests that dozekube never loses or misreads what the user has.
package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func profilePath(h *harness.H) string {
	return filepath.Join(h.Home, "profiles", h.Profile, "config.json")
}

// withProfile is a home with a profile whose container is gone. Commands treat
// it as stopped, so they save what they are given and need no cluster.
func withProfile(t *testing.T) *harness.H {
	h := harness.New(t)
	h.StoppedProfile("")
	return h
}

// addAddon installs a user addon with these settings and a ConfigMap.
func addAddon(h *harness.H, name, settings string) {
	dir := filepath.Join(h.Home, "addons", name)
	write(h.T, filepath.Join(dir, "addon.yaml"), "name: "+name+"\ndescription: For a test.\nsettings:\n"+settings)
	write(h.T, filepath.Join(dir, "manifests", "map.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", namespace: default}}\n")
}

func with(h *harness.H, env ...string) *harness.H {
	other := h.With(h.T)
	other.Env = append(other.Env, env...)
	return other
}
