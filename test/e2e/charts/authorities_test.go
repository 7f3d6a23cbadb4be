package charts

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestTheHomesAuthoritiesReachEveryProgram has the certificate as Windows exports it, which no program reads by itself.
func TestTheHomesAuthoritiesReachEveryProgram(t *testing.T) {
	t.Parallel()
	h := newPublisher(t)
	h.Env = append(h.Env, "GIT_CONFIG_GLOBAL="+os.DevNull, "SSL_CERT_DIR="+t.TempDir())
	routes := http.NewServeMux()
	routes.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	routes.Handle("/", http.FileServer(http.Dir(filepath.Join(h.Dir, "site"))))
	server := httptest.NewUnstartedServer(routes)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	charts := "oci://" + server.Listener.Addr().String() + "/team"

	helm(h, "repo", "index", "site")
	helm(h, "push", "site/store-1.0.0.tgz", charts, "--insecure-skip-tls-verify")
	write(h, "site/note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}}")
	write(h, "overlay/kustomization.yaml", "resources: ['"+server.URL+"/note.yaml']")
	write(h, "team/shop/Chart.yaml", `{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: store, version: 1.1.0, repository: '`+server.URL+`'}]}`)
	publish := exec.Command("sh", "-ec", `cd team; git init -q; git add .; git -c user.name=test -c user.email=test@example.test commit -qm shop
git clone -q --bare . ../site/team.git; git -C ../site/team.git update-server-info`)
	publish.Dir, publish.Env = h.Dir, h.Environ()
	must(h, harness.Finish(publish).Err())
	kubectl, _ := filepath.Glob(filepath.Join(harness.Cache(), "*", "*", "kubernetes-*"))
	for _, dir := range kubectl {
		link := filepath.Join(h.Dir, "cache", dir[len(harness.Cache()):])
		must(h, os.MkdirAll(filepath.Dir(link), 0o755))
		must(h, os.Symlink(dir, link))
	}
	h.Env = append(h.Env, "DOZEKUBE_MIRROR="+server.URL+"/none")

	sources := map[string][]string{
		"repository": {"store", "--repo", server.URL},
		"archive":    {server.URL + "/store-1.0.0.tgz"},
		"oci":        {charts + "/store:1.0.0"},
		"dependency": {server.URL + "/team.git#:shop"},
		"overlay":    {"overlay"},
	}
	for name, source := range sources {
		r := h.Run(append([]string{"addons", "add", "--name", name}, source...)...)
		has(h, r.Stderr, "Error", "certificate")
	}
	must(h, os.MkdirAll(filepath.Join(h.Home, "certs"), 0o700))
	must(h, os.WriteFile(filepath.Join(h.Home, "certs", "Company.CER"), server.Certificate().Raw, 0o600))
	for name, source := range sources {
		h.Must(append([]string{"addons", "add", "--name", name}, source...)...)
	}
	has(h, h.Must("addons", "images", "dependency"), harness.Busybox)
}
