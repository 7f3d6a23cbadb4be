package clusterfile

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// writeNotes writes a version of the addon notes into a folder.
func writeNotes(h *harness.H, folder, version string) {
	h.T.Helper()
	write(h, folder+"/addon.yaml", "name: notes\ndescription: Holds its version.\nsettings: [{name: colour, default: grey, description: A colour.}]\n")
	write(h, folder+"/manifests/notes.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: default}, data: {text: "+version+"}}\n")
}

// copies returns the versions of notes that a profile's folder holds.
func copies(h *harness.H) string {
	h.T.Helper()
	files, _ := filepath.Glob(filepath.Join(h.Home, "profiles", h.Profile, "addons", "*", "manifests", "notes.yaml"))
	var versions []string
	for _, path := range files {
		text, _ := os.ReadFile(path)
		_, version, _ := strings.Cut(strings.TrimRight(string(text), "}\n"), "text: ")
		versions = append(versions, version)
	}
	return strings.Join(versions, " ")
}

// beside is another profile of the same home.
func beside(h *harness.H, suffix string) *harness.H {
	other := h.With(h.T)
	other.Profile += suffix
	return other
}

func TestEachClusterHasItsOwnVersionOfAnAddon(t *testing.T) {
	t.Parallel()
	a := harness.New(t)
	b := beside(a, "-b")
	for branch, version := range map[string]string{"main": "one", "feature": "two"} {
		writeNotes(a, branch+"/notes", version)
		write(a, branch+"/dozekube.yaml", header+"addons:\n  notes: {source: ./notes}\n")
	}
	done := harness.StartingTurn(t)
	var wg sync.WaitGroup
	for h, file := range map[*harness.H]string{a: "main/dozekube.yaml", b: "feature/dozekube.yaml"} {
		wg.Go(func() {
			if r := h.Run("start", "--isolated", "-f", file); r.Code != 0 {
				t.Error(r)
			}
		})
	}
	wg.Wait()
	if done(); t.Failed() {
		return
	}

	a.Step("two files that start at once give two versions", func(_ *testing.T, a *harness.H) {
		want(a, notes(a)+" "+notes(b), "one two")
		a.Must("addons", "enable", "notes")
		b.Must("addons", "enable", "notes")
		want(a, notes(a)+" "+notes(b), "one two")
	})
	a.Step("no command on one changes the other", func(_ *testing.T, a *harness.H) {
		writeNotes(a, "feature/notes", "three")
		b.Must("addons", "update", "notes")
		want(a, notes(b), "three")
		writeNotes(a, "elsewhere", "four")
		b.Must("addons", "add", "elsewhere")
		want(a, plan(b), "")
		b.Must("addons", "enable", "notes")
		want(a, plan(a), "")
		a.Start()
		want(a, notes(a)+" "+notes(b), "one four")
		want(a, copies(a)+" "+copies(b), "one four")
	})
	a.Step("a version that fails is undone", func(_ *testing.T, a *harness.H) {
		write(a, "elsewhere/manifests/bad.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: refused, namespace: default}, dta: {}}")
		writeNotes(a, "elsewhere", "five")
		b := beside(a, "-b")
		b.Fails(10, []string{"addons", "update", "notes"}, "was undone")
		want(a, notes(b)+" "+copies(b), "four four")
		b.Must("addons", "add", "elsewhere")
		b.Fails(10, []string{"addons", "enable", "notes"}, "moves from", "was undone")
		want(a, notes(b)+" "+copies(b), "four four")
		want(a, plan(b), "")
		b.Must("delete")
	})
	a.Step("a restore brings back the addon as it was", func(_ *testing.T, a *harness.H) {
		a.Must("snapshot", "save", "first")
		writeNotes(a, "main/notes", "six")
		has(a, plan(a, "-f", "main/dozekube.yaml"), "addons.notes.source")
		a.Must("addons", "update", "notes")
		want(a, notes(a)+" "+copies(a), "six six")
		a.Must("snapshot", "restore", "first")
		want(a, notes(a)+" "+copies(a), "one one")
		a.Must("addons", "enable", "notes", "--set", "colour=red")
		want(a, notes(a), "one")
		want(a, plan(a), "")
	})
}

