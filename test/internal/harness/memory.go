package harness

import "fmt"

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
