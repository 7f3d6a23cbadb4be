package core

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestMainJob is the product in one story: start, sleep, wake, and change the interval live.
func TestMainJob(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Start("--auto-pause-interval=5s")

	h.Step("it freezes, and kubectl gets its answer", func(t *testing.T, h *harness.H) {
		contains(t, daemonArguments(h), "--container-runtime=containerd", "--interval=5s")
		h.WaitFrozen()
		status := h.Status()
		if status.Code != 0 || status.APIServer != "Paused" || status.AutoPause.State != "Paused" || !h.Frozen() {
			t.Fatalf("asleep, the status is %+v", status)
		}
		if got := h.Must("kubectl", "get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", "name"); got != "node/"+h.Profile+"\n" {
			t.Fatalf("nodes: %q", got)
		}
		if after := h.Status().AutoPause; after.Wakes != status.AutoPause.Wakes+1 || !strings.HasPrefix(after.LastWokenBy, "host") {
			t.Fatalf("after one call: %+v", after)
		}
	})
	h.Step("the prompt changes the interval while it sleeps", func(t *testing.T, h *harness.H) {
		h.WaitFrozen()
		term := h.Terminal("addons", "configure", "auto-pause")
		term.Expect("interval")
		term.Send("5\r")
		term.Expect("no unit")
		term.Send("20s\r")
		for _, setting := range []string{"scope", "release-memory-after"} {
			term.Expect(setting)
			term.Send("\r")
		}
		if r := term.Wait(); r.Code != 0 {
			t.Fatal(r)
		}
		contains(t, daemonArguments(h), "--interval=20s")
		if got := h.Status().AutoPause.Interval; got != "20s" {
			t.Fatalf("the daemon reports %s", got)
		}
	})
	h.Step("the next pause comes at the new time", func(t *testing.T, h *harness.H) {
		// The pause cannot come sooner than an interval after the call began. The
		// daemon's own countdown shows that it comes no later, however busy this machine is.
		before := time.Now()
		h.Kubectl("get", "namespaces")
		var countdown time.Duration
		harness.Eventually(t, "the countdown", func() (err error) {
			countdown, err = time.ParseDuration(h.Status().AutoPause.PausesIn)
			return err
		})
		if countdown > 20*time.Second {
			t.Fatalf("pauses in %s", countdown)
		}
		h.WaitFrozen()
		idle := time.Since(before)
		t.Logf("seen frozen %s after the last call", idle)
		if idle < 20*time.Second {
			t.Fatalf("froze after %s", idle)
		}
	})
	h.Step("start changes it too, and bad values change nothing", func(t *testing.T, h *harness.H) {
		h.Start("--auto-pause-interval", "2 min")
		contains(t, daemonArguments(h), "--interval=2m0s")
		config := filepath.Join(h.Home, "profiles", h.Profile, "config.json")
		before, _ := os.ReadFile(config)
		for _, bad := range []string{"0s", "-1m", "abc", "5", "", "99999999999999999999h"} {
			h.Fails(14, []string{"start", "--auto-pause-interval=" + bad})
			h.Fails(14, []string{"addons", "configure", "auto-pause", "--set", "interval=" + bad})
		}
		h.Fails(14, args("addons configure auto-pause"), "--set")
		if after, _ := os.ReadFile(config); string(after) != string(before) {
			t.Fatalf("the profile changed:\n%s", after)
		}
		contains(t, daemonArguments(h), "--interval=2m0s")
	})
	h.Step("a plain start does not undo disable", func(t *testing.T, h *harness.H) {
		h.Must("addons", "disable", "auto-pause")
		h.Must("config", "set", "auto-pause-interval", "30s")
		h.Start()
		if h.Status().AutoPause.Enabled {
			t.Fatal("auto-pause is back on")
		}
		h.Must("addons", "enable", "auto-pause")
		contains(t, daemonArguments(h), "--interval=2m0s")
	})
	h.Step("it stops and is deleted while asleep", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
		h.WaitFrozen()
		contains(t, h.Must("logs"), "kube-apiserver.service", "auto-pause.service")
		if !h.Frozen() {
			t.Fatal("logs woke the cluster")
		}
		h.Must("stop")
		h.Start()
		h.WaitFrozen()
		h.Must("delete")
		h.Fails(85, args("status"))
	})
}

// daemonArguments is the command line of the running daemon, as the node's kernel has it.
func daemonArguments(h *harness.H) string {
	h.T.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(h.SSH("systemctl show -p MainPID --value auto-pause.service")))
	if err != nil || pid == 0 {
		h.T.Fatalf("the daemon is not running: %v", err)
	}
	return h.SSH("tr '\\0' ' ' </proc/" + strconv.Itoa(pid) + "/cmdline")
}
