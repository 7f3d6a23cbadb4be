//go:build unix && long

package flags

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestLongNewContainers begins with a release that kept /data in the container, on that release's node image.
func TestLongNewContainers(t *testing.T) {
	h := harness.New(t)
	old := h.With(t)
	old.Binary = harness.Released(t, "8c2d24a")
	old.Start()
	old.SSH("mkdir -p /data/db && echo first >/data/db/file && chown -R 70:71 /data/db")
	inspect := func(field string) string {
		return strings.TrimSpace(harness.Engine(t, "container", "inspect", "--format", "{{"+field+"}}", h.Profile))
	}
	oldImage := inspect(".Config.Image")

	h.Step("new limits take effect, and /data survives the new image", func(t *testing.T, h *harness.H) {
		contains(t, start(h, "--cpus=1", "--memory=2g"), "new container")
		if image, memory := inspect(".Config.Image"), inspect(".HostConfig.Memory"); image == oldImage || memory != fmt.Sprint(2<<30) {
			t.Errorf("the node has the image %s and %s bytes", image, memory)
		}
		awaitNode(h, "{.status.allocatable.cpu} {.status.allocatable.memory}", "1 1948Mi")
		contains(t, h.SSH("cat /data/db/file; stat -c %u:%g /data/db/file"), "first\n70:71")
	})
	h.Step("a pause by hand holds", func(_ *testing.T, h *harness.H) {
		h.Must("pause")
		h.Fails(11, []string{"start", "--memory=3g"}, "dozekube unpause")
		h.Fails(11, []string{"start", "--apiserver-port=7443"}, "dozekube unpause")
		h.Must("unpause")
	})
	h.Step("the limits go and the port moves, and every lasting folder survives", func(t *testing.T, h *harness.H) {
		const files = "/data/db/file /tmp/hostpath_pv/file /tmp/hostpath-provisioner/file"
		h.SSH("echo second | tee " + files)
		start(h, "--cpus=max", "--memory=no-limit", "--apiserver-port=7443")
		contains(t, h.SSH("cat "+files), "second\nsecond\nsecond\n")
		contains(t, h.Kubectl("get", "endpointslices", "kubernetes", "-o", "jsonpath={.ports[0].port}"), "7443")
		harness.Eventually(t, "the API's Service to answer", func() error { return h.TrySSH("", "curl -fsk -m 5 https://10.96.0.1/livez").Err() })
		awaitNode(h, "{.status.allocatable.cpu}", h.Kubectl("get", "node", h.Profile, "-o", "jsonpath={.status.capacity.cpu}"))
		if memory := inspect(".HostConfig.Memory"); memory != "0" {
			t.Errorf("the node is limited to %s bytes", memory)
		}
	})
}

// ownNetwork is what a CNI plugin's installer leaves on a node.
const ownNetwork = `mkdir -p /opt/cni/bin /etc/cni/net.d && cp /opt/dozekube/cni/ptp /opt/cni/bin/mine && echo '{"cniVersion": "1.0.0", "name": "mine", "plugins": [
{"type": "mine", "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.128/25"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}' >/etc/cni/net.d/10-mine.conflist`

const neverReady = `{apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: kube-system},
 spec: {nodeSelector: {zone: nowhere}, containers: [{name: c, image: "` + harness.Busybox + `"}]}}`

func TestLongOwnCNIAndWaits(t *testing.T) {
	h := harness.New(t)
	h.Step("--cni=false leaves room for the user's own", func(t *testing.T, h *harness.H) {
		contains(t, start(h, "--cni=false"), "until you install a CNI plugin")
		awaitNode(h, `{.spec.podCIDR} {.status.conditions[?(@.type=="Ready")].status}`, "10.244.0.0/24 False")
		h.SSH(ownNetwork)
		start(h)
		contains(t, h.Kubectl("get", "pods", "-n", "kube-system", "-o", "jsonpath={.items[*].status.podIP}"), "10.244.0.13")
	})
	h.Step("only --wait=all waits for the user's pods in kube-system", func(_ *testing.T, h *harness.H) {
		h.Apply(neverReady)
		start(h, "--wait=none")
		h.Fails(80, []string{"start", "--wait=all", "--wait-timeout=30s"}, "not ready: stuck")
	})
}

func TestLongWrongFlags(t *testing.T) {
	h := harness.New(t)
	h.Start()
	for _, c := range []struct {
		code              int
		flag, unit, words string
	}{
		{80, "--extra-config=kubelet.max-pods=many", "kubelet.service", `invalid argument \"many\"`},
		{100, "--extra-config=controller-manager.no-such-flag=1", "kube-controller-manager.service", "unknown flag: --no-such-flag"},
		{80, "--extra-config=kube-proxy.mode=userspace", "kube-proxy.service", "userspace"},
		{100, "--extra-config=etcd.no-such-flag=1", "etcd.service", "not defined: -no-such-flag"},
		{100, "--extra-config=apiserver.feature-gates=NoSuchGate=true", "kube-apiserver.service", "unrecognized feature gate: NoSuchGate"},
	} {
		h.Step(c.flag+" is rolled back", func(_ *testing.T, h *harness.H) { isRolledBack(h, c.code, c.flag, c.unit, c.words) })
	}
}
