package catalogue

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// writeCertificate leaves tls.crt and tls.key for web.test in dir, and returns a pool that trusts them.
func writeCertificate(t *testing.T, dir string) *x509.CertPool {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"web.test"}, NotAfter: time.Now().Add(24 * time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	must(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certPEM, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tls.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(certPEM)
	return pool
}

func testIngress(t *testing.T, h *harness.H) {
	client := func(config *tls.Config) *http.Client {
		config.ServerName = "web.test"
		return &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	}
	verifying := client(&tls.Config{RootCAs: writeCertificate(t, h.Dir)})

	leavesNoTrace(t, h, []string{"ingress"}, func() {
		plain, secure := endpoint(h, "ingress", "http"), endpoint(h, "ingress", "https")
		harness.Eventually(t, "HTTP", func() error { return get(http.DefaultClient, plain, "web.test", greeting) })
		must(t, get(client(&tls.Config{InsecureSkipVerify: true}), secure, "web.test", greeting))
		must(t, get(http.DefaultClient, plain, "other.test", "404"))
		if get(verifying, secure, "web.test", greeting) == nil {
			t.Error("the certificate was trusted before it was set")
		}
		h.Kubectl("wait", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+strings.TrimSpace(h.Must("ip")),
			"--timeout", harness.Patience.String(), "ingress/web")
		t.Run("classes and annotations", func(t *testing.T) { testClassesAndAnnotations(t, h.With(t), plain) })
		t.Run("streams", func(t *testing.T) { testStreams(t, h.With(t), plain, func() {}) })
		t.Run("served or told", func(t *testing.T) { testServedOrTold(t, h.With(t), plain) })
		t.Run("TCP and UDP", func(t *testing.T) { testPlainServices(t, h.With(t)) })
		t.Run("ingress-dns", func(t *testing.T) { testIngressDNS(t, h.With(t)) })

		h.Fails(14, []string{"addons", "configure", "ingress", "--set", "default-certificate=tls.crt"}, "private key")
		h.Must("addons", "configure", "ingress", "--set", "default-certificate=tls.crt,tls.key")
		harness.Eventually(t, "HTTPS with the certificate", func() error { return get(verifying, secure, "web.test", greeting) })
		if shown := h.Must("addons", "show", "ingress"); strings.Contains(shown, "PRIVATE KEY") {
			t.Errorf("show gave the key away:\n%s", shown)
		}
	})
}

const nginxPrefix = "nginx.ingress.kubernetes.io/"

// ingressTo is an Ingress for NAME.test that leads to the Service web.
func ingressTo(name, annotations, fields, path string) string {
	return fmt.Sprintf(`---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s, labels: {test: classes}, annotations: {%s}}, spec: {%s
  rules: [{host: %[1]s.test, http: {paths: [{path: %[4]q, pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}]}}]}}
`, name, annotations, fields, path)
}

func testClassesAndAnnotations(t *testing.T, h *harness.H, site string) {
	const nginx = "ingressClassName: nginx,"
	h.Apply(ingressTo("nginx", "", nginx, "/") +
		ingressTo("traefik", "", "ingressClassName: traefik,", "/") +
		ingressTo("default", nginxPrefix+"rewrite-target: /index.html", "", "/anything") +
		ingressTo("rewrite", nginxPrefix+"rewrite-target: /$2", nginx, "/app(/|$)(.*)") +
		ingressTo("secure", "", nginx+"tls: [{hosts: [secure.test]}],", "/") +
		ingressTo("either", nginxPrefix+`ssl-redirect: "false"`, nginx+"tls: [{hosts: [either.test]}],", "/") +
		ingressTo("small", nginxPrefix+"proxy-body-size: 1k", nginx, "/"))
	defer h.Kubectl("delete", "ingress", "-l", "test=classes")

	for _, c := range []struct {
		host, path   string
		upload, want int
	}{
		{"nginx", "/", 0, http.StatusOK},
		{"traefik", "/", 0, http.StatusOK},
		{"default", "/anything", 0, http.StatusOK},
		{"rewrite", "/app/index.html", 0, http.StatusOK},
		{"secure", "/", 0, http.StatusPermanentRedirect},
		{"either", "/", 0, http.StatusOK},
		{"small", "/", 2000, http.StatusRequestEntityTooLarge},
		{"small", "/", 500, http.StatusOK},
		{"nginx", "/", 2000, http.StatusOK},
	} {
		harness.Eventually(t, fmt.Sprintf("%+v", c), func() error {
			// The pod's server takes no POST.
			request, err := http.NewRequest(http.MethodGet, site+c.path, bytes.NewReader(make([]byte, c.upload)))
			must(t, err)
			request.Host, request.Close = c.host+".test", true
			response, err := direct.Transport.RoundTrip(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != c.want {
				return errors.New(response.Status)
			}
			return nil
		})
	}
}

func testIngressDNS(t *testing.T, h *harness.H) {
	leavesNoTrace(t, h, []string{"ingress-dns"}, func() {
		harness.Eventually(t, "an Ingress's host", func() error { return nodeResolves(h, "web.test") })
		harness.Eventually(t, "another host to be denied", func() error {
			err := nodeResolves(h, "other.test")
			if denial, ok := errors.AsType[*net.DNSError](err); ok && denial.IsNotFound {
				return nil
			}
			return errors.Join(errors.New("it is not denied"), err)
		})
	})
}
