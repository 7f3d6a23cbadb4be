package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAStreamThatFailsLeavesTheFile(t *testing.T) {
	dir := t.TempDir()
	path, cut := filepath.Join(dir, "app.tar"), errors.New("cut short")
	for _, step := range []struct {
		text, want string
		err        error
	}{{"first", "first", nil}, {"half", "first", cut}, {"second", "second", nil}} {
		err := Stream(path, 0o644, func(w io.Writer) error {
			_, err := io.WriteString(w, step.text)
			return errors.Join(err, step.err)
		})
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); !errors.Is(err, step.err) || string(got) != step.want || len(entries) != 1 {
			t.Errorf("after %q: the file has %q, the folder %v, and the error is %v", step.text, got, entries, err)
		}
	}
	if err := Stream(dir, 0o644, func(io.Writer) error { return nil }); err == nil {
		t.Error("a folder was replaced")
	}
}
