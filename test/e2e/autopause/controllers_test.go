package autopause

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// elections has the holder of each lease that pods contend for, and how often it has changed.
func (c cluster) elections() string {
	c.T.Helper()
	return c.Kubectl("get", "leases", "-A", "--field-selector=metadata.namespace!=kube-node-lease", "-l", "!apiserver.kubernetes.io/identity",
		"-o", `jsonpath={range .items[*]}{.metadata.name} {.spec.holderIdentity} {.spec.leaseTransitions}{"\n"}{end}`)
}

func (c cluster) podFrozen(name string) bool {
	c.T.Helper()
	return strings.Contains(c.SSH(fmt.Sprintf(`uid=$(crictl pods --name ^%s$ -v | sed -n 's/^UID: //p' | tr - _)
		cd /sys/fs/cgroup; [ ! -d unified ] || cd unified; cat kubepods.slice/*/*$uid.slice/cgroup.events`, name)), "frozen 1")
}

// renews waits until a lease has been renewed twice, by when a standby has had its chance to take it.
func (c cluster) renews(lease ...string) {
	c.T.Helper()
	seen := map[string]bool{}
	harness.Eventually(c.T, "two renewals", func() error {
		if seen[c.Kubectl(append([]string{"get", "lease", "-o", "jsonpath={.spec.renewTime}"}, lease...)...)] = true; len(seen) < 3 {
			return fmt.Errorf("it was renewed at %v", seen)
		}
		return nil
	})
}

const usersPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Request, verbs: [create], resources: [{resources: [services]}], namespaces: [default]}
`

func (c cluster) frozenPods() (names []string) {
	c.T.Helper()
	harness.Eventually(c.T, "a sleep", func() error {
		status := c.Status().AutoPause
		for _, pod := range status.FrozenPods {
			names = append(names, pod.Name)
		}
		if status.State != "Paused" {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return names
}

func TestControllersSleepWithNoLabel(t *testing.T) {
	t.Parallel()
	nodePort, port := freeAddress(t)
	c := cluster{harness.New(t)}
	policy := filepath.Join(c.Home, "files", "etc", "audit.yaml")
	if err := errors.Join(os.MkdirAll(filepath.Dir(policy), 0o700), os.WriteFile(policy, []byte(usersPolicy), 0o600)); err != nil {
		t.Fatal(err)
	}
	// Neither the user's own auditing nor another port may be in the way of what follows.
	c.start("--ports", port+":30080", "--apiserver-port=6443", "--extra-config=apiserver.audit-policy-file=/etc/audit.yaml", "--extra-config=apiserver.audit-log-path=-")
	equal(t, "the scope", c.Status().AutoPause.Scope, "controllers")
	const freeze = "dozekube.io/auto-pause: freeze"
	c.Apply(pod("first", operator, "", "", "") + pod("second", operator, "", "", "") +
		pod("ingress", "("+watcher+") & "+server, "labels: {app: ingress, "+freeze+"}", "", "") +
		pod("on-node", "("+watcher+") & "+strings.Replace(server, "8080", "8090", 1), "labels: {"+freeze+"}", "hostNetwork: true", "") +
		pod("app", "("+watcher+") & sleep 9999", "", "", "") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: ingress}, spec: {type: LoadBalancer, selector: {app: ingress}, ports: [{port: 8080, nodePort: 30080}]}}")
	c.waitReady("first", "second", "ingress", "on-node", "app")
	for name, line := range map[string]string{"first": "leader lease", "second": "leader lease", "ingress": "kube-root-ca.crt", "on-node": "kube-root-ca.crt", "app": "kube-root-ca.crt"} {
		logs := c.stream("logs", "-f", name)
		logs.expect(line)
		logs.close()
	}
	c.Kubectl("wait", "--for=create", "--timeout", harness.Patience.String(), "lease/operator")
	c.renews("operator")

	c.step("a leader keeps its lease, though the daemon dies", func(t *testing.T, c cluster) {
		before := c.history() + c.elections()
		wakes := c.asleep()
		for name, want := range map[string]bool{"first": true, "second": true, "ingress": true, "on-node": true, "app": false} {
			equal(t, "whether "+name+" is frozen", c.podFrozen(name), want)
		}
		time.Sleep(26 * time.Second) // The lease lasts 25 s.
		c.stillAsleep(wakes)
		c.killDaemon()
		c.renews("operator")
		equal(t, "the history", c.history()+c.elections(), before)
	})
	c.step("the user's audit log has what its policy asks for", func(t *testing.T, c cluster) {
		events := c.SSH(`journalctl -u kube-apiserver -o cat | grep '^{"kind":"Event"'`)
		if strings.Count(events, "\n") != strings.Count(events, `"requestURI":"/api/v1/namespaces/default/services`) || !strings.Contains(events, `"nodePort":30080`) {
			t.Errorf("it has %s", events)
		}
	})
	c.step("status and describe name the frozen pods, and the way to exempt one is safe", func(t *testing.T, c cluster) {
		before := c.elections()
		equal(t, "the frozen pods", fmt.Sprint(c.frozenPods()), "[default/first default/ingress default/on-node default/second]")
		c.statusSays("default/first (it is a controller that contends for a lease)")
		exempt := c.Status().AutoPause.FrozenPods[0].Exempt
		if described := c.Kubectl("describe", "pod", "first"); !strings.Contains(described, "Frozen") || !strings.Contains(described, exempt) {
			t.Errorf("%q is not in %s", exempt, described)
		}
		c.Kubectl(strings.Fields(exempt)[1:]...)
		equal(t, "the frozen pods", fmt.Sprint(c.frozenPods()), "[default/ingress default/on-node]")
		wakes := c.asleep()
		time.Sleep(22 * time.Second) // A leader exits after 20 s with no renewal.
		c.stillAsleep(wakes)
		equal(t, "the elections and restarts", c.elections()+c.get("pods", ".items[*].status.containerStatuses[*].restartCount"), before+"0 0 0 0 0")
		c.Kubectl("label", "pod", "first", "dozekube.io/auto-pause-")
	})
	c.step("an application that keeps writing is named", func(t *testing.T, c cluster) {
		c.Apply(pod("writer", "while sleep 3; do kubectl annotate --overwrite pod writer at=$RANDOM; done", "", "", ""))
		c.configure("interval=15s")
		c.heldBy("pod default/writer, every ")
		c.Kubectl("delete", "pod", "writer")
		c.configure("interval=" + interval.String())
	})
	c.step("traffic to a frozen pod wakes it and is answered", func(t *testing.T, c cluster) {
		for server, url := range map[string]string{"ingress": "ingress:8080", "on-node": c.get("pod/on-node", ".status.podIP") + ":8090"} {
			wakes := c.asleep()
			equal(t, "the answer", c.inPod("app", "wget -qO- "+url), "hello\n")
			c.wokenBy(wakes, "traffic to pod default/"+server)
		}
		for _, address := range []string{nodePort, c.get("service/ingress", ".status.loadBalancer.ingress[0].ip") + ":8080"} {
			wakes := c.asleep()
			hello(t, address)
			c.wokenBy(wakes, "traffic to pod default/ingress")
		}
	})
	c.step("a controller that is in use stays awake", func(t *testing.T, c cluster) {
		harness.Eventually(t, "status to name the user", func() error {
			hello(t, nodePort)
			if reasons := c.Status().AutoPause.KeptAwakeBy; !strings.Contains(strings.Join(reasons, ","), " is using pod default/ingress") {
				return fmt.Errorf("%q", reasons)
			}
			return nil
		})
	})
	c.step("an idle session lets it sleep, and its data wakes it", func(t *testing.T, c cluster) {
		session := c.stream("exec", "-i", "app", "--", "sh", "-c", "echo open; cat")
		session.expect("open")
		wakes := c.asleep()
		fmt.Fprintln(session.input, "typed into a sleeping cluster")
		session.expect("typed into a sleeping cluster")
		c.wokenBy(wakes, "")
		// A single key is as small as a keep-alive.
		wakes = c.asleep()
		fmt.Fprintln(session.input)
		session.expect("")
		c.wokenBy(wakes, "")
	})
	c.step("a label holds it, and status says how to end that", func(t *testing.T, c cluster) {
		for _, object := range [][]string{{"pod", "app", "-n", "default"}, {"namespace", "default"}} {
			label := append([]string{"label"}, object...)
			c.Kubectl(append(label, "dozekube.io/auto-pause=hold")...)
			c.keptAwakeBy(object[0] + " default")
			undo := append(label, "dozekube.io/auto-pause-")
			c.statusSays("kubectl " + strings.Join(undo, " "))
			c.Kubectl(undo...)
		}
		c.asleep()
	})
	c.step("memory is given back, and the next call just works", func(t *testing.T, c cluster) {
		const restarts = ".items[*].status.containerStatuses[*].restartCount"
		before := c.elections() + c.get("pods", restarts)
		awake := c.Status().AutoPause.MemoryBytes
		c.configure("release-memory-after=1s")
		harness.Eventually(t, "status to name the watch", func() error {
			if s := c.Status().AutoPause; s.State != "Paused" || !s.MemoryReleased && !strings.Contains(s.MemoryKeptBy, "pod default/app") {
				return fmt.Errorf("%+v", s)
			}
			return nil
		})
		c.Kubectl("label", "pod", "app", "dozekube.io/auto-pause=ignore")
		c.released()
		if now := c.Status().AutoPause.MemoryBytes; now <= 0 || now > awake*2/3 {
			t.Errorf("status reports %d bytes after %d", now, awake)
		}
		equal(t, "the output", c.Kubectl("exec", "ingress", "--", "cat", "/www/index.html"), "hello\n")
		c.renews("operator")
		equal(t, "the history", c.elections()+c.get("pods", restarts), before)
	})
	c.step("a saved default does not undo a disable", func(t *testing.T, c cluster) {
		c.Must("addons", "disable", "auto-pause")
		c.Must("config", "set", "auto-pause", "true")
		c.Start()
		equal(t, "whether it is enabled", c.Status().AutoPause.Enabled, false)
	})
	c.step("a reboot during a pause by hand leaves no mark", func(t *testing.T, c cluster) {
		c.Must("pause")
		harness.Engine(t, "restart", "--time=0", c.Profile)
		harness.Eventually(t, "the cluster to come back", func() error { return c.TryKubectl("get", "nodes").Err() })
		c.keepReadyMarkIsGone()
	})
}
