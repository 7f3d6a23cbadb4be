//go:build long

package autopause

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// lasting is what must be the same after a release. Unlike history, it lets the stateless units restart.
func (c cluster) lasting() string {
	c.T.Helper()
	history := c.history()
	return history[:strings.LastIndex(history, c.SSH("systemctl show -P MainPID etcd"))] + c.SSH("systemctl show -P MainPID etcd kubelet containerd pod-reaper")
}

// restored checks that every unit runs again, and that the API server alone has its port.
func (c cluster) restored() {
	c.T.Helper()
	c.SSH("for unit in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do timeout 120 sh -c \"until systemctl -q is-active $unit; do sleep 0.2; done\" || exit; done")
	equal(c.T, "the other listeners", c.SSH("ss -Hltnp 'sport = 8443' | { grep -v kube-apiserver || true; }"), "")
}

func TestLongMemoryIsGivenBack(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.RunPod("web", server)
	c.Kubectl("expose", "pod", "web", "--port=8080")
	before := c.lasting()
	c.asleep()
	frozen, measured := c.Status().AutoPause, c.Gauge().Memory()
	equal(t, "whether memory is released by default", frozen.MemoryReleased, false)

	c.configure("release-memory-after=1s")
	wakes := c.released()
	// Other clusters share the programs' pages, so the benchmark holds the exact target.
	if reported, now := c.Status().AutoPause.MemoryBytes, c.Gauge().Memory(); reported <= 0 || reported > frozen.MemoryBytes/2 || now > measured/2 {
		t.Errorf("status reports %d bytes after %d, and the node has %.0f MiB after %.0f MiB", reported, frozen.MemoryBytes, now, measured)
	}
	equal(t, "the answer", c.inPod("web", "wget -qO- http://web.default.svc.cluster.local:8080"), "hello\n")
	c.stillAsleep(wakes)

	equal(t, "the output", c.Kubectl("exec", "web", "--", "cat", "/www/index.html"), "hello\n")
	c.configure("release-memory-after=never")
	c.restored()
	equal(t, "the history", c.lasting(), before)
}

// startReleasing returns a cluster that gives its memory back a second after it falls asleep.
func startReleasing(t *testing.T, args ...string) cluster {
	c := start(t, args...)
	c.configure("release-memory-after=1s")
	return c
}

// ownUnit stands for an addon's daemon that freezes with the components and needs one of them.
const ownUnit = "systemd-run --unit=own --slice=kube.slice --property=Requires=kube-apiserver.service sleep infinity"

func TestLongEveryCallerWakesAReleasedCluster(t *testing.T) {
	t.Parallel()
	c := startReleasing(t, "--nodes=2")
	worker := c.Status().Nodes[1].Name
	c.Apply(pod("near", "sleep 9999", "", "nodeName: "+c.Profile, "") + pod("far", "sleep 9999", "", "nodeName: "+worker, ""))
	c.waitReady("near", "far")
	c.SSH(ownUnit)
	const ownPID = "systemctl show -P MainPID own"
	before := c.lasting() + c.SSH(ownPID)

	// Each is a single request, whose answer shows who the API server took the caller for.
	const account = "system:serviceaccount:default:default"
	whoami := func(node, name string) string {
		return c.SSHOn(node, fmt.Sprintf("crictl exec $(crictl ps -q --label io.kubernetes.pod.name=%s) /node/kubectl create --raw %s -f /review", name, reviews))
	}
	for _, name := range []string{"near", "far"} {
		c.Kubectl("exec", name, "--", "sh", "-c", "echo '"+review+"' >/review")
	}
	fromHost := func() string {
		cmd := c.KubectlCommand("create", "--raw", reviews, "-f", "-")
		cmd.Stdin = strings.NewReader(review)
		r := harness.Finish(cmd)
		return r.Stdout + r.Stderr
	}
	admin := c.Kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}")
	for name, caller := range map[string]struct {
		call func() string
		user string
	}{
		"the host":                {fromHost, admin},
		"a pod":                   {func() string { return whoami(c.Profile, "near") }, account},
		"a pod on the other node": {func() string { return whoami(worker, "far") }, account},
	} {
		c.step(name, func(t *testing.T, c cluster) {
			wakes := c.released()
			harness.Eventually(t, "the worker to release its memory", func() error {
				return c.TrySSH(worker, `auto-pause status | grep -q '"MemoryReleased":true'`).Err()
			})
			c.stillAsleep(wakes)
			if answer := caller.call(); !strings.Contains(answer, `"username":"`+caller.user+`"`) {
				t.Fatalf("want an answer for %s: %s", caller.user, answer)
			}
		})
	}
	c.step("one short call is acted on", func(t *testing.T, c cluster) {
		c.released()
		c.Kubectl("create", "deployment", "late", "--image", harness.Busybox, "--", "sleep", "9999")
		c.released()
		equal(t, "the ready replicas", c.get("deployment/late", ".status.readyReplicas"), "1")
		c.Kubectl("delete", "deployment", "late", "--cascade=foreground")
	})
	c.step("a CronJob runs on time", func(t *testing.T, c cluster) {
		at := time.Now().UTC().Add(5 * time.Minute).Truncate(time.Minute)
		c.Kubectl("create", "cronjob", "nightly", "--image", harness.Busybox, "--schedule", at.Format("4 15 * * *"), "--", "true")
		wakes := c.released()
		time.Sleep(time.Until(at))
		c.wokenBy(wakes, "cronjob default/nightly")
		equal(t, "the API server's state when the Job was due", c.SSH("systemctl is-active kube-apiserver"), "active\n")
		c.released()
		equal(t, "the Job's successes", c.get("jobs", ".items[*].status.succeeded"), "1")
		c.Kubectl("delete", "cronjob", "nightly", "--cascade=foreground")
	})
	equal(t, "the history", c.lasting()+c.SSH(ownPID), before)
}

