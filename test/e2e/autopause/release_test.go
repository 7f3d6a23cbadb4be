package autopause

import (
	"strings"
	"testing"
)

// lasting is what must be the same after a release. Unlike history, it lets the stateless units restart.
func (c cluster) lasting() string {
	c.T.Helper()
	history := c.history()
	return history[:strings.LastIndex(history, c.SSH("systemctl show -P MainPID etcd"))] + c.SSH("systemctl show -P MainPID etcd kubelet containerd pod-reaper")
}

// released waits for a release, and returns the number of wakes so far.
func (c cluster) released() int {
	c.T.Helper()
	status := c.WaitReleased()
	if status.Code != 0 || status.APIServer != "Paused" || status.Kubelet != "Paused" {
		c.T.Fatalf("status: %+v", status)
	}
	return c.asleep()
}

// restored checks that every unit runs again, and that the API server alone has its port.
func (c cluster) restored() {
	c.T.Helper()
	c.SSH("for unit in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do timeout 120 sh -c \"until systemctl -q is-active $unit; do sleep 0.2; done\" || exit; done")
	equal(c.T, "the other listeners", c.SSH("ss -Hltnp 'sport = 8443' | { grep -v kube-apiserver || true; }"), "")
}

func TestMemoryIsGivenBack(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.RunPod("web", server)
	c.Kubectl("expose", "pod", "web", "--port=8080")
	before := c.lasting()
	c.asleep()
	frozen, measured := c.Status().AutoPause, c.Memory()
	equal(t, "whether memory is released by default", frozen.MemoryReleased, false)

	c.Must("addons", "configure", "auto-pause", "--set", "release-memory-after=1s")
	wakes := c.released()
	// Other clusters share the programs' pages, so the benchmark holds the exact target.
	if reported, now := c.Status().AutoPause.MemoryBytes, c.Memory(); reported <= 0 || reported > frozen.MemoryBytes/2 || now > measured/2 {
		t.Errorf("status reports %d bytes after %d, and the node has %.0f MiB after %.0f MiB", reported, frozen.MemoryBytes, now, measured)
	}
	equal(t, "the answer", c.inPod("web", "wget -qO- http://web.default.svc.cluster.local:8080"), "hello\n")
	c.stillAsleep(wakes)

	equal(t, "the output", c.Kubectl("exec", "web", "--", "cat", "/www/index.html"), "hello\n")
	c.Must("addons", "configure", "auto-pause", "--set", "release-memory-after=0")
	c.restored()
	equal(t, "the history", c.lasting(), before)
}
