package addon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// tree maps the paths in a folder to their content.
type tree map[string]string

const minimalSpec = "name: demo\ndescription: A demo.\n"

func (files tree) write(t testing.TB, dir string) string {
	t.Helper()
	var sources []*source
	for name, text := range files {
		sources = append(sources, &source{name: name, data: []byte(text)})
	}
	if err := writeSources(dir, sources); err != nil {
		t.Fatal(err)
	}
	return dir
}

// catalog holds the tree as the built-in addon "demo".
func (files tree) catalog() *Catalog {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys["demo/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return NewCatalog(fsys, filepath.Join(os.DevNull, "none"))
}

func (files tree) load(t testing.TB) *Addon {
	t.Helper()
	a, err := files.catalog().Get("demo")
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func (files tree) lint() Problems {
	c := files.catalog()
	_, problems := c.lint(embeddedFolder(c.builtIn, "demo"))
	return problems
}

// userCatalog has one built-in addon, "base", and the user's addons in dir.
func userCatalog(dir string) *Catalog {
	return NewCatalog(fstest.MapFS{"base/addon.yaml": {Data: []byte("name: base\n")}}, dir)
}

func withValues(a *Addon, values map[string]string) *profile.Profile {
	p := a.sampleProfile()
	for name, text := range values {
		p.Addons[a.Name].Values[name] = profile.Value{Text: text}
	}
	return p
}

func wantFault(t *testing.T, err error, kind fault.Kind, texts ...string) {
	t.Helper()
	if !fault.Is(err, kind) {
		t.Fatalf("want %s, got: %v", kind.ID, err)
	}
	shown := filepath.ToSlash(err.Error() + "\n" + fault.From(err).NextStep())
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			t.Errorf("want %q in: %s", text, shown)
		}
	}
}