// Clients that must list anew after each start of the API server would wait twice as long each time.
func TestLongReleasesInARowLeaveWatchesWhole(t *testing.T) {
	t.Parallel()
	c := startReleasing(t)
	const relists = "journalctl -u kubelet -o cat | grep -c 'Listing and watching.*Pod' || true"
	c.SSH("sed -i 's|^ExecStart=\\(.*kubelet\\)|ExecStart=\\1 --vmodule=reflector=4|' /etc/systemd/system/kubelet.service; systemctl daemon-reload; auto-pause keep-awake </dev/null; systemctl restart kubelet")
	var first string
	for round := range 6 {
		c.released()
		t.Logf("a pod ran after %s", harness.Time(func() { c.RunPod(fmt.Sprint("pod-", round), "sleep 9999") }))
		if round == 0 {
			first = c.SSH(relists)
		}
	}
	if first == "0\n" {
		t.Fatal("the kubelet does not log its lists")
	}
	equal(t, "how often the kubelet listed its pods", c.SSH(relists), first)
}

const (
	reviews = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	review  = `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`
)

func TestLongAReleasedClusterTakesEveryCommandAndFailure(t *testing.T) {
	t.Parallel()
	c := startReleasing(t)
	c.RunPod("web", server)
	before := c.lasting()
	// after runs something on a released cluster, which must then work.
	after := func(name string, do func(c cluster)) {
		c.step(name, func(t *testing.T, c cluster) {
			c.released()
			do(c)
			equal(t, "the output", c.Kubectl("exec", "web", "--", "cat", "/www/index.html"), "hello\n")
			c.restored()
		})
	}
	after("pause", func(c cluster) {
		c.Must("pause")
		equal(c.T, "the exit code of status", c.Status().Code, 2)
		c.Must("unpause")
	})
	after("unpause", func(c cluster) { c.Must("unpause") })
	after("start", func(c cluster) { c.Must("start") })
	after("the daemon restarts", func(c cluster) { c.SSH("systemctl restart auto-pause") })
	after("the daemon is killed", cluster.killDaemon)
	// starting returns when a wake has begun to start the API server.
	starting := func(c cluster) {
		c.SSH(`bash -c 'exec 3<>/dev/tcp/127.0.0.1/8443'; until systemctl show -P ActiveState kube-apiserver | grep -q ^activ; do sleep 0.05; done`)
	}
	after("the daemon is killed during the start", func(c cluster) { starting(c); c.killDaemon() })
	after("a node with no IPv6", func(c cluster) {
		c.Must("unpause")
		c.SSH("ip -6 address flush dev lo; systemctl restart kube-apiserver")
		c.released()
	})
	c.step("a connection from the host is never cut", func(t *testing.T, c cluster) {
		forward := c.stream("port-forward", "web", ":8080")
		address := forward.forwarded()
		harness.Eventually(t, "status to name the connection", func() error {
			if s := c.Status().AutoPause; s.State != "Paused" || !s.MemoryReleased && s.MemoryKeptBy != "an open connection from the host" {
				return fmt.Errorf("%+v", s)
			}
			return nil
		})
		hello(t, address)
	})
	equal(t, "the history", c.lasting(), before)

	after("the daemon's program is gone", func(c cluster) {
		c.SSH("cd /opt/dozekube/bin; mv auto-pause auto-pause.away; kill -KILL $(systemctl show -P MainPID auto-pause)")
		c.restored()
		c.SSH("cd /opt/dozekube/bin; mv auto-pause.away auto-pause")
		harness.Eventually(c.T, "the API", func() error { return c.TryKubectl("get", "--raw=/readyz").Err() })
	})
	after("stop and start", func(c cluster) {
		c.Must("stop")
		equal(c.T, "the exit code of status", c.Status().Code, 7)
		c.Must("start")
		harness.Eventually(c.T, "the pod", func() error { return c.TryKubectl("exec", "web", "--", "ls", "/www/index.html").Err() })
	})
	reboot := func(c cluster) {
		harness.Engine(c.T, "restart", "--time=0", c.Profile)
		harness.Eventually(c.T, "the pod", func() error { return c.TryKubectl("exec", "web", "--", "ls", "/www/index.html").Err() })
	}
	after("the engine restarts", reboot)
	after("the engine restarts during the start", func(c cluster) { starting(c); reboot(c) })
	after("disable", func(c cluster) { c.Must("addons", "disable", "auto-pause") })
}
