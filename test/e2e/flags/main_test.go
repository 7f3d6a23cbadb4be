//go:build unix

// Package flags tests the flags of start that come from minikube, and what scripts for minikube expect of a node.
package flags

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// start returns what a start that succeeds says.
func start(h *harness.H, flags ...string) string {
	h.T.Helper()
	defer harness.StartingTurn(h.T)()
	return h.Fails(0, append([]string{"start", "--isolated"}, flags...)).Stderr
}

// asMinikube is the same profile, through a link of that name.
func asMinikube(h *harness.H) *harness.H {
	linked := h.With(h.T)
	linked.Binary = filepath.Join(h.T.TempDir(), "minikube")
	check(h.T, os.Symlink(h.Binary, linked.Binary))
	return linked
}

// saved is the part of a profile's config.json that these tests read.
type saved struct {
	Tuning    json.RawMessage
	Published map[int]int
	Nodes     []struct{ IP, HostIP string }
}

func load(h *harness.H) (p saved) {
	h.T.Helper()
	data, err := os.ReadFile(filepath.Join(h.Home, "profiles", h.Profile, "config.json"))
	check(h.T, err)
	check(h.T, json.Unmarshal(data, &p))
	return p
}

// isRolledBack gives start a flag that stops a component, and wants the component's own words and the cluster as it was.
func isRolledBack(h *harness.H, code int, flag string, words ...string) {
	h.T.Helper()
	before := load(h)
	r := h.Fails(code, []string{"start", flag}, append(words, "was undone")...)
	journal, _ := os.ReadFile(filepath.Join(h.Home, "profiles", h.Profile, "journal.json"))
	if after := load(h); string(after.Tuning) != string(before.Tuning) || journal != nil || strings.Contains(r.Stderr, "is ready") {
		h.T.Errorf("the settings %s became %s, with the journal %s, after %s", before.Tuning, after.Tuning, journal, r)
	}
	if status := h.Status(); status.Code != 0 {
		h.T.Errorf("the status is %+v", status)
	}
}

// awaitNode waits for the kubelet to report these fields of its node.
func awaitNode(h *harness.H, fields, want string) {
	h.T.Helper()
	harness.Eventually(h.T, fields, func() error {
		if r := h.TryKubectl("get", "node", h.Profile, "-o", "jsonpath="+fields); r.Stdout != want {
			return fmt.Errorf("want %q from %s", want, r)
		}
		return nil
	})
}

func write(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}
