package catalogue

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// direct ignores the environment's proxy, which cannot reach a node's network.
var direct = &http.Client{Transport: &http.Transport{}}

func await(h *harness.H, condition string, args ...string) {
	h.T.Helper()
	h.Kubectl(append([]string{"wait", "--for=" + condition, "--timeout", harness.Patience.String()}, args...)...)
}

const balancerAddress = "jsonpath={.status.loadBalancer.ingress[0].ip}"

// balance exposes the pod web on port 80 of a new LoadBalancer Service, and returns its URL once that serves.
func balance(h *harness.H, name string) string {
	h.T.Helper()
	h.Kubectl("expose", "pod", "web", "--name", name, "--type=LoadBalancer", "--port=80", "--target-port=8080")
	await(h, balancerAddress, "service/"+name)
	url := "http://" + h.Kubectl("get", "service", name, "-o", balancerAddress)
	harness.Eventually(h.T, url, func() error { return get(direct, url, "", greeting) })
	return url
}

func testLoadBalancer(t *testing.T, h *harness.H) {
	if first, second := balance(h, "one"), balance(h, "two"); first == second {
		t.Errorf("both Services have %s", first)
	}
	defer h.Kubectl("delete", "service", "one", "two")

	h.Fails(14, []string{"addons", "configure", "load-balancer", "--set", "range=fd00::/64"}, "IPv4")
	node := strings.TrimSpace(h.Must("ip"))
	only := node[:strings.LastIndex(node, ".")] + ".200"
	h.Must("addons", "configure", "load-balancer", "--set", "range="+only+"/32")
	harness.Eventually(t, "the new range to serve", func() error { return get(direct, "http://"+only, "", greeting) })
	wantText(t, h.Kubectl("get", "events", "--field-selector=involvedObject.name=two"), "No address of "+only+"/32 is free")

	h.Must("addons", "disable", "load-balancer")
	if left := h.Kubectl("get", "services", "-o", "jsonpath={..ingress}") + h.SSH("ip route show table local "+only); left != "" {
		t.Errorf("an address outlived the addon: %s", left)
	}
	h.Must("addons", "enable", "load-balancer", "--set", "range=")
	await(h, balancerAddress, "service/one", "service/two")
}

// call is a command that fails if the URL does not answer.
func call(url string) string { return "timeout 3 wget -qO- " + url }

func testNetworkPolicy(t *testing.T, h *harness.H) {
	const warning = "NetworkPolicies exist, but are not enforced"
	web := "http://" + h.Kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")
	// state names what a user can observe.
	state := func() (found []string) {
		for name, holds := range map[string]bool{
			"reaches":  h.TryKubectl("exec", "client", "--", "sh", "-c", call(web)).Code == 0,
			"warns":    strings.Contains(h.Run("status").Stderr, warning),
			"rules":    strings.Contains(h.SSH("iptables -w -t mangle -S"), "DOZEKUBE-POLICY"),
			"counting": h.TrySSH("", "systemctl is-active dozekube-count").Code == 0,
		} {
			if holds {
				found = append(found, name)
			}
		}
		return slices.Sorted(slices.Values(found))
	}
	want := func(what string, wanted ...string) {
		t.Helper()
		harness.Eventually(t, what, func() error {
			if got := state(); !slices.Equal(got, wanted) {
				return fmt.Errorf("got %q, want %q", got, wanted)
			}
			return nil
		})
	}
	h.RunPod("client", "sleep 1d")
	defer h.Kubectl("delete", "pod/client")
	want("nothing in the way before the first policy", "reaches")

	h.Apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all}, spec: {podSelector: {}}}`)
	want("the policy to hold by default", "rules")
	h.Must("addons", "disable", "network-policy")
	want("a warning in its place", "counting", "reaches", "warns")
	h.Must("addons", "enable", "network-policy")
	if got := state(); !slices.Equal(got, []string{"rules"}) {
		t.Errorf("once the addon is enabled: %q", got)
	}

	h.Apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: allow}, spec: {podSelector: {matchLabels: {app: web}},
  ingress: [{from: [{podSelector: {matchLabels: {run: client}}}], ports: [{port: 8080}]}]}}`)
	want("the rule to admit the client", "reaches", "rules")
	h.Kubectl("delete", "networkpolicy", "allow", "deny-all")
	want("the rules to go with the last policy", "reaches")
}

// confinement lets the pod confined call the pod web, and nothing else.
const confinement = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: confine}, spec: {podSelector: {matchLabels: {run: confined}},
  policyTypes: [Egress], egress: [{to: [{podSelector: {matchLabels: {app: web}}}]}]}}`

// nodeResolves fails unless the first node's port 53 gives its own address for host.
func nodeResolves(h *harness.H, host string) error {
	node := strings.TrimSpace(h.Must("ip"))
	found, err := resolverAt(node+":53").LookupHost(h.T.Context(), host+".")
	if err == nil && !slices.Equal(found, []string{node}) {
		return fmt.Errorf("%s is at %v, not at %s", host, found, node)
	}
	return err
}

func resolverAt(address string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}
