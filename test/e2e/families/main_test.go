// Package families tests clusters with IPv6, with both families, and with ranges of the user's choice.
package families

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	greeting = "hello\n"
	server   = "mkdir -p /www; echo hello >/www/index.html; httpd -f -p 8080 -h /www"
	nodePort = "30080"
)

// serve runs the pod web, which freezes with the control plane, behind a LoadBalancer with all the cluster's families.
func serve(h *harness.H, node string) {
	h.T.Helper()
	h.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ipFamilyPolicy: PreferDualStack,
  selector: {app: web}, ports: [{port: 80, targetPort: 8080, nodePort: ` + nodePort + `}]}}`)
	h.RunPod("web", server, "--labels=app=web,dozekube.io/auto-pause=freeze", onNode(node))
	h.Kubectl("wait", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout", harness.Patience.String(), "service/web")
}

func onNode(name string) string { return fmt.Sprintf(`--overrides={"spec": {"nodeName": %q}}`, name) }

func get(h *harness.H, object, path string) []string {
	h.T.Helper()
	return strings.Fields(h.Kubectl("get", object, "-o", "jsonpath={"+path+"}"))
}

func nodeIPs(h *harness.H, name string) []string {
	return get(h, "node/"+name, `.status.addresses[?(@.type=="InternalIP")].address`)
}

func urls(ips []string, port string) (all []string) {
	for _, ip := range ips {
		all = append(all, "http://"+net.JoinHostPort(ip, port))
	}
	return all
}

// outerURLs lead to web from the host, and innerURLs from a pod.
func outerURLs(h *harness.H) []string {
	return append(urls(nodeIPs(h, h.Status().Nodes[0].Name), nodePort), urls(get(h, "service/web", ".status.loadBalancer.ingress[*].ip"), "80")...)
}

func innerURLs(h *harness.H) []string {
	return append(urls(get(h, "pod/web", ".status.podIPs[*].ip"), "8080"), urls(get(h, "service/web", ".spec.clusterIPs[*]"), "80")...)
}

func publishedURL(h *harness.H) string {
	return "http://127.0.0.1:" + strconv.Itoa(h.Status().Ports[0].HostPort)
}

func call(url string) string { return "timeout 3 wget -qO- '" + url + "'" }

// serves wants an answer by every way to web, from the host and from the pod client.
func serves(h *harness.H) {
	h.T.Helper()
	for _, url := range outerURLs(h) {
		harness.WaitForPage(h.T, url, greeting)
	}
	for _, url := range append(innerURLs(h), "http://web.default.svc.cluster.local") {
		if got := h.InPod("client", call(url)); got != greeting {
			h.T.Errorf("%s gave %q", url, got)
		}
	}
}

// wantPrefixes wants one address for each prefix, in their order.
func wantPrefixes(t testing.TB, addresses []string, prefixes ...string) {
	t.Helper()
	if !slices.EqualFunc(addresses, prefixes, strings.HasPrefix) {
		t.Errorf("got %q, want addresses that start with %q", addresses, prefixes)
	}
}

// asleep waits until web is frozen, and returns the number of wakes so far.
func asleep(h *harness.H) (wakes int) {
	h.T.Helper()
	harness.Eventually(h.T, "the cluster and web to freeze", func() error {
		status := h.Status().AutoPause
		if wakes = status.Wakes; status.State != "Paused" || !strings.Contains(fmt.Sprint(status.FrozenPods), "default/web") {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return wakes
}

// wakes wants the one request for each URL to be answered, by a pod that was frozen when it came.
func wakes(h *harness.H, urls ...string) {
	h.T.Helper()
	client := &http.Client{Timeout: harness.Patience / 4, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, url := range urls {
		asleep(h)
		response, err := client.Get(url)
		if err != nil {
			h.T.Fatal(err)
		}
		if body, _ := io.ReadAll(response.Body); response.Body.Close() != nil || string(body) != greeting {
			h.T.Errorf("%s gave %q", url, body)
		}
	}
}

// callAPI makes one request to the API server at an address of its node, which the certificate has to name.
func callAPI(h *harness.H, ip string) {
	h.T.Helper()
	h.Kubectl("--server", "https://"+net.JoinHostPort(ip, "8443"), "get", "--raw", "/api/v1/namespaces/default/pods/web")
}

// enforces wants a policy to shut client out of web by each family, and then to let it in.
func enforces(h *harness.H) {
	h.T.Helper()
	const policy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {matchLabels: {app: web}},
  ingress: [{from: [{podSelector: {matchLabels: {run: %s}}}]}]}}`
	pod := urls(get(h, "pod/web", ".status.podIPs[*].ip"), "8080")
	h.Apply(fmt.Sprintf(policy, "nobody"))
	for _, url := range pod {
		h.InPod("client", "! "+strings.Replace(call(url), "timeout 3", "timeout 1", 1))
	}
	h.Apply(fmt.Sprintf(policy, "client"))
	for _, url := range pod {
		h.InPod("client", call(url))
	}
	h.Kubectl("delete", "networkpolicy", "web")
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
