//go:build long

package autopause

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// harm lists what a sleep must never cause.
func (c cluster) harm() string {
	c.T.Helper()
	return c.elections() + c.get("nodes", `.items[*].status.conditions[*].lastTransitionTime`) + "\n" +
		c.Kubectl("get", "pods", "-A", "-l", "!batch.kubernetes.io/job-name,app!=scaled", "-o",
			`jsonpath={range .items[*]}{.metadata.name} {.status.conditions[*].lastTransitionTime} {.status.containerStatuses[*].restartCount}{"\n"}{end}`) +
		c.Kubectl("get", "events", "-A", "--field-selector=reason=Unhealthy,metadata.namespace!=kube-system", "-o", `jsonpath={range .items[*]}{.count} {.message}{"\n"}{end}`)
}

func TestLongOperatorsSleepOnSeveralNodes(t *testing.T) {
	address, port := freeAddress(t)
	ingress, ingressPort := freeAddress(t)
	harness.StandIns(t, "traefik_proxy")
	c := start(t, "--auto-pause-interval=5s", "--nodes=2", "--addons=ingress", "--ports", port+":30880", "--ports", ingressPort+":80")
	c.InstallOperator()
	c.HelmInstallCertManager()
	c.Kubectl("scale", "-n", "widgets", "deployment/operator", "--replicas=3")
	c.Kubectl("rollout", "status", "-n", "widgets", "deployment/operator", "--timeout", harness.Patience.String())
	c.Kubectl("create", "ingress", "operator", "-n", "widgets", "--rule=/hello*=operator:80")
	c.Kubectl("wait", "--for=jsonpath={.status.loadBalancer.ingress}", "--timeout", harness.Patience.String(), "-n", "widgets", "ingress/operator")
	c.asleep()
	before := c.harm()

	c.step("three sleeps of a minute", func(t *testing.T, c cluster) {
		for i := range 3 {
			wakes := c.asleep()
			equal(t, "whether the worker is frozen", c.FrozenOn(c.Status().Nodes[1].Name), true)
			time.Sleep(time.Minute)
			c.stillAsleep(wakes)
			name := fmt.Sprint("after-", i)
			t.Logf("a new object was reconciled in %s", harness.Time(func() { c.Reconcile(name, "text", "") }))
			c.Apply(harness.Certificate(name))
			c.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "certificate/"+name)
		}
	})
	refused := func(c cluster) {
		cmd := c.KubectlCommand("create", "--validate=false", "-f", "-")
		cmd.Stdin = strings.NewReader(harness.Widget("bad", "forbidden", ""))
		if r := harness.Finish(cmd); !strings.Contains(r.Stderr, "that text is forbidden") {
			c.T.Fatalf("want the webhook's answer: %s", r)
		}
	}
	c.step("a frozen webhook answers", func(t *testing.T, c cluster) {
		c.asleep()
		refused(c)
	})
	c.step("a controller at work keeps it awake", func(t *testing.T, c cluster) {
		for reason, widget := range map[string]string{
			"pod widgets/operator": harness.Widget("first", "computed", "computeSeconds: 30"),
			"widget default/slow":  harness.Widget("slow", "awaited", "waitSeconds: 30"),
		} {
			wakes := c.asleep()
			c.Apply(widget)
			c.heldBy(reason)
			equal(t, "the number of wakes", c.asleep(), wakes+1)
			equal(t, "what is left to do", c.get("widgets", ".items[*].status.text"), c.get("widgets", ".items[*].spec.text"))
		}
	})
	// The ingress keeps its connection, and a replica keeps running until that is closed. So this follows the steps that need them frozen.
	c.step("a node port or an ingress route wakes it", func(t *testing.T, c cluster) {
		// The replicas are on both nodes, and take turns.
		for _, address := range []string{address, address, address, ingress} {
			wakes := c.asleep()
			hello(t, address+"/hello")
			c.wokenBy(wakes, "traffic to pod ")
		}
	})
	c.step("a CronJob wakes it", func(t *testing.T, c cluster) {
		at := time.Now().UTC().Add(100 * time.Second)
		c.Kubectl("create", "cronjob", "nightly", "--image", harness.Busybox, "--schedule", at.Format("4 15 * * *"), "--", "true")
		c.wokenBy(c.asleep(), "cronjob default/nightly")
		c.asleep()
		equal(t, "the Job's successes", c.get("jobs", ".items[*].status.succeeded"), "1")
	})
	c.step("all of that holds after a release", func(t *testing.T, c cluster) {
		c.configure("release-memory-after=20s")
		c.released()
		refused(c)
		c.Reconcile("released", "text", "")
		c.Apply(harness.Certificate("released"))
		c.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "certificate/released")
		c.released()
		c.killDaemon()
		c.renews("operator", "-n", "widgets")
		wakes := c.released()
		hello(t, ingress+"/hello")
		c.wokenBy(wakes, "traffic to pod ")
	})
	equal(t, "the history", c.harm(), before)
}

func TestLongAnAutoscalerScalesASleepingCluster(t *testing.T) {
	harness.StandIns(t, "metrics_server")
	c := start(t, "--addons=metrics-server")
	c.Apply(fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: scaled}, spec: {selector: {matchLabels: {app: scaled}}, template: {metadata: {labels: {app: scaled}}, spec: {
  terminationGracePeriodSeconds: 1,
  containers: [{name: main, image: %q, resources: {requests: {cpu: 20m}, limits: {cpu: 200m}}, command: [sh, -c, "mkfifo /load; read x </load; while :; do :; done"]}]}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaled}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}}`, harness.Busybox))
	c.Kubectl("rollout", "status", "deployment/scaled")
	name := c.get("pods", ".items[0].metadata.name")
	wakes := c.asleep()
	c.inPod(name, "echo >/load")
	c.wokenBy(wakes, "autoscaler default/scaled")
	// Nothing calls the API until it has scaled and is asleep again.
	harness.Eventually(t, "a second replica", func() error {
		return c.TrySSH("", `[ "$(crictl pods -q --label app=scaled | wc -l)" = 2 ]`).Err()
	})
	c.asleep()
}
