// Package charts tests Helm charts as addons, with the real helm as the judge.
package charts

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// newUser has Helm and Docker settings of their own, and a helm of their own in $HELM.
func newUser(t *testing.T) *harness.H {
	t.Helper()
	harness.StandIns(t, "helm")
	h := harness.New(t)
	h.Env = append(h.Env, "HELM="+harness.Client(t, "helm"))
	for _, name := range []string{"HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"} {
		h.Env = append(h.Env, name+"="+filepath.Join(h.Dir, name))
	}
	return h
}

// helm runs the user's own helm, which must succeed.
func helm(h *harness.H, args ...string) string {
	h.T.Helper()
	return helmWithInput(h, "", args...)
}

func helmWithInput(h *harness.H, input string, args ...string) string {
	h.T.Helper()
	cmd := exec.Command("sh", append([]string{"-c", `exec "$HELM" "$@"`, "sh"}, args...)...)
	cmd.Env, cmd.Dir, cmd.Stdin = h.Environ(), h.Dir, strings.NewReader(input)
	r := harness.Finish(cmd)
	if r.Code != 0 {
		h.T.Fatal(r)
	}
	return strings.TrimSpace(r.Stdout)
}

// history is what `helm history` says, as "1 superseded web-0.1.0, 2 deployed web-0.2.0".
func history(h *harness.H, namespace, release string) string {
	h.T.Helper()
	var revisions []struct {
		Revision      int
		Status, Chart string
	}
	must(h, json.Unmarshal([]byte(helm(h, "history", release, "-n", namespace, "-o", "json")), &revisions))
	var parts []string
	for _, r := range revisions {
		parts = append(parts, fmt.Sprint(r.Revision, " ", r.Status, " ", r.Chart))
	}
	return strings.Join(parts, ", ")
}

func must(h *harness.H, err error) {
	h.T.Helper()
	if err != nil {
		h.T.Fatal(err)
	}
}

func want(h *harness.H, got, want string) {
	h.T.Helper()
	if got = strings.TrimSpace(got); got != want {
		h.T.Fatalf("got %q, want %q", got, want)
	}
}

// has checks that text holds each part, or lacks it if the part starts with "!".
func has(h *harness.H, text string, parts ...string) {
	h.T.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			h.T.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// succeeds returns all that a command has printed.
func succeeds(h *harness.H, args ...string) string {
	h.T.Helper()
	r := h.Run(args...)
	must(h, r.Err())
	return r.Stdout + r.Stderr
}

func write(h *harness.H, name, text string) {
	h.T.Helper()
	path := filepath.Join(h.Dir, name)
	must(h, os.MkdirAll(filepath.Dir(path), 0o755))
	must(h, os.WriteFile(path, []byte(text), 0o644))
}

func replace(h *harness.H, name, old, with string) {
	h.T.Helper()
	text, err := os.ReadFile(filepath.Join(h.Dir, name))
	must(h, err)
	has(h, string(text), old)
	write(h, name, strings.Replace(string(text), old, with, 1))
}

// copyStore copies the chart in testdata/store.
func copyStore(h *harness.H, to string) {
	h.T.Helper()
	must(h, os.CopyFS(filepath.Join(h.Dir, to), os.DirFS("testdata/store")))
}
