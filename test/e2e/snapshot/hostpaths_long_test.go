//go:build long

package snapshot

import (
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongHostPathsOfTheSecondRelease(t *testing.T) {
	h := harness.New(t)
	old := h.With(t)
	old.Binary = harness.Released(t, "3b77749")
	old.Start()
	useHostPaths(old)
	writeHostFiles(old, "saved")
	old.Must("snapshot", "save", "released")
	writeHostFiles(old, "later")

	h.Step("they are in a snapshot before any start", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "save", "ours")
	})
	h.Step("they outlast the container", func(t *testing.T, h *harness.H) {
		h.Start("--memory=3g")
		wantHostFiles(t, h, "later")
	})
	h.Step("the release's snapshot leaves alone what it never held", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "restore", "released")
		equal(t, "the files", inPod(h, "cat /v/data/file /v/mnt/file /v/lib/file"), "saved\nlater\nlater")
	})
	h.Step("they outlast a container that was removed, or killed and replaced", func(t *testing.T, h *harness.H) {
		// As process 1 it ignores the request to stop, and so outlasts the kubelet.
		h.Kubectl("run", "deaf", "--image", harness.Busybox, "--", "sleep", "infinity")
		h.InPod("deaf", "true")
		h.SSH("echo 1 >/removed")
		harness.Engine(t, "stop", h.Profile)
		harness.Engine(t, "rm", h.Profile)
		h.Start()
		h.SSH("echo 2 >/killed")
		harness.Engine(t, "kill", h.Profile)
		h.Start("--memory=4g")
		equal(t, "the files", h.SSH("cat /removed /killed"), "1\n2")
	})
	shared := sharedFolder(t)
	h.Step("start mends a node on which the release could not mount /data", func(t *testing.T, h *harness.H) {
		h.Must("delete")
		old := old.With(t)
		old.Start("--mount-string", shared+":/data/share")
		old.Must("snapshot", "restore", "released")
		inPod(old, "test ! -e /v/data/file && echo since >/v/data/since")
		h.Start()
		equal(t, "the files", inPod(h, "cat /v/data/file /v/data/since"), "saved\nsince")
	})
	h.Step("a restore leaves a folder alone that the snapshot's cluster did not mount", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "restore", "ours")
		wantHostFiles(t, h, "later")
		equal(t, "the mounted folder, and failed units", h.SSH("cat /data/share/mine; systemctl -q --failed"), "mine")
	})
}
