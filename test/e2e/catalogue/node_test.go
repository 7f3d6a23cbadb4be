package catalogue

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func testIssuerDiscovery(t *testing.T, h *harness.H) {
	statuses := func(issuer int) map[string]int {
		return map[string]int{
			"/.well-known/openid-configuration": issuer, "/openid/v1/jwks": issuer, "/readyz": http.StatusOK,
			"/version": http.StatusUnauthorized, "/api": http.StatusUnauthorized, "/api/v1/pods": http.StatusUnauthorized,
		}
	}
	must(t, h.AnswersAnonymously(statuses(http.StatusForbidden)))
	h.Kubectl("create", "clusterrolebinding", "issuer", "--clusterrole=system:service-account-issuer-discovery", "--group=system:unauthenticated")
	defer h.Kubectl("delete", "clusterrolebinding", "issuer")
	harness.Eventually(t, "the grant to work", func() error { return h.AnswersAnonymously(statuses(http.StatusOK)) })
}

func testStaticPods(t *testing.T, h *harness.H) {
	const target = "/etc/kubernetes/manifests/fixed.yaml"
	local := filepath.Join(h.Dir, "fixed.yaml")
	write(t, local, harness.StaticPod)
	h.Must("cp", local, target)
	h.InPod("fixed-"+h.Profile, "true")

	h.Must("stop")
	harness.Engine(t, "rm", h.Profile)
	h.Start()
	h.InPod("fixed-"+h.Profile, "true")

	h.SSH("rm " + target)
	await(h, "delete", "pod/fixed-"+h.Profile)
}
