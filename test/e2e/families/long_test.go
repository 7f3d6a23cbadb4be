//go:build long

package families

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongIPv6WithAddons(t *testing.T) {
	useEverything(t, "--ip-family=ipv6", "--pod-network-cidr=fd00:10:244::/64", "--nodes=2")
}

func TestLongDualStackWithAddons(t *testing.T) {
	useEverything(t, "--pod-network-cidr=fd01::/48,10.10.8.0/21", "--nodes=2")
}

func TestLongDualStackWithIPv6First(t *testing.T) {
	useEverything(t, "--service-cluster-ip-range=fd02::/112,10.96.0.0/16")
}

func useEverything(t *testing.T, flags ...string) {
	h := harness.New(t).Routed()
	h.Start(append(flags, "--ports=0:"+nodePort, "--addons=ingress,ingress-dns,metrics-server,registry")...)
	nodes := h.Status().Nodes
	serve(h, nodes[len(nodes)-1].Name)
	h.RunPod("client", "sleep 1d", onNode(h.Profile))
	own := nodeIPs(h, h.Profile)

	h.Step("Services and policies", func(_ *testing.T, h *harness.H) {
		serves(h)
		enforces(h)
	})

	h.Step("an Ingress, by its name and by each address", func(t *testing.T, h *harness.H) {
		h.Kubectl("create", "ingress", "named", "--rule=web.test/*=web:80")
		h.Kubectl("create", "ingress", "any", "--rule=/*=web:80")
		for _, url := range append(urls(own, "80"), strings.Fields(h.Must("service", "-n", "kube-system", "ingress", "--url"))[0]) {
			harness.WaitForPage(t, url, greeting)
		}
		for _, ip := range own {
			resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(ip, "53"))
			}}
			harness.Eventually(t, "web.test to resolve", func() error {
				if found, err := resolver.LookupHost(t.Context(), "web.test."); !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(own))) {
					return fmt.Errorf("got %q: %w", found, err)
				}
				return nil
			})
		}
	})

	if strings.Contains(own[0], ":") {
		h.Step("the node passes lookups on to its name server", func(t *testing.T, h *harness.H) {
			// The node is isolated, so ingress-dns stands for that server.
			h.SSH("echo nameserver " + own[len(own)-1] + " >/etc/resolv.conf; systemctl restart dozekube-bridge")
			h.Must("addons", "configure", "coredns", "--set", "upstream="+net.JoinHostPort(own[0], "10253"))
			h.InPod("client", "nslookup -type=AAAA web.test | grep -A1 ^Name: | grep "+own[0])
		})
	}

	h.Step("metrics and the registry", func(t *testing.T, h *harness.H) {
		harness.Eventually(t, "metrics", func() error { return h.TryKubectl("top", "node", nodes[len(nodes)-1].Name).Err() })
		harness.WaitForPage(t, strings.TrimSpace(h.Must("service", "-n", "kube-system", "registry", "--url"))+"/v2/", "{}")
		// The registry answers that it has no such image.
		contains(t, h.TrySSH(nodes[len(nodes)-1].Name, "crictl pull localhost:5000/none").Stderr, "not found")
	})

	h.Step("a restore, and a stop", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "save", "one")
		h.Kubectl("delete", "service", "web")
		h.Must("snapshot", "restore", "one")
		serves(h)
		h.Must("stop")
		h.Start()
		serves(h)
		harness.WaitForPage(t, publishedURL(h), greeting)
	})

	h.Step("each address wakes it after a release of memory", func(_ *testing.T, h *harness.H) {
		outer := outerURLs(h)
		h.Must("addons", "enable", "auto-pause", "--set", "interval=2s", "--set", "release-memory-after=1s")
		for _, ip := range own {
			h.WaitReleased()
			callAPI(h, ip)
		}
		h.WaitReleased()
		wakes(h, outer[len(outer)-1])
	})

	h.Step("and with scope all", func(t *testing.T, h *harness.H) {
		outer := append(outerURLs(h), publishedURL(h))
		h.Must("addons", "configure", "auto-pause", "--set", "scope=all", "--set", "release-memory-after=never")
		for _, url := range outer {
			h.WaitFrozen()
			harness.WaitForPage(t, url, greeting)
		}
	})

	h.Step("a copy has the same families, and a cluster with others refuses the snapshot", func(t *testing.T, h *harness.H) {
		h.Must("stop")
		from := "one@" + h.Profile
		h.Profile += "-copy"
		h.Env = append(h.Env, "DOZEKUBE_PROFILE="+h.Profile)
		h.Start("--from-snapshot", from)
		serves(h)
		h.Must("delete")
		h.Start()
		h.Fails(14, []string{"snapshot", "restore", from}, "families", "--from-snapshot "+from)
	})
}

func TestLongOwnCNIGetsBothRanges(t *testing.T) {
	h := harness.New(t)
	h.Start("--cni=false", "--pod-network-cidr=10.10.0.0/24,fd01::/64")
	h.Kubectl("wait", "--for=jsonpath={.spec.podCIDR}", "--timeout", harness.Patience.String(), "node/"+h.Profile)
	wantPrefixes(t, get(h, "node/"+h.Profile, ".spec.podCIDRs[*]"), "10.10.0.0/26", "fd01::/72")
}
