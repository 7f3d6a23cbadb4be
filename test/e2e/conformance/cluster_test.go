//go:build linux && long

package conformance

import (
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// pulled are the images of registry.k8s.io that some tests ask for with the pull policy Always.
var pulled = []string{"e2e-test-images/agnhost:2.66.1", "e2e-test-images/kitten:1.8"}

// startCluster returns two nodes that have the tests' images, and sleep after two idle seconds.
func startCluster(t *testing.T) *harness.H {
	h := harness.New(t)
	h.Start("--kubernetes-version", harness.DefaultKubernetes, "--nodes", "2", "--auto-pause-interval", "2s")
	archives, err := filepath.Glob(standIn("images", "*.tar"))
	check(t, err)
	h.Must(append([]string{"image", "load"}, archives...)...)
	h.Must("addons", "enable", "registry-mirror", "--set", "registry=registry.k8s.io", "--set", "mirror=http://"+serveImages(t, h))
	return h
}

// serveImages runs a registry on the host's side of the nodes' network, and returns its HOST:PORT.
func serveImages(t *testing.T, h *harness.H) string {
	hostIP, _, _ := strings.Cut(h.SSH("getent hosts host.minikube.internal"), " ")
	listener, err := net.Listen("tcp", net.JoinHostPort(hostIP, "0"))
	check(t, err)
	server := &http.Server{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })

	address := listener.Addr().String()
	for _, path := range pulled {
		file := strings.NewReplacer("/", "+", ":", "=").Replace("registry.k8s.io/" + path + ".tar")
		image, err := tarball.ImageFromPath(standIn("images", file), nil)
		check(t, err)
		ref, err := name.ParseReference(address+"/"+path, name.Insecure)
		check(t, err)
		// A transport with no proxy.
		check(t, remote.Write(ref, image, remote.WithTransport(&http.Transport{})))
	}
	return address
}
