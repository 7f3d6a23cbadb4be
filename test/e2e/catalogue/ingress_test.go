package catalogue

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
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

		h.Fails(14, []string{"addons", "configure", "ingress", "--set", "default-certificate=tls.crt"}, "private key")
		h.Must("addons", "configure", "ingress", "--set", "default-certificate=tls.crt,tls.key")
		harness.Eventually(t, "HTTPS with the certificate", func() error { return get(verifying, secure, "web.test", greeting) })
		if shown := h.Must("addons", "show", "ingress"); strings.Contains(shown, "PRIVATE KEY") {
			t.Errorf("show gave the key away:\n%s", shown)
		}
	})
}