func TestVersionsOfStoppedClusters(t *testing.T) {
	t.Parallel()
	a := harness.New(t)
	b := beside(a, "-b")
	a.StoppedProfile("")
	b.StoppedProfile("")
	writeNotes(a, "notes", "one")
	a.Must("addons", "add", "notes")

	a.Step("added once, it is enabled in several", func(_ *testing.T, a *harness.H) {
		a.Must("addons", "enable", "notes")
		b.Must("addons", "enable", "notes")
		want(a, copies(a)+" "+copies(b), "one one")
		has(a, a.Run("addons", "list").Stderr, "!the home has")
	})
	a.Step("list and show name the home's version, and the dry run shows what taking it does", func(_ *testing.T, a *harness.H) {
		writeNotes(a, "notes", "two")
		b.Must("addons", "update", "notes")
		a.Fails(0, []string{"addons", "list"}, "and the home has", "addons enable notes")
		a.Fails(0, []string{"addons", "show", "notes"}, "and the home has")
		has(a, a.Must("addons", "enable", "notes", "--dry-run"), "-  text: one", "+  text: two")
		has(a, a.Must("addons", "configure", "notes", "--set", "colour=red", "--dry-run"), "!text:")
		a.Must("addons", "configure", "notes", "--set", "colour=red")
		want(a, plan(a, "--addons", "notes"), "")
		want(a, copies(a)+" "+copies(b), "one two")
	})
	a.Step("the export holds a version that its source has no more", func(t *testing.T, a *harness.H) {
		has(a, b.Must("profile", "export"), "source: ", "!content:")
		text := a.Must("profile", "export")
		has(a, text, "content: |", "!source:")
		write(a, "exported.yaml", strings.ReplaceAll(text, "\n", "\r\n"))
		want(a, plan(a, "-f", "exported.yaml"), "")
		has(a, plan(b, "-f", "exported.yaml", "-p", b.Profile), "addons.notes.source")

		other := harness.New(t)
		_, entry, _ := strings.Cut(text, "  notes:\n")
		for file, cause := range map[string]string{
			header + "addons:\n  other:\n" + entry:                                 "that of addon notes",
			header + "addons:\n  notes:\n    source: notes\n" + entry:              "not both",
			header + "addons:\n  notes:\n" + entry[:strings.Index(entry, "UEs")+8]: "damaged",
		} {
			write(other, "bad.yaml", file)
			other.Fails(14, []string{"start", "--dry-run", "-f", "bad.yaml"}, "bad.yaml:", cause)
		}
	})
	a.Step("a file's default addon stays out of other clusters", func(_ *testing.T, a *harness.H) {
		write(a, "eager/addon.yaml", "name: eager\ndescription: Is on by default.\ndefault: true\n")
		write(a, "eager/files/etc/eager", "")
		write(a, "eager.yaml", header+"kubernetesVersion: v1.33.99\naddons:\n  eager: {source: ./eager}\n")
		c := beside(a, "-c")
		// The cache lacks that version, so the start ends before it has saved a profile.
		c.Fails(40, []string{"start", "--isolated", "-f", "eager.yaml"})
		has(a, a.Must("addons", "list"), "!eager")
		if left, err := os.ReadDir(filepath.Join(a.Home, "profiles", c.Profile, "addons")); err == nil {
			a.T.Errorf("a profile that does not exist has %v", left)
		}
		c.Must("delete")
	})
	a.Step("a lost copy is named, and enable replaces it", func(t *testing.T, a *harness.H) {
		if err := os.RemoveAll(filepath.Join(a.Home, "profiles", a.Profile, "addons")); err != nil {
			t.Fatal(err)
		}
		a.Fails(0, []string{"addons", "list"}, "copy of notes is gone")
		a.Must("addons", "enable", "notes")
		want(a, copies(a), "two")
	})
	a.Step("what nothing uses goes", func(t *testing.T, a *harness.H) {
		a.Must("addons", "disable", "notes")
		want(a, copies(a), "")
		a.Fails(11, []string{"addons", "remove", "notes"}, b.Profile)
		b.Must("delete")
		a.Must("addons", "remove", "notes")
		a.Must("delete", "--purge")
		if left, err := os.ReadDir(a.Home); err == nil {
			t.Errorf("the home still holds %v", left)
		}
	})
}
