package clusterfile

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// installedFrom is a home with the addon web, as if it had come from an origin.
func installedFrom(t *testing.T, origin addon.Origin) home.Dirs {
	t.Helper()
	dirs, folder := home.Dirs{Home: t.TempDir(), Cache: t.TempDir()}, filepath.Join(t.TempDir(), "web")
	if err := addon.Open(dirs).Scaffold("web", folder); err != nil {
		t.Fatal(err)
	}
	a, problems, err := addon.Open(dirs).Lint(folder)
	if a == nil {
		t.Fatal(problems, err)
	}
	if err := addon.Open(dirs).Install(t.Context(), a.From(origin)); err != nil {
		t.Fatal(err)
	}
	return dirs
}

// Offline, an address that is fetched gives an error.
func TestAnAddressIsExportedPinnedAndFetchedOnlyWhenItChanges(t *testing.T) {
	const commit, digest = "0123456789012345678901234567890123456789", "sha256:abcd"
	for _, c := range []struct {
		origin        addon.Origin
		exported      string
		same, changed []string
	}{{
		addon.Origin{Source: "oci://example.test/web", Version: "1.2.3", Digest: digest},
		"source: oci://example.test/web version: 1.2.3",
		[]string{`source: "oci://example.test/web"`, `source: "oci://example.test/web:1.2.3"`},
		[]string{`source: "oci://example.test/web:1.3.0"`, `source: "oci://example.test/web", namespace: other`},
	}, {
		addon.Origin{Source: "web", Repo: "https://example.test/charts", Namespace: "web", Version: "1.2.3", Digest: digest},
		"source: web repo: https://example.test/charts version: 1.2.3 namespace: web",
		[]string{`source: web, repo: "https://example.test/charts", namespace: web`},
		[]string{`source: web, repo: "https://example.test/other", namespace: web`},
	}, {
		addon.Origin{Source: "https://example.test/a.git#v1:web", Version: "v1", Digest: commit},
		`source: https://example.test/a.git#:web version: "` + commit + `"`,
		[]string{`source: "https://example.test/a.git#v1:web"`, `source: "https://example.test/a.git#:web", version: ` + commit, `source: "https://example.test/a.git//web?ref=v1"`},
		[]string{`source: "https://example.test/a.git#v2:web"`, `source: "https://example.test/a.git#v1:other"`, `source: "https://example.test/a.git#:web"`},
	}, {
		addon.Origin{Source: "https://example.test/web.yaml?token=private", Digest: digest},
		"content: |",
		[]string{`source: "https://example.test/web.yaml?token=private"`},
		[]string{`source: "https://example.test/other.yaml"`},
	}} {
		dirs := installedFrom(t, c.origin)
		p := &profile.Profile{Name: "dev", Nodes: make([]profile.Node, 1), Addons: map[string]profile.Addon{"web": {Enabled: new(true)}}}
		text, _, err := Exporter{Dirs: dirs, UI: ui.Discard(), Catalog: addon.Open(dirs), Profile: p, Offline: true}.Export(t.Context())
		if _, entry, _ := strings.Cut(string(text), "  web:\n"); err != nil || strings.Join(strings.Fields(strings.Split(entry, " UEs")[0]), " ") != c.exported {
			t.Errorf("want %s, got %v:\n%s", c.exported, err, text)
		}
		if f, _ := Read("-", bytes.NewReader(text)); f.Addons["web"].Content != "" {
			read, err := unpack(addon.Open(dirs), "web", f.Addons["web"].Content)
			if err != nil {
				t.Fatal(err)
			}
			if origin, _ := read.Addon.Origin(); origin.Source != "https://example.test/web.yaml" {
				t.Errorf("the content is from %s", origin.Source)
			}
		}
		fetches := func(entry string) bool {
			f, err := Read("-", strings.NewReader("apiVersion: "+APIVersion+"\naddons: {web: {"+entry+"}}"))
			if err != nil {
				t.Fatal(err)
			}
			_, err = f.Fetch(t.Context(), addon.Open(dirs), source.Options{Dirs: dirs, UI: ui.Discard(), Offline: true}, nil)
			return err != nil
		}
		for _, entry := range c.same {
			if fetches(entry) {
				t.Errorf("%s is fetched again", entry)
			}
		}
		for _, entry := range c.changed {
			if !fetches(entry) {
				t.Errorf("%s is not fetched", entry)
			}
		}
	}
}
