package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/testos"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

func TestScan(t *testing.T) {
	testos.NeedProgram(t, "go")
	found, problems, err := scan(".", "./testdata/sample")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"marked, 100% of it", "step %s", "update %[2]d %[1]s", "next", "through a function", "through a closure", "on plan9", "elsewhere"} {
		if _, ok := found[want]; !ok {
			t.Errorf("did not find %q", want)
		}
	}
	for _, unwanted := range []string{"%s", "no words", "not ours", "not ours either"} {
		if _, ok := found[unwanted]; ok {
			t.Errorf("found %q", unwanted)
		}
	}
	wantProblems(t, problems, "before the language is chosen", "main.go:30:9: text to translate must be a literal",
		"needs argument 2", "uses 1 of the call's 2", "does not suit type int", "not a supported verb", "Success is used as a value")
}

func wantProblems(t *testing.T, got []error, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("want %d problems, got:\n%v", len(want), errors.Join(got...))
	}
	for i, text := range want {
		if !strings.Contains(got[i].Error(), text) {
			t.Errorf("want %q in %q", text, got[i])
		}
	}
}

func TestAudit(t *testing.T) {
	catalog := i18n.Catalog{Messages: map[string]string{
		"a %s of %d":   "%[2]d A %[1]s",
		"b %s of %d":   "%d B %s",
		"c %q":         "C",
		"d":            "",
		"f --cpus":     "F --processors",
		"g, 50% of it": "G 50 %",
		"h":            "H 50 %",
		"old":          "OLD",
	}}
	keys := messages{"a %s of %d": true, "b %s of %d": true, "c %q": true, "d": true, "e": true, "f --cpus": true, "g, 50% of it": false, "h": true}
	wantProblems(t, audit(catalog, keys), `"b %s of %d": the translation has`, `"c %q": the translation has`,
		`missing: "d"`, `missing: "e"`, "lost --cpus", `"h": it has a %`, `stale: "old"`)
}

func TestUpdateKeepsDropsAndAdds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "xx.json")
	if err := os.WriteFile(path, []byte(`{"language": "X", "origin": "o", "messages": {"kept": "KEPT", "old": "OLD"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	empty, err := update(path, messages{"kept": true, "new": true})
	if err != nil || empty != 1 {
		t.Fatal(empty, err)
	}
	got, err := readCatalog(path)
	if err != nil || got.Language != "X" || got.Origin != "o" || !maps.Equal(got.Messages, map[string]string{"kept": "KEPT", "new": ""}) {
		t.Fatal(got, err)
	}
}
