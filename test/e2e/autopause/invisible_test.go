package autopause

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// longSleep outlasts the kubelet's longest check of its own health, which is three minutes.
const longSleep = 200 * time.Second

// history is all that would show that a node or a pod has flapped.
func (c cluster) history() string {
	return c.get("nodes", `.items[*].status.conditions[*].lastTransitionTime`) + "\n" +
		c.Kubectl("get", "pods", "-A", "-l", "run!=late", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.conditions[*].lastTransitionTime} {.status.containerStatuses[*].restartCount}{"\n"}{end}`) +
		c.Kubectl("get", "endpointslices", "-A", "-l", "kubernetes.io/service-name notin (late,kubernetes)", "-o", "jsonpath={.items[*].metadata.generation}") + "\n" +
		c.Kubectl("get", "events", "-A", "--field-selector=reason=NodeNotReady", "-o", "name") +
		c.SSH("systemctl show -P MainPID etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet containerd")
}

// firstCalls each need a different path through the control plane and the kubelet.
var firstCalls = map[string]func(t *testing.T, c cluster){
	"logs": func(t *testing.T, c cluster) { equal(t, "the log", c.Kubectl("logs", "web"), "started\n") },
	"exec": func(t *testing.T, c cluster) {
		equal(t, "the output", c.Kubectl("exec", "web", "--", "cat", "/www/index.html"), "hello\n")
	},
	"port-forward": func(t *testing.T, c cluster) { hello(t, c.stream("port-forward", "web", ":8080").forwarded()) },
	"create": func(t *testing.T, c cluster) {
		name := "late-" + fmt.Sprint(time.Now().UnixNano())
		c.RunPod(name, "sleep 9999", "--labels=run=late")
		equal(t, "the failures to schedule", c.Kubectl("get", "events", "--field-selector=reason=FailedScheduling,involvedObject.name="+name, "-o", "name"), "")
	},
}

func TestNothingShows(t *testing.T) {
	t.Parallel()
	c := start(t)
	const ignore = "labels: {dozekube.io/auto-pause: ignore}"
	// The first loses its connection during the sleep, and keeps trying. The second gets brief thaws.
	c.Apply(pod("labelled", watcher, ignore, "", "") +
		pod("system", watcher, "namespace: kube-system", "hostNetwork: true", "") +
		pod("web", "echo started; "+server, "labels: {app: web}", "", "readinessProbe: {httpGet: {port: 8080}, periodSeconds: 5, timeoutSeconds: 30, failureThreshold: 1}") +
		pod("client", "sleep 9999", "", "", ""))
	c.Kubectl("expose", "pod", "web", "--port=8080")
	c.waitReady("labelled", "web", "client")
	c.waitReady("system", "-n", "kube-system")
	const fetch = "wget -qO- http://web.default.svc.cluster.local:8080"
	harness.Eventually(t, "the Service", func() error { return c.TryKubectl("exec", "client", "--", "sh", "-c", fetch).Err() })
	before := c.history()

	wakes := c.asleep()
	end := time.Now().Add(longSleep)
	c.step("pods that log heavily do not block, and their logs are rotated", func(t *testing.T, c cluster) {
		c.inPod("client", "seq -w 100000 | sed s/^/$(seq -s _ 40)/ >/proc/1/fd/1")
		harness.Eventually(t, "a rotation", func() error {
			return c.TrySSH("", "cd /var/log/pods/default_client_*/main && ls 0.log.2* && [ $(stat -c %s 0.log) -lt 10485760 ]").Err()
		})
		c.inPod("client", "echo 100000 >/proc/1/fd/1")
	})
	c.step("Services and DNS keep serving, and nothing wakes it", func(t *testing.T, c cluster) {
		for time.Now().Before(end) {
			time.Sleep(min(40*time.Second, time.Until(end)))
			equal(t, "the answer", c.inPod("client", fetch), "hello\n")
			c.Must("profile", "list")
			c.Must("usage")
			c.stillAsleep(wakes)
		}
		status := c.Status()
		total, err := time.ParseDuration(status.AutoPause.PausedTotal)
		if err != nil || total < longSleep || status.Code != 0 || status.APIServer != "Paused" {
			t.Fatalf("status: %+v", status)
		}
	})
	c.step("first calls after a long sleep", func(t *testing.T, c cluster) {
		for name, call := range firstCalls {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				call(t, cluster{c.With(t)})
			})
		}
	})
	c.step("a new Service resolves", func(t *testing.T, c cluster) {
		c.Kubectl("expose", "pod", "web", "--name=late", "--port=8080")
		harness.Eventually(t, "the name", func() error {
			return c.TryKubectl("exec", "client", "--", "wget", "-qO-", "http://late.default.svc.cluster.local:8080").Err()
		})
	})
	for name, call := range firstCalls {
		c.step(name+" alone as the first call", func(t *testing.T, c cluster) {
			wakes := c.asleep()
			call(t, c)
			c.wokenBy(wakes, "host ")
		})
	}
	c.step("nothing has flapped or restarted", func(t *testing.T, c cluster) {
		equal(t, "the history", c.history(), before)
		equal(t, "the last line logged", c.Kubectl("logs", "client", "--tail=1"), "100000\n")
	})
	c.step("a node that really fails is reported", func(t *testing.T, c cluster) {
		watch := c.stream("get", "nodes", "--watch")
		watch.expect(" Ready")
		c.SSH("systemctl stop kubelet")
		watch.close()
		// Calls that are far apart let it sleep in between, which must not hide the failure.
		harness.Eventually(t, "the node to be NotReady", func() error {
			time.Sleep(3 * interval)
			if nodes := c.Kubectl("get", "nodes"); !strings.Contains(nodes, "NotReady") {
				return fmt.Errorf("%s", nodes)
			}
			return nil
		})
	})
}
