package snapshot

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const mib = 1 << 20

// released is a small snapshot, as a file.
var released = filepath.Join(harness.Root(), "test", "e2e", "takeover", "testdata", "3b77749", "filled.snapshot")

// restic runs on the home's store.
func restic(h *harness.H, dir string, args ...string) string {
	h.T.Helper()
	harness.StandIns(h.T, "restic")
	cmd := exec.Command(filepath.Join(harness.Cache(), "stand-in", "linux-"+runtime.GOARCH, "restic", "restic"),
		append([]string{"--repo", filepath.Join(h.Home, "snapshots", ".data"), "--insecure-no-password", "--no-cache", "--quiet"}, args...)...)
	cmd.Dir = dir
	r := harness.Finish(cmd)
	check(h.T, r.Err())
	return r.Stdout
}

// store adds a snapshot with no cluster. Its data is a MiB of noise for each seed.
func store(h *harness.H, name string, seeds ...int) {
	h.T.Helper()
	h.Must("snapshot", "import", released, "--name", name)
	dir, noise := h.T.TempDir(), make([]byte, mib)
	for _, seed := range seeds {
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(noise)
		check(h.T, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%03d", seed)), noise, 0o600))
	}
	var saved struct {
		ID string `json:"snapshot_id"`
	}
	check(h.T, json.Unmarshal([]byte(restic(h, dir, "backup", "--json", ".")), &saved))
	path := filepath.Join(h.Home, "snapshots", h.Profile, name+".json")
	description, err := os.ReadFile(path)
	var snap struct {
		Nodes []struct{ Data struct{ ID string } }
	}
	check(h.T, err)
	check(h.T, json.Unmarshal(description, &snap))
	check(h.T, os.WriteFile(path, []byte(strings.Replace(string(description), snap.Nodes[0].Data.ID, saved.ID, 1)), 0o600))
}

func seeds(from, to, step int) (all []int) {
	for ; from < to; from += step {
		all = append(all, from)
	}
	return all
}

// size is that of the files under dir, in MiB. They may come and go meanwhile.
func size(dir string) int {
	var total int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				total += info.Size()
			}
		}
		return nil
	})
	return int(total / mib)
}

func wantSize(t *testing.T, dir string, most int) {
	t.Helper()
	if got := size(dir); got > most {
		t.Errorf("%s holds %d MiB, want at most %d", dir, got, most)
	}
}

func TestDeleteOnAFullDisk(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.SmallDisk(h.Home, 200)
	snapshots := filepath.Join(h.Home, "snapshots")
	store(h, "both", seeds(0, 40, 1)...)
	store(h, "half", seeds(0, 40, 2)...)
	store(h, "big", seeds(100, 150, 1)...)
	store(h, "small", seeds(200, 204, 1)...)

	h.Step("it needs no free block at all", func(t *testing.T, h *harness.H) {
		filler, before := h.FillDisk(h.Home), size(snapshots)
		// With a second name, the small files that go first free nothing. So it is when another program takes each block.
		held := filepath.Join(h.Home, "held")
		check(t, os.Mkdir(held, 0o700))
		for _, pattern := range []string{h.Profile + "/*", ".data/snapshots/*", ".data/index/*"} {
			paths, _ := filepath.Glob(filepath.Join(snapshots, pattern))
			for _, path := range paths {
				check(t, os.Link(path, filepath.Join(held, filepath.Base(path))))
			}
		}
		h.Must("snapshot", "delete", "small")
		wantSize(t, snapshots, before-3)
		check(t, os.RemoveAll(held))
		check(t, os.Remove(filler))
	})
	h.Step("it frees what shares packs with another snapshot", func(t *testing.T, h *harness.H) {
		check(t, os.Remove(filepath.Join(snapshots, h.Profile, "both.json")))
		h.FillDisk(h.Home)
		h.Must("snapshot", "delete", "big")
		wantSize(t, snapshots, 23)
		equal(t, "the snapshots", names(t, h), "half")
		restic(h, "", "check", "--read-data")
	})
	h.Step("an import says what to do, and an export to another disk works", func(t *testing.T, h *harness.H) {
		filler := h.FillDisk(h.Home)
		h.Fails(1, []string{"snapshot", "import", released}, "no space left", "dozekube snapshot delete")
		h.Must("snapshot", "export", "half", "half")
		h.Must("snapshot", "delete", "half")
		wantSize(t, snapshots, 0)
		check(t, os.Remove(filler))
		h.Must("snapshot", "import", "half")
	})
}

// killWhen kills a command once dir has grown to the given MiB.
func killWhen(t *testing.T, cmd *exec.Cmd, dir string, grown int) {
	t.Helper()
	check(t, cmd.Start())
	for began := time.Now(); size(dir) < grown && time.Since(began) < time.Minute; {
		time.Sleep(time.Millisecond)
	}
	_ = cmd.Process.Kill()
	if cmd.Wait() == nil {
		t.Fatal("the command ended before it was killed")
	}
}

func TestKilledImportsAndExportsLeaveNothing(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	store(h, "big", seeds(0, 60, 1)...)
	h.Must("snapshot", "export", "big", "file")

	for _, disk := range []string{"the same disk", "another disk"} {
		h.Step("an export to "+disk, func(t *testing.T, h *harness.H) {
			out := filepath.Join(h.Dir, disk)
			if check(t, os.Mkdir(out, 0o700)); disk == "another disk" {
				other := harness.New(t)
				other.SmallDisk(out, 100)
			}
			before := size(h.Dir)
			killWhen(t, h.Command("snapshot", "export", "big", filepath.Join(out, "file")), h.Dir, before+10)
			h.Must("profile", "list")
			if left, _ := os.ReadDir(out); len(left) > 0 {
				t.Errorf("left %v", left)
			}
			wantSize(t, h.Dir, before)
		})
	}
	h.Step("an import, on a disk with room for the file only once", func(t *testing.T, _ *harness.H) {
		other, file := harness.New(t), filepath.Join(h.Dir, "file")
		other.SmallDisk(other.Home, 70)
		killWhen(t, other.Command("snapshot", "import", file), other.Home, 20)
		other.Must("profile", "list")
		wantSize(t, other.Home, 0)
		other.Must("snapshot", "import", file)
		restic(other, "", "check", "--read-data")
	})
	h.Step("an import adds nothing that the store has", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "import", "file", "--name", "again")
		wantSize(t, h.Home, 64)
	})
}
