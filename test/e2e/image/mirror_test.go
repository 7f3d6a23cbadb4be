package image_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/test/internal/harness"
)

const (
	arch           = runtime.GOARCH
	baseRepository = "ghcr.io/dozekube/dozekube-base"
)

var debian = pins.Get("debian")

// mirror serves the real programs and images of the test cache, laid out as their publishers do.
type mirror struct {
	*httptest.Server
	registry http.Handler
	// files maps a URL's path to a local file or, for a small one such as a checksum file, to its text.
	files, checksums map[string]string
	// base is the node's base image, as a release names it.
	base string

	mu sync.Mutex
	// trouble, if set, answers every request.
	trouble http.HandlerFunc
}

func newMirror(t *testing.T, kubernetes string) *mirror {
	m := &mirror{files: map[string]string{}, checksums: map[string]string{}, registry: newRegistry(t)}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)

	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"} {
		address := "/dl.k8s.io/release/" + kubernetes + "/bin/linux/" + arch + "/" + program
		m.checksums[address+".sha256"] = m.publish(address, cached(t, "kubernetes-"+kubernetes+"/"+program))
	}
	m.announce(kubernetes)
	etcd, containerd, crictl, cni := pins.Get("etcd"), pins.Get("containerd"), pins.Get("crictl"), pins.Get("cni-plugins")
	release := func(p pins.Pin, file, checksums, local string) {
		dir := "/github.com/" + p.Address + "/releases/download/" + p.Version + "/"
		m.checksums[dir+strings.ReplaceAll(checksums, "FILE", file)] = m.publish(dir+file, local) + "  " + file + "\n"
	}
	release(pins.Get("runc"), "runc."+arch, "runc.sha256sum", cached(t, "runc*/runc"))
	release(etcd, "etcd-"+etcd.Version+"-linux-"+arch+".tar.gz", "SHA256SUMS",
		pack(t, "etcd", "etcd-"+etcd.Version+"-linux-"+arch+"/", "etcd"))
	release(containerd, "containerd-static-"+containerd.Version[1:]+"-linux-"+arch+".tar.gz", "FILE.sha256sum",
		pack(t, "containerd", "bin/", "containerd", "containerd-shim-runc-v2", "ctr"))
	release(crictl, "crictl-"+crictl.Version+"-linux-"+arch+".tar.gz", "FILE.sha256", pack(t, "crictl", "", "crictl"))
	release(cni, "cni-plugins-linux-"+arch+"-"+cni.Version+".tgz", "FILE.sha256",
		pack(t, "cni-plugins", "./", "ptp", "host-local", "portmap", "loopback"))

	for _, pattern := range []string{"*+pause=*", "*+coredns=*", "*+local-path-provisioner=*", "*+busybox=*"} {
		file := cached(t, "images/"+pattern+".tar")
		m.push(strings.NewReplacer("+", "/", "=", ":", ".tar", "").Replace(filepath.Base(file)), open(file))
	}
	// The extra layer gives this test a node image of its own. The stand-in base has
	// all the packages, so with no sources a build on it needs no network.
	harness.StandIns(t, "node_base")
	base := withFile(open(cached(t, "base/"+strings.TrimSuffix(debian.Version, "-slim")+".tar")), "etc/apt/sources.list", "# "+m.URL+"\n")
	m.push(debian.Image(), base)
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: base, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	m.push(baseRepository+":v1", index)
	m.base = baseRepository + "@" + must(index.Digest()).String()
	return m
}

func newRegistry(t *testing.T) http.Handler {
	return registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithBlobHandler(registry.NewDiskBlobHandler(t.TempDir())))
}

func (m *mirror) publish(address, local string) (digest string) {
	m.files[address] = local
	return fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(local))))
}

func (m *mirror) push(ref string, image remote.Taggable) {
	check(remote.Push(must(name.ParseReference(m.Listener.Addr().String()+"/"+ref)), image))
}

func (m *mirror) setTrouble(trouble http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble = trouble
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	trouble := m.trouble
	m.mu.Unlock()
	if trouble != nil {
		trouble(w, r)
		return
	}
	m.serve(w, r)
}

func (m *mirror) serve(w http.ResponseWriter, r *http.Request) {
	switch address := r.URL.Path; {
	case strings.HasPrefix(address, "/v2/"):
		m.registry.ServeHTTP(w, r)
	case m.files[address] != "":
		http.ServeFile(w, r, m.files[address])
	case m.checksums[address] != "":
		fmt.Fprint(w, m.checksums[address])
	default:
		http.NotFound(w, r)
	}
}

// cached finds a file in the test cache, among the official parts or the stand-ins.
func cached(t *testing.T, pattern string) string {
	t.Helper()
	found := must(filepath.Glob(filepath.Join(harness.Cache(), "*", "linux-"+arch, pattern)))
	if len(found) == 0 {
		t.Fatalf("the cache has no %s. Fill it with: make parts", pattern)
	}
	return found[len(found)-1]
}

// pack writes a .tar.gz with a project's cached programs in dir.
func pack(t *testing.T, project, dir string, programs ...string) string {
	file := must(os.Create(filepath.Join(t.TempDir(), "archive.tgz")))
	zipped := must(gzip.NewWriterLevel(file, gzip.NoCompression))
	archive := tar.NewWriter(zipped)
	for _, program := range programs {
		addFile(archive, dir+program, must(os.ReadFile(cached(t, project+"*/"+program))))
	}
	check(archive.Close())
	check(zipped.Close())
	check(file.Close())
	return file.Name()
}

func addFile(archive *tar.Writer, name string, data []byte) {
	check(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(data))}))
	must(archive.Write(data))
}

// open reads an image archive. Its layers are served uncompressed inside gzip, which costs no time.
func open(file string) v1.Image {
	source := must(tarball.ImageFromPath(file, nil))
	image := empty.Image
	for _, layer := range must(source.Layers()) {
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(layer.Uncompressed, tarball.WithCompressionLevel(gzip.NoCompression)))))
	}
	return must(mutate.ConfigFile(image, must(source.ConfigFile())))
}

// withFile adds a layer with one file.
func withFile(image v1.Image, name, text string) v1.Image {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	addFile(archive, name, []byte(text))
	check(archive.Close())
	return must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(layer.Bytes())), nil
	}))))
}

// must and check are for the test's own set-up, which has no reason to fail.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
