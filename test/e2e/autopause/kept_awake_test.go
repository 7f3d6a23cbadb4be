package autopause

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestSleepsWhenSafeAndWakesWhenNeeded(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.configure("scope=control-plane")
	c.Apply(pod("web", "echo started; until [ -e /tmp/exit ]; do sleep 1; done", "", "", ""))
	c.waitReady("web")

	c.step("open connections from the host", func(t *testing.T, c cluster) {
		session := c.stream("exec", "-i", "web", "--", "sh", "-c", "echo open; cat")
		session.expect("open")
		for _, open := range []struct {
			sign string
			args []string
		}{
			{"started", []string{"logs", "-f", "web"}},
			{"Forwarding", []string{"port-forward", "web", ":8080"}},
			{"web", []string{"get", "pods", "--watch"}},
		} {
			c.keptAwakeBy("host ")
			next := c.stream(open.args...)
			next.expect(open.sign)
			session.close()
			session = next
		}
		c.keptAwakeBy("host ")
		closed := time.Now()
		session.close()
		if c.WaitFrozen(); time.Since(closed) < interval {
			t.Fatalf("asleep %s after the last connection closed", time.Since(closed))
		}
	})
	c.step("a pod's call wakes it", func(t *testing.T, c cluster) {
		wakes := c.asleep()
		equal(t, "the answer", c.inPod("web", "kubectl get pod web -o name"), "pod/web\n")
		c.wokenBy(wakes, "pod default/web")
	})
	c.step("a call from the node itself wakes it", func(t *testing.T, c cluster) {
		wakes := c.asleep()
		c.SSH("kubectl --kubeconfig /etc/dozekube/sleep.kubeconfig get --raw /version")
		c.wokenBy(wakes, "host 127.0.0.1")
	})
	c.step("a container's exit wakes it", func(t *testing.T, c cluster) {
		wakes := c.asleep()
		c.inPod("web", "touch /tmp/exit")
		c.wokenBy(wakes, "pod default/web (a container exited)")
		c.asleep()
		equal(t, "the running container's attempt", c.SSH(`crictl inspect -o go-template --template '{{.status.metadata.attempt}}' $(crictl ps -q --label io.kubernetes.pod.name=web)`), "1\n")
	})
	c.step("pods that start or terminate, and Jobs", func(t *testing.T, c cluster) {
		c.Apply(pod("slow", "sleep 9999", "", "terminationGracePeriodSeconds: 600",
			"readinessProbe: {exec: {command: [test, -e, /tmp/ready]}, periodSeconds: 1, timeoutSeconds: 30}\n"+
				"      lifecycle: {preStop: {exec: {command: [sh, -c, 'until [ -e /tmp/stop ]; do sleep 1; done']}}}"))
		c.waitFor("pod/slow", ".status.phase", "Running")
		c.keptAwakeBy("pod default/slow is starting")
		c.inPod("slow", "touch /tmp/ready")
		c.waitReady("slow")
		c.Kubectl("delete", "pod", "slow", "--wait=false")
		c.keptAwakeBy("pod default/slow is terminating")
		c.inPod("slow", "touch /tmp/stop")
		c.Kubectl("wait", "--for=delete", "--timeout", harness.Patience.String(), "pod/slow")

		c.Kubectl("create", "job", "work", "--image", harness.Busybox, "--", "sh", "-c", "until [ -e /tmp/done ]; do sleep 1; done")
		c.waitFor("job/work", ".status.ready", "1")
		name := c.Kubectl("get", "pods", "-l", "job-name=work", "-o", "jsonpath={.items[0].metadata.name}")
		c.keptAwakeBy("pod default/" + name + " is running a Job")
		c.inPod(name, "touch /tmp/done")
		c.asleep()
		equal(t, "the Job's successes", c.get("job/work", ".status.succeeded"), "1")
	})
	c.step("stuck pods and vanished clients hold it for a time", func(t *testing.T, c cluster) {
		watch := c.stream("get", "pods", "--watch")
		c.Apply(pod("unschedulable", "true", "", "nodeSelector: {no: such}", "") + pod("crashing", "exit 1", "", "", "") +
			pod("operator", watcher, "", "", "") + pod("on-node", watcher, "", "hostNetwork: true", ""))
		c.Kubectl("run", "bad-image", "--image=example.test/none:1", "--image-pull-policy=Never")
		c.heldBy("pod default/unschedulable is failing", "pod default/bad-image is failing", "pod default/crashing is failing")
		c.waitReady("operator", "on-node")
		for _, name := range []string{"operator", "on-node"} {
			harness.Eventually(t, "the watch of "+name, func() error {
				if r := c.TryKubectl("logs", name); !strings.Contains(r.Stdout, "kube-root-ca.crt") {
					return fmt.Errorf("%s", r)
				}
				return nil
			})
		}
		c.heldBy("pod default/operator", "pod default/on-node")
		c.suggests("scope=controllers")

		c.Kubectl("delete", "pod", "on-node")
		c.SSH("iptables -t raw -I PREROUTING -j DROP -s " + c.get("pod/operator", ".status.podIP"))
		c.Kubectl("create", "configmap", "never-acknowledged")
		c.suggests("idle-watches=ignore")
		c.statusSays(fmt.Sprintf("kubectl (pid %d)", watch.cmd.Process.Pid))
		watch.close()
		c.asleep()
		c.Kubectl("delete", "pod", "unschedulable", "crashing", "bad-image", "operator")
		c.SSH("iptables -t raw -D PREROUTING 1")
	})
	c.step("a CronJob in its own time zone wakes it", func(t *testing.T, c cluster) {
		// The zone is 5:45 from UTC, so the schedule read in any other comes much later.
		zone, err := time.LoadLocation("Asia/Kathmandu")
		if err != nil {
			t.Fatal(err)
		}
		// A busy machine may not be asleep in time, and then tries the next minute.
		for {
			due := time.Now().In(zone).Add(75 * time.Second).Truncate(time.Minute)
			c.Apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {timeZone: %s, schedule: "%d %d * * *",
  jobTemplate: {metadata: {labels: {of: nightly}}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q, command: ["true"]}]}}}}}}`, zone, due.Minute(), due.Hour(), harness.Busybox))
			if wakes := c.asleep(); time.Until(due) > 2*time.Second {
				time.Sleep(time.Until(due))
				c.wokenBy(wakes, "cronjob default/nightly")
				break
			}
		}
		c.asleep()
		if c.Kubectl("get", "jobs", "-l", "of=nightly", "-o", "jsonpath={.items[*].status.completionTime}") == "" {
			t.Fatal("it slept again before the Job was done")
		}
	})
}
