package catalogue

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestWritingAnAddonNeedsNoCluster(t *testing.T) {
	h := harness.New(t)
	h.Profile = "dozekube" // Only the default profile can be browsed before it exists.
	h.Must("addons", "new", "greeter")
	h.Fails(14, []string{"addons", "new", "greeter"}, "already exists")
	h.Fails(14, []string{"addons", "new", "ingress"}, "built-in")
	if r := h.Run("addons", "lint", "greeter"); r.Code != 0 || strings.Contains(r.Stderr, "Warning") {
		t.Error(r)
	}

	extra := filepath.Join(h.Dir, "greeter", "manifests", "extra.yaml.tmpl")
	write(t, extra, "\n{{ .Values.mesage }}")
	h.Fails(14, []string{"addons", "lint", "greeter"}, "extra.yaml.tmpl:2", "mesage")
	h.Fails(14, []string{"addons", "add", "greeter"}, "extra.yaml.tmpl:2")
	h.Fails(14, []string{"addons", "show", "greeter"}, "no addon")
	must(t, os.Remove(extra))

	write(t, filepath.Join(h.Dir, "greeter", "units", "greet.service"), "[Service]\nExecStart=/bin/true\n")
	write(t, filepath.Join(h.Dir, "greeter", "files", "etc", "greeting"), "hello")
	h.Fails(0, []string{"addons", "add", "greeter"}, "as root: greet.service", "on the node: /etc/greeting", "Added")
	wantText(t, h.Must("addons", "show", "greeter"), "Text to serve.")

	write(t, filepath.Join(h.Home, "addons", "greeter", "addon.yaml"), "name: [")
	h.Fails(14, []string{"addons", "show", "greeter"}, "addon.yaml:1")
	wantText(t, h.Must("addons", "list"), "coredns", "greeter")
	h.Must("addons", "remove", "greeter")
	h.Fails(14, []string{"addons", "remove", "greeter"}, "no addon")
	h.Fails(14, []string{"addons", "remove", "coredns"}, "built-in")
}

func TestAddingFromGit(t *testing.T) {
	h := harness.New(t)
	h.Profile = "dozekube" // Only the default profile can be browsed before it exists.
	h.Must("addons", "new", filepath.Join("team", "greeter"))
	repository := filepath.Join(h.Dir, "team")
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Add"}} {
		must(t, harness.Finish(exec.Command("git", append([]string{"-C", repository}, args...)...)).Err())
	}
	url := "file://" + filepath.ToSlash(repository)
	h.Fails(14, []string{"addons", "add", url}, "addon.yaml")
	h.Fails(40, []string{"addons", "add", url + "#no-such-branch"}, "no-such-branch")
	h.Fails(0, []string{"addons", "add", url + "#:greeter"}, "Added greeter")
	h.Fails(0, []string{"addons", "add", url + "#:greeter"}, "Replaced greeter")
	wantText(t, h.Must("addons", "images", "greeter"), "busybox")

	r := h.Fails(40, []string{"addons", "add", "--offline", "http://me:hunter2@127.0.0.1:1/a.git"}, "--offline")
	if strings.Contains(r.Stderr, "hunter2") {
		t.Error(r)
	}
}
