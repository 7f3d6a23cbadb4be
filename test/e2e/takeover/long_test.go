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
