package source

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/internal/testos"
	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeSpec makes dir the smallest addon there is.
func writeSpec(t *testing.T, dir, name string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Join(dir, "manifests"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, addon.SpecFile), []byte("name: "+name+"\ndescription: x"), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "manifests", "map.yaml"), []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}"), 0o644))
}

func TestACloneOutgrowsEitherLimit(t *testing.T) {
	dir := t.TempDir()
	writeSpec(t, dir, "demo")
	if outgrew(dir, 1<<20, 10) || !outgrew(dir, 10, 10) || !outgrew(dir, 1<<20, 2) {
		t.Error("the limits on size and on files do not hold")
	}
}

func TestLintRepository(t *testing.T) {
	testos.NeedLinks(t)
	testos.NeedProgram(t, "git")
	outside, dir := t.TempDir(), t.TempDir()
	writeSpec(t, outside, "demo")
	writeSpec(t, dir, "first")
	writeSpec(t, filepath.Join(dir, "sub"), "demo")
	must(t, os.Symlink(outside, filepath.Join(dir, "out")))
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatal(err, string(out))
		}
		return strings.TrimSpace(string(out))
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "First")
	git("tag", "v1")
	first := git("rev-parse", "HEAD")
	writeSpec(t, dir, "second")
	git("commit", "-am", "Second")

	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	t.Setenv("TMP", scratch)
	fetch := func(suffix string) (*addon.Addon, addon.Problems, error) {
		r, ok := ParseRepository("file://" + filepath.ToSlash(dir) + suffix)
		if !ok || !r.IsLocal() {
			t.Fatalf("%+v is not a local repository", r)
		}
		read, err := Read(t.Context(), addon.NewCatalog(fstest.MapFS{}, scratch), "file://"+filepath.ToSlash(dir)+suffix, Options{UI: ui.New(io.Discard, io.Discard)})
		return read.Addon, read.Problems, err
	}
	for suffix, want := range map[string]string{"": "second", "#v1": "first", "#" + first: "first", "#:sub": "demo", "#v1:sub/": "demo"} {
		if a, problems, err := fetch(suffix); a == nil || a.Name != want {
			t.Errorf("%s: %v %v %v", suffix, a, problems, err)
		}
	}
	if a, problems, _ := fetch("#:out"); a != nil || len(problems) == 0 {
		t.Error("followed a link out of the repository")
	}
	for suffix, kind := range map[string]fault.Kind{"#v2": fault.AddonFetch, "/none": fault.AddonFetch, "#:..": fault.BadValue, "#--help": fault.BadValue} {
		if _, _, err := fetch(suffix); !fault.Is(err, kind) {
			t.Errorf("%s: got %v, want %s", suffix, err, kind.ID)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestParseRepository(t *testing.T) {
	for source, want := range map[string]string{
		"https://me:p@ss@example.com/a.git#v1": "https://example.com/a.git",
		"git@example.com:team/a.git":           "git@example.com:team/a.git",
		"./greeter":                            "",
		`C:\addons\greeter`:                    "",
		"missing.git":                          "",
	} {
		r, ok := ParseRepository(source)
		if ok != (want != "") || r.String() != want || ok && r.IsLocal() || strings.Contains(r.redact("fatal: "+r.url), "p@ss") {
			t.Errorf("%s gave %q, %t", source, r, ok)
		}
	}
}
