package autopause

import (
	"errors"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func (c cluster) answers() {
	c.T.Helper()
	equal(c.T, "the answer", c.Kubectl("get", "namespace", "default", "-o", "name"), "namespace/default\n")
}

func (c cluster) podsFrozen() bool {
	c.T.Helper()
	return c.cgroupFrozen("kubepods.slice")
}

func (c cluster) cgroupFrozen(name string) bool {
	c.T.Helper()
	return strings.Contains(c.SSH("cd /sys/fs/cgroup; [ ! -d unified ] || cd unified; cat "+name+"/cgroup.events"), "frozen 1")
}

// killDaemon returns when systemd has started another.
func (c cluster) killDaemon() {
	c.T.Helper()
	c.SSH(`old=$(systemctl show -P MainPID auto-pause); kill -KILL $old
		until [ "$(systemctl show -P MainPID auto-pause)" != $old ] && systemctl -q is-active auto-pause; do sleep 0.2; done`)
}

func (c cluster) keepReadyMarkIsGone() {
	c.T.Helper()
	harness.Eventually(c.T, "the node's mark to go", func() error {
		if c.get("nodes", `.items[0].metadata.annotations.dozekube\.io/keep-ready`) == "asleep" {
			return errors.New("it is still marked as asleep")
		}
		return nil
	})
}

// testFailures ends with the cluster stopped and the addon off.
func testFailures(c cluster) {
	c.step("the daemon is killed", func(t *testing.T, c cluster) {
		c.asleep()
		c.SSH("kill -KILL $(systemctl show -P MainPID auto-pause)")
		c.answers()
	})
	c.step("the daemon cannot start", func(t *testing.T, c cluster) {
		c.asleep()
		c.SSH("cd /opt/dozekube/bin; mv auto-pause auto-pause.away; kill -KILL $(systemctl show -P MainPID auto-pause)")
		c.answers()
		equal(t, "the output", c.Kubectl("exec", "web", "--", "echo", "thawed"), "thawed\n")
		c.SSH("cd /opt/dozekube/bin; mv auto-pause.away auto-pause")
		c.asleep()
	})
	c.step("control is on a Unix socket for root", func(t *testing.T, c cluster) {
		equal(t, "the socket", c.SSH("stat -c '%F %a %U' /run/dozekube/auto-pause.sock"), "socket 600 root\n")
		equal(t, "its ports", c.SSH("ss -Hlntup | { grep auto-pause || true; }"), "")
	})
	c.step("reconfiguring cuts no connection", func(t *testing.T, c cluster) {
		session := c.stream("exec", "-i", "web", "--", "sh", "-c", "echo open; cat")
		session.expect("open")
		c.configure("scope=control-plane")
		if _, err := session.input.Write([]byte("still open\n")); err != nil {
			t.Fatal(err)
		}
		session.expect("still open")
	})
	c.step("a pause by hand outlasts the daemon", func(t *testing.T, c cluster) {
		c.asleep()
		c.Must("pause")
		equal(t, "whether pods are frozen", c.podsFrozen(), false)
		c.Must("pause", "-A")
		c.killDaemon()
		if r := c.TryKubectl("get", "--raw=/version", "--request-timeout=2s"); r.Code == 0 || !c.Frozen() || !c.podsFrozen() {
			t.Fatalf("the pause did not hold: %s", r)
		}
		equal(t, "the exit code of status", c.Status().Code, 2)
		c.Fails(11, []string{"addons", "disable", "pod-reaper"}, "dozekube unpause")
		c.Must("unpause")
		c.answers()
		equal(t, "whether pods are frozen", c.podsFrozen(), false)
	})
	c.step("other addons' commands wake it", func(t *testing.T, c cluster) {
		c.asleep()
		c.Must("addons", "configure", "pod-reaper", "--set", "concurrency=2")
	})
	c.step("starting a component wakes it", func(t *testing.T, c cluster) {
		watch := c.stream("get", "nodes", "--watch")
		watch.expect("Ready")
		c.SSH("systemctl stop pod-reaper")
		watch.close()
		wakes := c.asleep()
		c.SSH("systemctl start pod-reaper")
		c.wokenBy(wakes, "a unit starting")
	})
	c.step("the engine restarts during a sleep", func(t *testing.T, c cluster) {
		c.asleep()
		harness.Engine(t, "restart", "--time=0", c.Profile)
		harness.Eventually(t, "the cluster to come back", func() error { return c.TryKubectl("exec", "web", "--", "true").Err() })
		c.keepReadyMarkIsGone()
	})
	c.step("disable, then pause by hand, then stop", func(t *testing.T, c cluster) {
		c.asleep()
		c.Must("addons", "disable", "auto-pause")
		equal(t, "whether it is frozen", c.Frozen(), false)
		c.keepReadyMarkIsGone()
		c.Must("pause")
		equal(t, "whether it is frozen", c.Frozen(), true)
		c.Must("unpause")
		c.keepReadyMarkIsGone()
		c.Must("pause", "-A")
		c.Must("stop")
		equal(t, "the exit code of status", c.Status().Code, 7)
	})
}
