package families

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestDualStack(t *testing.T) {
	t.Parallel()
	h := harness.New(t).Routed()
	start := []string{"--ip-family=dual", "--extra-config=kubeadm.pod-network-cidr=192.168.0.0/16", "--service-cluster-ip-range=10.96.0.0/24"}
	h.Start(start...)

	h.Step("it serves both families", func(t *testing.T, h *harness.H) {
		serve(h, h.Profile)
		h.RunPod("client", "sleep 1d")
		wantPrefixes(t, nodeIPs(h, h.Profile), "10.213.", "fd64:")
		wantPrefixes(t, get(h, "pod/web", ".status.podIPs[*].ip"), "192.168.0.", "fd00:10:244::")
		wantPrefixes(t, get(h, "service/web", ".spec.clusterIPs[*]"), "10.96.0.", "fd00:10:96::")
		wantPrefixes(t, get(h, "service/web", ".status.loadBalancer.ingress[*].ip"), "10.213.", "fd64:")
		serves(h)
	})

	h.Step("a policy holds for both", func(_ *testing.T, h *harness.H) { enforces(h) })

	h.Step("neither has a route to the outside", func(t *testing.T, h *harness.H) {
		for _, outside := range []string{"192.0.2.1", "2001:db8::1"} {
			contains(t, h.TrySSH("", "ip route get "+outside).Stderr, "unreachable")
		}
	})

	h.Step("the families and ranges are fixed, and exported", func(t *testing.T, h *harness.H) {
		h.Fails(14, []string{"start", "--ip-family=ipv4"}, "--ip-family cannot change")
		h.Fails(14, []string{"start", "--pod-network-cidr=10.244.0.0/16"}, "--pod-network-cidr cannot change")
		file := h.Must("profile", "export")
		contains(t, file, "ipFamily: dual", "podNetworkCIDR: 192.168.0.0/16", "serviceClusterIPRange: 10.96.0.0/24,fd00:10:96::/112")
		contains(t, h.RunInput(file, "start", "--dry-run", "-f", "-").Stderr, "has these settings already")
	})

	h.Step("either family wakes it, and both are served afterwards", func(t *testing.T, h *harness.H) {
		node := nodeIPs(h, h.Profile)
		h.Must("addons", "enable", "auto-pause", "--set", "interval=2s")
		wakes(h, urls(node, nodePort)...)
		asleep(h)
		callAPI(h, node[1])
		serves(h)
	})
}

func TestIPv6OnTwoNodes(t *testing.T) {
	t.Parallel()
	h := harness.New(t).Routed()
	h.Start("--ip-family=ipv6", "--nodes=2", "--ports=0:"+nodePort)

	h.Step("pods, Services and names work between the nodes", func(t *testing.T, h *harness.H) {
		serve(h, h.Profile+"-m02")
		h.RunPod("client", "sleep 1d", onNode(h.Profile))
		wantPrefixes(t, get(h, "pod/web", ".status.podIPs[*].ip"), "fd00:10:244:1::")
		wantPrefixes(t, nodeIPs(h, h.Profile), strings.TrimSpace(h.Must("ip")))
		serves(h)
		contains(t, h.InPod("client", "nslookup -type=AAAA host.dozekube.internal"), "fd64:")
	})

	h.Step("a port that is published on 127.0.0.1 leads to them", func(t *testing.T, h *harness.H) {
		contains(t, h.Must("service", "web", "--url"), publishedURL(h))
		harness.WaitForPage(t, publishedURL(h), greeting)
	})

	h.Step("a request wakes a pod on the worker, and a pod's request the cluster", func(t *testing.T, h *harness.H) {
		h.Must("addons", "enable", "auto-pause", "--set", "interval=2s")
		wakes(h, publishedURL(h))
		asleep(h)
		contains(t, h.SSH(`crictl exec $(crictl ps -q --label io.kubernetes.pod.name=client) timeout 90 wget -qO- http://web.default.svc.cluster.local`), greeting)
		serves(h)
	})
}
