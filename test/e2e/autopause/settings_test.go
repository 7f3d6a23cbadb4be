package autopause

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// operator is a real client of leader election. It exits if a renewal takes it 20 s.
const operator = `echo '---
{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: none}],
  leaderElection: {resourceName: operator, resourceNamespace: default, leaseDuration: 25s, renewDeadline: 20s, retryPeriod: 1s}}' >/tmp/config
kube-scheduler --config /tmp/config --secure-port=0`

// pingTime is a little more than client-go's 30 s between keep-alives.
const pingTime = 35 * time.Second

func freeAddress(t *testing.T) (address, port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener.Addr().String(), port
}

func TestSettingsAndFailures(t *testing.T) {
	t.Parallel()
	nodePort, first := freeAddress(t)
	hostPort, second := freeAddress(t)
	c := start(t, "--ports", first+":30080", "--ports", second+":8081")
	c.Apply(pod("web", server, "labels: {app: web}", "", "ports: [{containerPort: 8080, hostPort: 8081}]") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 8080, nodePort: 30080}]}}")
	c.waitReady("web")

	c.step("calls at the moment of freezing", func(t *testing.T, c cluster) { testCycles(t, c, 50) })
	c.step("idle watches", func(t *testing.T, c cluster) {
		c.configure("scope=control-plane", "idle-watches=ignore")
		watch := c.stream("get", "configmaps", "--watch")
		watch.expect("kube-root-ca.crt")
		session := c.stream("exec", "-i", "web", "--", "sh", "-c", "echo open; cat")
		session.expect("open")
		wakes := c.asleep()
		time.Sleep(pingTime)
		// Each keep-alive thaws the cluster for a moment, and on a starved machine a late answer counts as a wake.
		if more := c.asleep() - wakes; more > 2 {
			t.Fatalf("keep-alives woke it %d times", more)
		}
		wakes = c.asleep()
		if _, err := session.input.Write([]byte("a real request on an old connection\n")); err != nil {
			t.Fatal(err)
		}
		session.expect("a real request")
		c.wokenBy(wakes, "host ")
		c.Kubectl("create", "configmap", "seen-by-the-old-watch")
		watch.expect("seen-by-the-old-watch")
	})
	c.step("an operator keeps it awake", func(t *testing.T, c cluster) {
		c.Apply(pod("operator", operator, "", "", ""))
		c.Kubectl("wait", "--for=create", "--timeout", harness.Patience.String(), "lease/operator")
		c.keptAwakeBy("pod default/operator")
	})
	c.step("with scope all it sleeps, and keeps its lease while a laptop is shut", func(t *testing.T, c cluster) {
		holder := c.get("lease/operator", ".spec.holderIdentity")
		c.configure("scope=all", "idle-watches=hold")
		wakes := c.asleep()
		equal(t, "whether pods are frozen", c.podsFrozen(), true)
		harness.Eventually(t, "containerd to freeze", func() error {
			if !c.cgroupFrozen("system.slice/containerd.service") {
				return errors.New("it runs")
			}
			return nil
		})
		// This goes through the image service, and the next straight to containerd.
		if !strings.Contains(c.SSH("crictl images"), "busybox") {
			t.Fatal("crictl does not list the image")
		}
		if !strings.Contains(c.SSH("crictl ps"), "operator") {
			t.Fatal("crictl does not list the pod")
		}
		// Like the lid, this stops the daemon too.
		harness.Engine(t, "pause", c.Profile)
		time.Sleep(30 * time.Second)
		harness.Engine(t, "unpause", c.Profile)
		c.stillAsleep(wakes)

		renewed := c.get("lease/operator", ".spec.renewTime")
		harness.Eventually(t, "a renewal", func() error {
			if c.get("lease/operator", ".spec.renewTime") == renewed {
				return fmt.Errorf("last renewed at %s", renewed)
			}
			return nil
		})
		equal(t, "the lease's holder", c.get("lease/operator", ".spec.holderIdentity"), holder)
		equal(t, "the operator's restarts", c.get("pod/operator", ".status.containerStatuses[0].restartCount"), "0")
	})
	c.step("traffic to an app wakes it and is answered", func(t *testing.T, c cluster) {
		service := c.get("service/web", ".spec.clusterIP")
		for _, address := range []string{nodePort, hostPort} {
			wakes := c.asleep()
			hello(t, address)
			c.wokenBy(wakes, "host ")
		}
		// This is the path of an SSH tunnel.
		wakes := c.asleep()
		answer := c.SSH(fmt.Sprintf(`bash -c 'exec 3<>/dev/tcp/%s/8080; printf "GET / HTTP/1.0\r\n\r\n" >&3; tail -n 1 <&3'`, service))
		equal(t, "the answer", answer, "hello\n")
		c.wokenBy(wakes, "host ")
	})
	c.step("an open connection to an app keeps it awake", func(t *testing.T, c cluster) {
		conn, err := net.Dial("tcp", nodePort)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		c.keptAwakeBy("host ")
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		equal(t, "the status", response.StatusCode, http.StatusOK)
	})
	c.Kubectl("delete", "pod", "operator", "--ignore-not-found")
	testFailures(c)
}
