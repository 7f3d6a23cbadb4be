package snapshot

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestSizesAddUpToTheStore(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	store(h, "a", seeds(0, 8, 1)...)
	store(h, "b", seeds(0, 10, 1)...)
	want := func(mibs map[string]int64) {
		t.Helper()
		var listed []struct {
			Name        string
			StoredBytes int64
		}
		check(t, json.Unmarshal([]byte(h.Must("snapshot", "list", "-o", "json")), &listed))
		var total int64
		for _, s := range listed {
			if total += s.StoredBytes; s.StoredBytes/mib != mibs[s.Name] {
				t.Errorf("snapshot %s has %d bytes, want %d MiB", s.Name, s.StoredBytes, mibs[s.Name])
			}
		}
		if held := size(filepath.Join(h.Home, "snapshots")); int(total/mib) != held {
			t.Errorf("the sizes add up to %d bytes, and the store holds %d MiB", total, held)
		}
	}
	want(map[string]int64{"a": 8, "b": 2})
	want(map[string]int64{"a": 8, "b": 2}) // From what was remembered.
	h.Must("snapshot", "delete", "a")
	want(map[string]int64{"b": 10})
	h.Must("snapshot", "delete", "b")
	if left, _ := filepath.Glob(filepath.Join(h.Home, "snapshots", ".data", "dozekube-sizes")); left != nil {
		t.Errorf("left %v", left)
	}
}
