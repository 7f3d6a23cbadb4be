package addon

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAddonMustInstallSomething(t *testing.T) {
	for hint, files := range map[string]tree{
		"manifests/":         {"manifests/empty.yaml": "# later\n"},
		"kustomization.yaml": {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap},
		"web/Chart.yaml":     {"web/Chart.yaml": "name: web", "templates/a.yaml": configMap},
	} {
		files[SpecFile] = minimalSpec
		if errs := files.lint().Errors(); len(errs) != 1 || !strings.Contains(errs[0].Message, "install nothing") || !strings.Contains(errs[0].Hint, hint) {
			t.Errorf("%s: got %+v", hint, errs)
		}
		// One that an earlier release installed still opens.
		a := files.load(t)
		_, err := a.RenderManifests(a.sampleProfile())
		must(t, err)
	}
	if errs := (tree{SpecFile: minimalSpec + "requires: [other]"}).lint().Errors(); len(errs) > 0 {
		t.Errorf("an addon that stands for others: %v", errs)
	}
}

func TestAMisnamedSpecGetsAHint(t *testing.T) {
	for _, name := range []string{"addon.yml", "Addon.YAML", "addon.yaml.txt", "addons.yaml"} {
		if problems := (tree{name: minimalSpec}).lint(); len(problems) != 1 || problems[0].Hint != "Rename "+name+" to addon.yaml." {
			t.Errorf("%s: got %+v", name, problems)
		}
	}
}

func TestEditorsLeftoversAreIgnored(t *testing.T) {
	files := tree{SpecFile: minimalSpec, "files/etc/.hidden": "", "files/etc/backup": "", "files/etc/movie.swf": ""}
	for _, name := range []string{".a.swp", ".a.swo", "a.swp", "#a#", ".#a", "a~", "a.bak", "a.BAK", "a.orig", "a.rej", "a:Zone.Identifier", "a\uf03aZone.Identifier"} {
		for _, dir := range []string{"files/etc/", "units/", "manifests/", "templates/"} {
			files[dir+name] = "\x00"
		}
	}
	reach, err := files.load(t).Reach()
	if problems := files.lint(); err != nil || len(problems) > 0 || fmt.Sprint(reach) != "{[] [/etc/.hidden /etc/backup /etc/movie.swf]}" {
		t.Errorf("got %v, %v, %v", reach, problems, err)
	}
}

func TestFoldersDoNotCountAsFiles(t *testing.T) {
	files := tree{SpecFile: minimalSpec}
	for i := range maxEntries {
		files[fmt.Sprint("files/", i, "/a")] = ""
	}
	lintClean(t, userCatalog(t.TempDir()), files.write(t, t.TempDir()))
}
