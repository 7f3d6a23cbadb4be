package memory

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
)

const maps = `00400000-00500000 r-xp 00000000 fd:01 77 /usr/bin/a program
00500000-00600000 r--p 00100000 fd:01 77 /usr/bin/a program
00600000-00601000 rw-p 00200000 fd:01 77 /usr/bin/a program
10000000-10001000 r--s 00000000 fd:01 78 /data/db
20000000-70000000 rw-p 00000000 00:00 0
70000000-7f000000 ---p 00000000 00:00 0
`

func TestARunningProcessKeepsItsData(t *testing.T) {
	program := []span{{0x400000, 0x100000}, {0x500000, 0x100000}}
	if got := spans(maps, false); !slices.Equal(got, program) {
		t.Errorf("running: got %x, want %x", got, program)
	}
	all := slices.Concat(program, []span{{0x600000, 0x1000}, {0x10000000, 0x1000}, {0x20000000, 1 << 30}, {0x60000000, 0x10000000}})
	if got := spans(maps, true); !slices.Equal(got, all) {
		t.Errorf("frozen: got %x, want %x", got, all)
	}
}

// cgroup makes a folder that has the given files.
func cgroup(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestInUseFollowsTheHeap(t *testing.T) {
	root := t.TempDir()
	cgroup(t, filepath.Join(root, "a", "b"), map[string]string{"cgroup.procs": "0\n" + strconv.Itoa(os.Getpid()) + "\n"})
	before := InUse(root, filepath.Join(root, "gone"))
	heap := make([]byte, 64<<20)
	for i := range heap {
		heap[i] = 1
	}
	if grown := InUse(root) - before; before <= 0 || grown < 48<<20 {
		t.Errorf("it began at %d and grew by %d", before, grown)
	}
	runtime.KeepAlive(heap)
}

func TestOnlyAFrozenCgroupIsReclaimed(t *testing.T) {
	for events, steps := range map[string]int{"frozen 1\n": 3, "frozen 0\n": 0} {
		dir := cgroup(t, t.TempDir(), map[string]string{"cgroup.events": events, "memory.current": strconv.Itoa(2*step+1) + "\n", "memory.reclaim": ""})
		err := PageOut(t.Context(), dir)
		if got := len(read(dir, "memory.reclaim")) / len(strconv.Itoa(step)); err != nil || got != steps {
			t.Errorf("%q: %d steps, want %d (%v)", events, got, steps, err)
		}
	}
}
