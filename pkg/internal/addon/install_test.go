package addon

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dozekube/dozekube/internal/testos"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lintClean(t *testing.T, c *Catalog, dir string) *Addon {
	t.Helper()
	a, problems, err := c.Lint(dir)
	if err != nil || len(problems) > 0 {
		t.Fatal(problems, err)
	}
	return a
}

func TestABrokenAddonHarmsNoOther(t *testing.T) {
	c := userCatalog(tree{
		"good/addon.yaml":    "name: good\nendpoints: [{namespace: a, service: a, port: 1, publish: 81}]",
		"bad/addon.yaml":     "name: [",
		"renamed/addon.yaml": "name: other",
		"empty/README":       "",
		"stray-file":         "",
	}.write(t, t.TempDir()))
	if got, want := c.Names(), []string{"bad", "base", "good", "renamed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if all := c.All(); len(all) != 2 || !all[0].BuiltIn || all[1].Name != "good" || !slices.Equal(c.PublishedPorts(), []int{81}) {
		t.Errorf("got %+v", all)
	}
	for _, name := range []string{"bad", "renamed"} {
		_, err := c.Get(name)
		wantFault(t, err, fault.BrokenAddon, name+"/addon.yaml")
	}
	_, err := c.Get("godo")
	wantFault(t, err, fault.UnknownAddon, "Did you mean good?")
}

func TestAnAddedAddonKeepsItsNameWhenANamesakeIsBuiltIn(t *testing.T) {
	c := userCatalog(tree{"base/addon.yaml": "name: base\ndescription: Mine."}.write(t, t.TempDir()))
	if a, err := c.Get("base"); err != nil || a.Description != "Mine." || c.IsBuiltIn("base") {
		t.Errorf("got %+v, %v", a, err)
	}
}

func TestScaffoldPassesLintAndOverwritesNothing(t *testing.T) {
	c := userCatalog(t.TempDir())
	for _, name := range []string{"greeter", "007", "no", strings.Repeat("x", maxNameLength)} {
		dir := filepath.Join(t.TempDir(), name)
		must(t, c.Scaffold(name, dir))
		if a := lintClean(t, c, dir); a.Name != name {
			t.Errorf("%s is named %s", name, a.Name)
		}
		wantFault(t, c.Scaffold(name, dir), fault.BadFile, "already exists")
	}
	wantFault(t, c.Scaffold("base", t.TempDir()), fault.BadValue, "built-in")
	wantFault(t, c.Scaffold("My_Addon", t.TempDir()), fault.BadValue, "lower-case")
}

func TestInstallReplaceRemove(t *testing.T) {
	home := filepath.Join(t.TempDir(), "addons")
	source := tree{SpecFile: minimalSpec, "files/old": "", "README.md": ""}.write(t, t.TempDir())
	must(t, userCatalog(home).Install(t.Context(), lintClean(t, userCatalog(home), source)))

	source = tree{SpecFile: minimalSpec + "restart: [b.service]", "files/new": "checked", "units/a.timer": "[Timer]"}.write(t, t.TempDir())
	checked := lintClean(t, userCatalog(home), source)
	tree{"files/new": "swapped after the check"}.write(t, source)
	var installs sync.WaitGroup
	for range 8 {
		installs.Go(func() {
			if err := userCatalog(home).Install(t.Context(), checked); err != nil {
				t.Error(err)
			}
		})
	}
	installs.Wait()

	a, err := userCatalog(home).Get("demo")
	must(t, err)
	if reach, _ := a.Reach(); !reflect.DeepEqual(reach, Reach{Runs: []string{"a.timer", "b.service"}, Writes: []string{"/new"}}) {
		t.Errorf("got %+v", reach)
	}
	if data, _ := os.ReadFile(filepath.Join(a.Dir, "files", "new")); string(data) != "checked" {
		t.Errorf("installed %q", data)
	}

	wantFault(t, userCatalog(home).Remove(t.Context(), "base"), fault.BadValue, "disable base")
	wantFault(t, userCatalog(home).Remove(t.Context(), ".."), fault.UnknownAddon)
	must(t, userCatalog(home).Remove(t.Context(), "demo"))
	if left, _ := os.ReadDir(home); slices.ContainsFunc(left, os.DirEntry.IsDir) {
		t.Errorf("left %v", left)
	}

	impostor := lintClean(t, userCatalog(home), tree{SpecFile: "name: base\ndescription: x", "files/a": ""}.write(t, t.TempDir()))
	wantFault(t, userCatalog(home).Install(t.Context(), impostor), fault.BadValue, "built-in")
}

func TestAnInstallKilledBetweenItsRenamesLosesNoAddon(t *testing.T) {
	home := filepath.Join(t.TempDir(), "addons")
	tree{SpecFile: minimalSpec, "files/old": ""}.write(t, filepath.Join(home, stagingDir, replacedDir, "demo"))
	tree{SpecFile: minimalSpec, "files/new": ""}.write(t, filepath.Join(home, stagingDir, "new"))
	other := lintClean(t, userCatalog(home), tree{SpecFile: "name: other\ndescription: x", "files/a": ""}.write(t, t.TempDir()))
	for range 2 {
		a, err := userCatalog(home).Get("demo")
		must(t, err)
		if reach, _ := a.Reach(); !slices.Equal(reach.Writes, []string{"/old"}) {
			t.Errorf("got %+v", reach)
		}
		must(t, userCatalog(home).Install(t.Context(), other))
	}
}

func TestLinksStayInsideTheFolder(t *testing.T) {
	testos.NeedLinks(t)
	outer := tree{"private": minimalSpec}.write(t, t.TempDir())
	for i, c := range []struct{ link, target, want string }{
		{"files/a", "../shared", ""},
		{"files/a", "../../private", "inside the addon's folder"},
		{"files/a", filepath.Join(outer, "private"), "inside the addon's folder"},
		{"files/a", "nowhere", "inside the addon's folder"},
		{"manifests", "..", "inside the addon's folder"},
		{SpecFile, "../private", "inside the addon's folder"},
		{"files/loop", ".", "files"},
	} {
		dir := tree{SpecFile: minimalSpec, "shared": "", "files/b": ""}.write(t, filepath.Join(outer, fmt.Sprint(i)))
		must(t, os.RemoveAll(filepath.Join(dir, c.link)))
		must(t, os.Symlink(c.target, filepath.Join(dir, c.link)))
		a, problems, _ := userCatalog(t.TempDir()).Lint(dir)
		if (a != nil) != (c.want == "") || !strings.Contains(fmt.Sprint(problems), c.want) {
			t.Errorf("%s -> %s: %v", c.link, c.target, problems)
		}
	}
}

func TestLimits(t *testing.T) {
	many := tree{}
	for i := range maxEntries + 1 {
		many[fmt.Sprint("files/", i)] = ""
	}
	for name, files := range map[string]tree{"many": many, "deep": {strings.Repeat("files/", maxDepth+1) + "a": ""}, "huge": {"files/huge": ""}} {
		files[SpecFile] = minimalSpec
		dir := files.write(t, t.TempDir())
		if name == "huge" {
			// Sparse, and far too large to read.
			must(t, os.Truncate(filepath.Join(dir, "files", "huge"), 64<<30))
		}
		if a, problems, _ := userCatalog(t.TempDir()).Lint(dir); a != nil || !strings.Contains(fmt.Sprint(problems), "16 MiB, 1000 files") {
			t.Errorf("%s: %v", name, problems)
		}
	}
}
