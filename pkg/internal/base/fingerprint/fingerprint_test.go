package fingerprint

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/dozekube/dozekube/internal/testos"
)

func TestATreeChangesWithWhatItHoldsAndNothingElse(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	sum := func() string {
		s := New()
		s.Tree(dir)
		return s.String()
	}
	later := time.Now().Add(time.Hour)
	for _, step := range []struct {
		name    string
		do      func() error
		changes bool
	}{
		{"a new file", func() error { return os.WriteFile(at("a"), []byte("1"), 0o644) }, true},
		{"an edit of the same size", func() error { return os.WriteFile(at("a"), []byte("2"), 0o644) }, true},
		{"a checkout of the same text", func() error { return os.Chtimes(at("a"), later, later) }, false},
		{"a new mode", func() error { return os.Chmod(at("a"), 0o755) }, runtime.GOOS != "windows"},
		{"a new name", func() error { return os.Rename(at("a"), at("b")) }, true},
		{"git's own", func() error { return os.WriteFile(at(".git"), nil, 0o644) }, false},
		{"a link in a circle", func() error { testos.NeedLinks(t); return os.Symlink(dir, at("circle")) }, false},
		{"a link to an empty folder", func() error { return os.Symlink(outside, at("shared")) }, false},
		{"a file behind that link", func() error { return os.WriteFile(filepath.Join(outside, "large"), make([]byte, maxRead+1), 0o644) }, true},
		{"a large file's time", func() error { return os.Chtimes(at("shared/large"), later, later) }, true},
	} {
		before := sum()
		if err := step.do(); err != nil {
			t.Fatal(err)
		}
		if changed := sum() != before; changed != step.changes {
			t.Errorf("%s: changed is %t", step.name, changed)
		}
	}
}
