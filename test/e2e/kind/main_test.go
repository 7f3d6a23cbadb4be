// Package kind_test drives dozekube through a link named kind.
package kind_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func wantText(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func wantLines(t *testing.T, what, got string, lines ...string) {
	t.Helper()
	if want := strings.Join(append(lines, ""), "\n"); got != want {
		t.Errorf("%s is %q, want %q", what, got, want)
	}
}

// refused runs kind, which must fail in kind's way and say each of the texts.
func refused(k *harness.Kind, input, line string, texts ...string) {
	t := k.T.(*testing.T)
	t.Helper()
	r := k.TryKind(input, strings.Fields(line)...)
	if r.Code != 1 {
		t.Errorf("want exit 1 from %s", r)
	}
	wantText(t, "kind "+line, r.Stderr, append(texts, "ERROR: ")...)
}

// runContainer runs one beside the nodes, until the test ends.
func runContainer(t *testing.T, name string, args ...string) {
	t.Helper()
	run := []string{"run", "--detach", "--name", name, "--ulimit=nofile=20000:20000", "--ulimit=nproc=20000:20000", "--stop-timeout=0"}
	if harness.EngineName() == "podman" {
		run = append([]string{"--runtime=runc"}, run...)
	}
	t.Cleanup(func() { _ = exec.Command(harness.EngineName(), "rm", "--force", name).Run() })
	harness.Engine(t, append(run, args...)...)
}
