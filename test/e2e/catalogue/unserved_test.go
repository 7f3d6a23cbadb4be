package catalogue

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// testServedOrTold gives Traefik one Ingress for each way in which it drops or ignores something.
func testServedOrTold(t *testing.T, h *harness.H, site string) {
	const traefik = "ingressClassName: traefik,"
	told := []struct{ name, annotations, fields, path, want string }{
		{"directive", nginxPrefix + `configuration-snippet: "proxy_buffering off;"`, "", "/", "proxy_buffering"},
		{"regex", nginxPrefix + `use-regex: "true"`, "", "/(?!api)", "dropped a route"},
		{"locked", nginxPrefix + "auth-type: basic, " + nginxPrefix + "auth-secret: lost-users", "", "/", "lost-users"},
		{"uncertified", "", "tls: [{hosts: [uncertified.test], secretName: lost-certificate}],", "/", "lost-certificate"},
		{"fallback", "", "defaultBackend: {service: {name: lost-service, port: {number: 80}}},", "/", "lost-service"},
		{"middleware", "traefik.ingress.kubernetes.io/router.middlewares: lost@kubernetescrd", traefik, "/", "lost@kubernetescrd"},
		{"mirror", nginxPrefix + "mirror-target: a", "", "/", "ignores the annotation " + nginxPrefix + "mirror-target"},
		{"unit", nginxPrefix + "proxy-read-timeout: 60s", "", "/", "without a unit"},
		{"classless", "", "ingressClassName: lost,", "/", "no IngressClass lost"},
	}
	manifests := ingressTo("snippet", nginxPrefix+`configuration-snippet: 'more_set_headers "X-Snippet: served";'`, "", "/")
	for _, c := range told {
		manifests += ingressTo(c.name, c.annotations, c.fields, c.path)
	}
	h.Apply(manifests)
	defer h.Kubectl("delete", "ingress", "-l", "test=classes")
	for _, c := range told {
		awaitEvent(h, c.name, c.want)
	}

	harness.Eventually(t, "the snippet's Ingress", func() error { return get(direct, site, "snippet.test", greeting) })
	response := send(t.Context(), t, site, "snippet.test")
	if _ = response.Body.Close(); response.Header.Get("X-Snippet") != "served" {
		t.Errorf("the snippet set no header: %v", response.Header)
	}
	// Without its Secret, basic authentication lets nobody in.
	response = send(t.Context(), t, site, "locked.test")
	if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
		t.Error("an Ingress is served without its authentication")
	}
	for _, name := range []string{"snippet", "web", "rewrite", "small"} {
		if events := h.Kubectl("get", "events", "--field-selector=involvedObject.kind=Ingress,involvedObject.name="+name); events != "" {
			t.Errorf("an Ingress that is served whole has events:\n%s", events)
		}
	}
}

// testPlainServices follows the manual's way for TCP and UDP.
func testPlainServices(t *testing.T, h *harness.H) {
	for value, want := range map[string]string{
		"6379=web:80":                           "6379=default/redis:6379",
		"70000=default/web:80":                  "6379=default/redis:6379",
		"22=default/web:80":                     "needs port 22",
		"81=default/web:80,81=default/other:80": "twice",
	} {
		h.Fails(14, []string{"addons", "configure", "ingress", "--set", "tcp-services=" + value}, want)
	}
	h.Must("addons", "configure", "ingress", "--set", "tcp-services=6379=default/web:80,8000=default/web:80", "--set", "udp-services=5353=kube-system/kube-dns:53")
	node := strings.TrimSpace(h.Must("ip"))
	for _, port := range []string{"6379", "8000"} {
		harness.Eventually(t, "TCP on port "+port, func() error { return get(direct, "http://"+node+":"+port, "", greeting) })
	}
	harness.Eventually(t, "UDP", func() error {
		_, err := resolverAt(node+":5353").LookupHost(t.Context(), "web.default.svc.cluster.local.")
		return err
	})
}
