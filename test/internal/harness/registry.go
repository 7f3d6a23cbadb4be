package harness

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The login for a Registry's repositories under private/.
const (
	RegistryUser     = "user"
	RegistryPassword = "right"
)

// Registry speaks plain HTTP at the address that a cluster's nodes have for this machine.
type Registry struct {
	// Host is its address and port.
	Host string

	t     testing.TB
	inner http.Handler
	mu    sync.Mutex
	// served counts bytes by the digest that was asked for. withheld are paths that it does not know.
	served   map[string]int64
	withheld map[string]bool
}

// Registry starts one for the profile, which must exist.
func (h *H) Registry() *Registry {
	h.T.Helper()
	var saved struct{ Nodes []struct{ HostIP string } }
	config, err := os.ReadFile(filepath.Join(h.Home, "profiles", h.Profile, "config.json"))
	if err := errors.Join(err, json.Unmarshal(config, &saved)); err != nil {
		h.T.Fatal(err)
	}
	listener, err := net.Listen("tcp", saved.Nodes[0].HostIP+":0")
	if err != nil {
		h.T.Fatal(err)
	}
	r := &Registry{
		Host: listener.Addr().String(), t: h.T, served: map[string]int64{}, withheld: map[string]bool{},
		inner: registry.New(registry.Logger(log.New(io.Discard, "", 0))),
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r}}
	server.Start()
	h.T.Cleanup(server.Close)
	return r
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	withheld := r.withheld[request.URL.Path]
	r.mu.Unlock()
	user, password, _ := request.BasicAuth()
	switch address := request.URL.Path; {
	case (address == "/v2/" || strings.HasPrefix(address, "/v2/private/")) && (user != RegistryUser || password != RegistryPassword):
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	case withheld:
		http.NotFound(w, request)
	case request.Method == http.MethodGet:
		r.inner.ServeHTTP(countingWriter{w, r, path.Base(address)}, request)
	default:
		r.inner.ServeHTTP(w, request)
	}
}

type countingWriter struct {
	http.ResponseWriter
	registry *Registry
	digest   string
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.registry.mu.Lock()
	w.registry.served[w.digest] += int64(len(p))
	w.registry.mu.Unlock()
	return w.ResponseWriter.Write(p)
}

// Push stores an image as REPOSITORY:TAG, and returns its full name.
func (r *Registry) Push(ref string, image v1.Image) string {
	r.t.Helper()
	tag, err := name.NewTag(r.Host+"/"+ref, name.Insecure)
	if err == nil {
		err = remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: RegistryUser, Password: RegistryPassword}), remote.WithTransport(&http.Transport{}))
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return tag.String()
}

// Withhold takes a blob out of one repository.
func (r *Registry) Withhold(repository string, blob v1.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withheld["/v2/"+repository+"/blobs/"+blob.String()] = true
}

// LayerBytes is how much of an image's layers it has served since the last call.
func (r *Registry) LayerBytes(image v1.Image) (total int64) {
	r.t.Helper()
	manifest, err := image.Manifest()
	if err != nil {
		r.t.Fatal(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, layer := range manifest.Layers {
		total += r.served[layer.Digest.String()]
	}
	clear(r.served)
	return total
}

// NoiseLayer is one file of random bytes, which depend on its name alone.
func NoiseLayer(t testing.TB, file string, size int64) v1.Layer {
	t.Helper()
	var seed [32]byte
	copy(seed[:], file)
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		reader, pipe := io.Pipe()
		go func() {
			archive := tar.NewWriter(pipe)
			err := archive.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: size})
			if err == nil {
				_, err = io.CopyN(archive, rand.NewChaCha8(seed), size)
			}
			pipe.CloseWithError(errors.Join(err, archive.Close()))
		}()
		return reader, nil
	}, tarball.WithCompressionLevel(gzip.NoCompression))
	if err != nil {
		t.Fatal(err)
	}
	return layer
}
