package harness

import "strings"

// MainJob checks a cluster that was started with auto-pause: a pod runs, the cluster
// sleeps, one call wakes it, and a new interval is live when the command returns.
func (h *H) MainJob() {
	h.T.Helper()
	h.RunPod("main-job", "echo running; sleep 3600")
	h.WaitFrozen()
	if got := h.Kubectl("logs", "main-job"); strings.TrimSpace(got) != "running" {
		h.T.Errorf("kubectl logs on the sleeping cluster got %q", got)
	}
	h.Must("addons", "configure", "auto-pause", "--set", "interval=7s")
	if got := h.Status().AutoPause.Interval; got != "7s" {
		h.T.Errorf("the daemon's interval is %q", got)
	}
	h.WaitFrozen()
}
