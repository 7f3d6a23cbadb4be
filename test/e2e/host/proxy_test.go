package host

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const proxyLogin = "me:s3cret-word"

// pullThroughProxy pulls from a registry that the node can neither resolve nor reach, and whose certificate is private.
func pullThroughProxy(h *harness.H) {
	t := h.T
	address, certificate := privateRegistry(t)
	listener, _ := listen(t, load(h).Nodes[0].HostIP, 0)
	go func() { _ = http.Serve(listener, connectProxy(address)) }()
	h.Env = append(h.Env, fmt.Sprintf("HTTPS_PROXY=http://%s@%s", proxyLogin, listener.Addr()), "NO_PROXY=direct.test")

	h.Start()
	if r := h.TrySSH("", "crictl pull registry.test/app:1"); r.Code == 0 || !strings.Contains(r.Stderr, "unknown authority") {
		t.Fatalf("want the proxy to lead to an untrusted registry: %s", r)
	}
	write(t, filepath.Join(h.Home, "certs", "company.pem"), certificate, 0o644)
	h.Start()
	h.SSH("crictl pull registry.test/app:1")

	if r := h.TrySSH("", "crictl pull direct.test/app:1"); !strings.Contains(r.Stderr, "lookup direct.test") {
		t.Errorf("want NO_PROXY's host to be looked up by the node itself: %s", r)
	}
	if strings.Contains(h.Must("logs")+read(t, profilePath(h)), proxyLogin) {
		t.Error("the proxy's password is in the logs or the profile")
	}
}

// privateRegistry serves registry.test/app:1, and returns its address and its certificate.
func privateRegistry(t testing.TB) (address, certificate string) {
	quiet := log.New(io.Discard, "", 0)
	handler := registry.New(registry.Logger(quiet))
	plain := httptest.NewServer(handler)
	defer plain.Close()
	image, err := random.Image(1024, 1)
	check(t, err)
	tag, err := name.NewTag(plain.Listener.Addr().String() + "/app:1")
	check(t, err)
	check(t, remote.Write(tag, image))

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "registry.test"}, DNSNames: []string{"registry.test"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// connectProxy leads only from registry.test to address, and wants a password.
func connectProxy(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		login := "Basic " + base64.StdEncoding.EncodeToString([]byte(proxyLogin))
		if r.Method != http.MethodConnect || r.Host != "registry.test:443" || r.Header.Get("Proxy-Authorization") != login {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		harness.Connect(w, address)
	}
}
