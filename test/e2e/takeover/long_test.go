//go:build long && linux

package takeover

import (
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongARestoreOfTheReleasesFileOnAFullDisk(t *testing.T) {
	h := harness.New(t)
	h.SmallDisk(h.Home, 600)
	file, _ := filepath.Abs("testdata/" + withSnapshots + "/filled.snapshot")
	fromStored(t, h, file)
	h.Must("snapshot", "import", file)
	inPod(h, "head -c 200000000 /dev/urandom >/claim/big")
	h.Must("snapshot", "save", "big")
	inPod(h, "rm /claim/big; echo work >/claim/file")
	h.FillDisk(h.Home)

	h.Step("with no room for the undo point, nothing changes", func(t *testing.T, h *harness.H) {
		for _, command := range [][]string{{"snapshot", "restore", "filled"}, {"snapshot", "save", "more"}} {
			r := h.Run(command...)
			contains(t, r.Stderr, "no space left", "dozekube snapshot delete")
			if r.Code == 0 {
				t.Fatal(r)
			}
		}
		h.Must("status")
		contains(t, inPod(h, "cat /claim/file"), "work")
	})
	h.Step("once a snapshot is deleted, it runs", func(t *testing.T, h *harness.H) {
		h.FillDisk(h.Home)
		h.Must("snapshot", "delete", "big")
		h.Must("snapshot", "restore", "filled")
		holdsStored(t, h)
	})
}

// lastOnDebian12 is the commit of the last release whose nodes ran Debian 12.
const lastOnDebian12 = "ca26a8b"

func TestLongASnapshotFromDebian12(t *testing.T) {
	h := harness.New(t)
	old := h.With(t)
	old.Binary = harness.Released(t, lastOnDebian12)
	old.Start("--auto-pause-interval=1h")
	workload, _ := filepath.Abs("testdata/" + withSnapshots + "/project/workload.yaml")
	old.Kubectl("apply", "-f", workload)
	inPod(old, "echo saved | tee /claim/file /host/file")
	old.SSH(scatterFiles)
	old.Must("snapshot", "save", "filled")
	old.Must("stop")

	h.Start()
	replaceContainer(t, h)
	inPod(h, "rm /claim/file /host/file")
	h.SSH("rm " + scattered)
	h.Must("snapshot", "restore", "filled")
	contains(t, inPod(h, "cat /claim/file /host/file"), "saved\nsaved\n")
	holdsScattered(t, h)
}
