package harness

import (
	"fmt"
	"strconv"
	"strings"
)

// Memory adds up the proportional set sizes of all the first node's processes, in MiB.
// The cgroup's own count would depend on which node first read a shared file.
func (h *H) Memory() float64 {
	h.T.Helper()
	out := h.SSH(`cat /proc/[0-9]*/smaps_rollup 2>/dev/null | awk '$1 == "Pss:" { sum += $2 } END { print sum }'`)
	kib, err := strconv.ParseFloat(strings.TrimSpace(out), 64)
	if err != nil {
		h.T.Fatal(err)
	}
	return kib / 1024
}

// WaitReleased returns the status once the sleeping cluster has given its memory back.
func (h *H) WaitReleased() (status Status) {
	h.T.Helper()
	Eventually(h.T, "the memory to be released", func() error {
		if status = h.Status(); !status.AutoPause.MemoryReleased || status.AutoPause.State != "Paused" {
			return fmt.Errorf("%+v", status.AutoPause)
		}
		return nil
	})
	return status
}
