//go:build unix

package flags

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// changeRegistries serves images on the host's side of the node's network: with plain HTTP,
// with a certificate that nobody vouches for, and with one from the home's certs folder.
func changeRegistries(t *testing.T, h *harness.H) {
	hostIP := load(h).Nodes[0].HostIP
	images := registryWith(t, "direct:1", "team/mirrored:1", "copies/copied:1")
	plain := serve(t, hostIP, images, nil)
	unchecked := serve(t, hostIP, images, certificateFor(t, hostIP))
	company := certificateFor(t, hostIP)
	trusted := serve(t, hostIP, images, company)
	const pull = "crictl --timeout 2m pull "
	for _, host := range []string{plain, unchecked, trusted} {
		if r := h.TrySSH("", pull+host+"/direct:1"); r.Code == 0 {
			t.Errorf("want a refusal from %s", r)
		}
	}

	const running = "systemctl show -p InvocationID etcd kube-apiserver; crictl ps -q | sort"
	before := h.SSH(running)
	write(t, filepath.Join(h.Home, "certs", "company.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: company.Certificate[0]})))
	start(h, "--insecure-registry", plain+","+unchecked, "--registry-mirror", "http://"+plain, "--image-repository", trusted+"/copies")
	if after := h.SSH(running); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	// The node is isolated, so the last two can come from nowhere else.
	for _, ref := range []string{plain + "/direct:1", unchecked + "/direct:1", trusted + "/direct:1", "docker.io/team/mirrored:1", "registry.k8s.io/copied:1"} {
		h.SSH(pull + ref)
	}
	h.SSH("curl -fsS https://" + trusted + "/v2/")
}

func registryWith(t *testing.T, refs ...string) http.Handler {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(handler)
	defer server.Close()
	for _, text := range refs {
		image, err := random.Image(100, 1)
		check(t, err)
		config, err := image.ConfigFile()
		check(t, err)
		config.OS, config.Architecture = "linux", runtime.GOARCH
		image, err = mutate.ConfigFile(image, config)
		check(t, err)
		ref, err := name.ParseReference(server.Listener.Addr().String() + "/" + text)
		check(t, err)
		check(t, remote.Write(ref, image))
	}
	return handler
}

// serve returns the server's HOST:PORT.
func serve(t *testing.T, ip string, handler http.Handler, certificate *tls.Certificate) string {
	listener, err := net.Listen("tcp", ip+":0")
	check(t, err)
	if certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*certificate}})
	}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

func certificateFor(t *testing.T, ip string) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.ParseIP(ip)},
	}
	template.Subject.CommonName = rand.Text()
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
