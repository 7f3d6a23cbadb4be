package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// SmallDisk mounts a disk of its own at dir until the test ends. That needs root, and the test is skipped without.
func (h *H) SmallDisk(dir string, mib int) {
	h.T.Helper()
	if os.Geteuid() != 0 {
		h.T.Skip("only root can mount a disk to fill")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		h.T.Fatal(err)
	}
	h.must(Finish(exec.Command("mount", "-t", "tmpfs", "-o", "size="+strconv.Itoa(mib)+"m", "small", dir)))
	h.T.Cleanup(func() {
		h.cleanUp()
		h.must(Finish(exec.Command("umount", "--lazy", dir))) // A program that was killed may still be closing its files.
	})
}

// FillDisk takes all that is free on the small disk at dir, and returns the path of the file that holds it.
func (h *H) FillDisk(dir string) string {
	h.T.Helper()
	file, err := os.OpenFile(filepath.Join(dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		h.T.Fatal(err)
	}
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	return file.Name()
}
