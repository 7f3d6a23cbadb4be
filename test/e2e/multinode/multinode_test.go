// Package multinode tests the promises of a cluster of several container nodes.
package multinode

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// longSleep outlasts the kubelet's own health checks, the slowest of which allows three minutes.
const longSleep = 200 * time.Second

// podScript answers with the caller's address as the pod sees it. When /call
// appears on its node, it also calls the API once.
const podScript = `mkdir -p /www/cgi-bin
printf '#!/bin/sh\necho\necho $REMOTE_ADDR\n' >/www/cgi-bin/peer; chmod +x /www/cgi-bin/peer
httpd -p 0.0.0.0:8080 -h /www
echo serving
until [ -e /node/call ]; do sleep 1; done
printf 'GET / HTTP/1.0\r\n\r\n' | nc $KUBERNETES_SERVICE_HOST 443 >/node/answer
sleep 3600`

func TestThreeNodes(t *testing.T) {
	root := harness.New(t)
	nodes := []string{root.Profile, root.Profile + "-m02", root.Profile + "-m03"}
	pods := []string{"on-first", "on-second", "on-third"}
	podIPs := make([]string, len(pods))

	root.Step("start with two", func(t *testing.T, h *harness.H) {
		h.Start("--nodes=2", "--auto-pause-interval=1h")
		h.Must("addons", "add", writeAddon(t))
		h.Must("addons", "enable", "marker")
		archive := filepath.Join(h.Dir, "extra.tar")
		data := h.SSH("ctr -n k8s.io images tag " + harness.Busybox + " example.test/extra:1 >/dev/null; ctr -n k8s.io images export --local - example.test/extra:1")
		if err := os.WriteFile(archive, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		h.Must("image", "load", archive)
	})

	root.Step("a node added later gets the images and addons", func(t *testing.T, h *harness.H) {
		h.Fails(14, []string{"node", "add", "--ssh-ip-address=127.0.0.1"}, "ssh driver")
		h.Must("node", "add")
		want(t, nodeList(t, h), fmt.Sprintf("%s control-plane Running, %s worker Running, %s worker Running", nodes[0], nodes[1], nodes[2]))
		want(t, readiness(h), "True True True")
		h.SSH("[ ! -e /etc/marker ]")
		for _, worker := range nodes[1:] {
			want(t, h.SSHOn(worker, "crictl inspecti example.test/extra:1 >/dev/null && cat /etc/marker"), worker)
		}
	})

	root.Step("each node has its own credentials", func(t *testing.T, h *harness.H) {
		for i, worker := range nodes[1:] {
			const kubectl = "kubectl --cache-dir= --kubeconfig /etc/dozekube/kubelet.kubeconfig "
			want(t, h.SSHOn(worker, kubectl+"auth whoami -o jsonpath={.status.userInfo.username}"), "system:node:"+worker)
			if r := h.TrySSH(worker, kubectl+"label node "+nodes[i]+" a=b"); !strings.Contains(r.Stderr, "Forbidden") {
				t.Errorf("a worker could change another node: %s", r)
			}
			want(t, h.SSHOn(worker, "cd /etc/dozekube/pki; echo *.key"), "kubelet.key")
		}
	})

	root.Step("pods reach each other and Services under their own address", func(t *testing.T, h *harness.H) {
		for i, pod := range pods {
			command, _ := json.Marshal([]string{"sh", "-c", podScript})
			h.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[1]s}}, spec: {nodeName: %s, terminationGracePeriodSeconds: 1,
  volumes: [{name: node, hostPath: {path: /run/e2e, type: DirectoryOrCreate}}],
  containers: [{name: main, image: "example.test/extra:1", command: %s, volumeMounts: [{name: node, mountPath: /node}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 8080}]}}`, pod, nodes[i], command))
		}
		h.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pods", "--all")
		for i, pod := range pods {
			podIPs[i] = h.Kubectl("get", "pod", pod, "-o", "jsonpath={.status.podIP}")
		}
		wantTraffic(t, h, pods, podIPs)
	})

	root.Step("a LoadBalancer leads to a worker", func(t *testing.T, h *harness.H) { testBalancerToAWorker(t, h, pods[2]) })
	root.Step("two pods share a claim", func(t *testing.T, h *harness.H) { testSharedClaim(t, h, nodes[0]) })

	root.Step("a NetworkPolicy holds between nodes, asleep too", func(t *testing.T, h *harness.H) {
		isolate(t, h, nodes, pods, podIPs)
		h.Must("addons", "configure", "auto-pause", "--set", "interval=10s")
		waitFrozen(t, h, nodes)
		harness.Eventually(t, "the calls that are allowed", func() error {
			return errors.Join(callFrom(h, nodes[1], podIPs[2]), callFrom(h, nodes[0], podIPs[1]))
		})
		if callFrom(h, nodes[0], podIPs[2]) == nil || !h.Frozen() {
			t.Error("a pod that no rule admits got through, or woke the cluster")
		}
	})

	root.Step("a pod on a worker wakes the whole cluster", func(t *testing.T, h *harness.H) {
		waitFrozen(t, h, nodes)
		h.SSHOn(nodes[2], "touch /run/e2e/call")
		harness.Eventually(t, "the API to answer the pod", func() error { return h.TrySSH(nodes[2], "grep HTTP /run/e2e/answer").Err() })
		if by := h.Status().AutoPause.LastWokenBy; !strings.Contains(by, pods[2]) && !strings.Contains(by, podIPs[2]) {
			t.Errorf("woken by %q, not by the pod", by)
		}
		h.Kubectl("delete", "networkpolicy/isolate")
	})

	root.Step("no node leaves Ready over a long sleep", func(t *testing.T, h *harness.H) {
		const transitions = `jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].lastTransitionTime} {.spec.taints}{end}`
		before := h.Kubectl("get", "nodes", "-o", transitions)
		waitFrozen(t, h, nodes)
		wakes := h.Status().AutoPause.Wakes
		time.Sleep(longSleep)
		nodeList(t, h)
		if now := h.Status().AutoPause; now.Wakes != wakes || now.State != "Paused" {
			t.Fatalf("the sleep was broken: %+v", now)
		}
		want(t, h.Kubectl("logs", pods[1]), "serving")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=1h")
		// A kubelet checks itself every 10 s, so a false report would come within this time.
		time.Sleep(12 * time.Second)
		wantTraffic(t, h, pods, podIPs)
		want(t, h.Kubectl("get", "nodes", "-o", transitions), strings.TrimSpace(before))
	})

	root.Step("a worker that dies in its sleep is marked NotReady", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "interval=3s")
		waitFrozen(t, h, nodes)
		if r := harness.Finish(exec.Command(driverOf(t, h), "kill", nodes[2])); r.Code != 0 {
			t.Fatal(r)
		}
		harness.Eventually(t, "the dead worker to be noticed", func() error {
			if got := readiness(h); got != "True True Unknown" {
				return errors.New(got)
			}
			return nil
		})
		if r := h.Run("addons", "configure", "marker", "--set", "prefix=new-"); r.Code == 0 || !strings.Contains(r.Stderr, nodes[2]) {
			t.Errorf("a change did not name the dead node and fail: %s", r)
		}
	})

	root.Step("pause and unpause finish on the nodes that are up", func(t *testing.T, h *harness.H) {
		h.Fails(80, []string{"addons", "configure", "auto-pause", "--set", "interval=1h"}, nodes[2])
		for _, command := range []string{"pause", "unpause"} {
			h.Fails(0, []string{command}, nodes[2]+" is down")
			if paused := command == "pause"; h.FrozenOn(nodes[0]) != paused || h.FrozenOn(nodes[1]) != paused || (h.Status().Code == 2) != paused {
				t.Fatalf("after %s, the status is %+v", command, h.Status())
			}
		}
		h.Fails(0, []string{"image", "ls"}, nodes[2]+" is down")
		h.Fails(80, []string{"image", "rm", "example.test/extra:1"}, nodes[2])
		h.Fails(80, []string{"addons", "configure", "auto-pause", "--set", "interval=3s"}, nodes[2])
	})

	root.Step("a dead worker can be deleted", func(t *testing.T, h *harness.H) {
		h.Must("node", "delete", "m03")
		want(t, readiness(h), "True True")
		want(t, h.Kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.name}"), "on-first on-second")
	})

	root.Step("node delete drains first", func(t *testing.T, h *harness.H) {
		h.Fails(14, []string{"node", "delete", nodes[0]}, "control plane")
		h.Fails(14, []string{"node", "delete", "m09"}, "m09")
		h.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: rows, annotations: {volume.kubernetes.io/selected-node: ` + nodes[1] + `}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
		h.Kubectl("wait", "--for=jsonpath={.status.phase}=Bound", "--timeout", harness.Patience.String(), "pvc/rows")
		h.Fails(11, []string{"node", "delete", "m02"}, "NODE_HOLDS_DATA", "PersistentVolumeClaim default/rows", "--force")
		h.Kubectl("delete", "pvc/rows")
		h.Kubectl("wait", "--for=delete", "--timeout", harness.Patience.String(), "pv", "--all")
		h.Kubectl("create", "poddisruptionbudget", "keep", "--selector=app="+pods[1], "--min-available=1")
		h.Fails(1, []string{"node", "delete", "m02", "--timeout=3s"}, "DRAIN_FAILED", "default/"+pods[1])
		want(t, h.Kubectl("get", "node", nodes[1], "-o", "jsonpath={.spec.unschedulable}"), "")
		h.Kubectl("delete", "poddisruptionbudget", "keep")
		h.Must("node", "delete", "m02")
		want(t, nodeList(t, h), nodes[0]+" control-plane Running")
		want(t, h.Kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.name}"), "on-first")
		h.WaitFrozen()
	})
}

// wantTraffic calls every other pod from each pod, directly and through its Service.
func wantTraffic(t *testing.T, h *harness.H, pods, ips []string) {
	t.Helper()
	for from, pod := range pods {
		var targets []string
		for to := range pods {
			if to != from {
				targets = append(targets, ips[to], pods[to])
			}
		}
		script := "for target in " + strings.Join(targets, " ") + "; do timeout 5 wget -qO- $target:8080/cgi-bin/peer; done"
		harness.Eventually(t, pod+" to reach the others", func() error {
			if r := h.TryKubectl("exec", pod, "--", "sh", "-c", script); r.Stdout != strings.Repeat(ips[from]+"\n", len(targets)) {
				return errors.New(r.String())
			}
			return nil
		})
	}
}

func waitFrozen(t *testing.T, h *harness.H, nodes []string) {
	t.Helper()
	harness.Eventually(t, "every node to sleep", func() error {
		for _, node := range nodes {
			if !h.FrozenOn(node) {
				return errors.New(node + " is awake")
			}
		}
		return nil
	})
}

func readiness(h *harness.H) string {
	return h.Kubectl("get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
}

func nodeList(t *testing.T, h *harness.H) string {
	t.Helper()
	var nodes []struct{ Name, Role, Host string }
	if err := json.Unmarshal([]byte(h.Must("node", "list", "-o", "json")), &nodes); err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, n := range nodes {
		rows = append(rows, n.Name+" "+n.Role+" "+n.Host)
	}
	return strings.Join(rows, ", ")
}

func driverOf(t *testing.T, h *harness.H) string {
	t.Helper()
	var config struct{ Driver string }
	data, err := os.ReadFile(filepath.Join(h.Home, "profiles", h.Profile, "config.json"))
	if err := errors.Join(err, json.Unmarshal(data, &config)); err != nil {
		t.Fatal(err)
	}
	return config.Driver
}

// writeAddon makes an addon that puts a file on workers only.
func writeAddon(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "marker")
	for name, text := range map[string]string{
		"addon.yaml": `name: marker
description: Marks each worker.
roles: [worker]
settings:
  - {name: prefix, type: string, default: "", description: Text before the name.}
`,
		"files/etc/marker.tmpl": "{{ .Values.prefix }}{{ .Node.Name }}\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got = strings.TrimSpace(got); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}
