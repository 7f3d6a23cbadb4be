package bundle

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
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/download"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

const extraImage = "docker.io/library/busybox:1.37"

// mirror lays files out as each project's documentation and release scripts
// say, and is a registry too. Each program's content is "NAME for ARCH".
type mirror struct {
	*httptest.Server
	t        *testing.T
	registry http.Handler

	mu    sync.Mutex
	files map[string][]byte
	hits  map[string]int
	// intercept may answer a request, or return false.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{t: t, files: map[string][]byte{}, hits: map[string]int{}, registry: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	t.Setenv(download.MirrorVariable, m.URL)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())

	const github = "/github.com/%s/releases/download/%s/%s"
	m.list(fmt.Sprintf(github, "opencontainers/runc", CurrentParts.Runc, "runc.sha256sum"), "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n")
	for _, arch := range []string{"amd64", "arm64"} {
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"} {
			file := "/dl.k8s.io/release/" + DefaultKubernetesVersion + "/bin/linux/" + arch + "/" + program
			m.list(file+".sha256", m.publish(file, []byte(program+" for "+arch)))
		}
		dir := "etcd-" + CurrentParts.Etcd + "-linux-" + arch
		file := fmt.Sprintf(github, "etcd-io/etcd", CurrentParts.Etcd, dir+".tar.gz")
		m.list(path.Dir(file)+"/SHA256SUMS", m.publish(file, tgz(arch, dir+"/", dir+"/etcdctl", dir+"/etcd"))+"  "+path.Base(file)+"\n")

		file = fmt.Sprintf(github, "containerd/containerd", CurrentParts.Containerd, "containerd-static-"+CurrentParts.Containerd[1:]+"-linux-"+arch+".tar.gz")
		m.list(file+".sha256sum", m.publish(file, tgz(arch, "bin/", "bin/ctr", "bin/containerd-stress", "bin/containerd-shim-runc-v2", "bin/containerd"))+"  "+path.Base(file)+"\n")

		file = fmt.Sprintf(github, "opencontainers/runc", CurrentParts.Runc, "runc."+arch)
		m.list(path.Dir(file)+"/runc.sha256sum", m.publish(file, []byte("runc for "+arch))+"  runc."+arch+"\n")

		file = fmt.Sprintf(github, "kubernetes-sigs/cri-tools", CurrentParts.Crictl, "crictl-"+CurrentParts.Crictl+"-linux-"+arch+".tar.gz")
		m.list(file+".sha256", m.publish(file, tgz(arch, "crictl"))+"\n")

		file = fmt.Sprintf(github, "containernetworking/plugins", CurrentParts.CNI, "cni-plugins-linux-"+arch+"-"+CurrentParts.CNI+".tgz")
		m.list(file+".sha256", m.publish(file, tgz(arch, "./", "./bridge", "./loopback", "./ptp", "./portmap", "./host-local"))+"  "+path.Base(file)+"\n")
	}
	for _, ref := range []string{SandboxImage, BaseImage, extraImage} {
		var index v1.ImageIndex = empty.Index
		for _, arch := range []string{"amd64", "arm64"} {
			index = mutate.AppendManifests(index, mutate.IndexAddendum{
				Add: m.image(arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
			})
		}
		m.push(ref, index)
	}
	clear(m.hits)
	return m
}

func (m *mirror) publish(file string, data []byte) (digest string) {
	m.files[file] = data
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

func (m *mirror) list(file, text string) { m.files[file] = append(m.files[file], text...) }

func (m *mirror) image(arch string) v1.Image {
	image := must(random.Image(2048, 2))
	config := must(image.ConfigFile())
	config.OS, config.Architecture = "linux", arch
	return must(mutate.ConfigFile(image, config))
}

func (m *mirror) push(ref string, image remote.Taggable) {
	if err := remote.Push(must(name.ParseReference(m.Listener.Addr().String()+"/"+ref)), image); err != nil {
		m.t.Fatal(err)
	}
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.hits[r.URL.Path]++
	data, ok := m.files[r.URL.Path]
	intercept := m.intercept
	m.mu.Unlock()
	switch {
	case intercept != nil && intercept(w, r):
	case strings.HasPrefix(r.URL.Path, "/v2/"):
		m.registry.ServeHTTP(w, r)
	case ok:
		_, _ = w.Write(data)
	default:
		http.NotFound(w, r)
	}
}

// on answers the requests whose path matches the pattern, in place of any earlier such rule.
func (m *mirror) on(pattern string, answer http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		matches := regexp.MustCompile(pattern).MatchString(r.URL.Path)
		if matches {
			answer(w, r)
		}
		return matches
	}
}

// requests returns how often each path was asked for since the last call.
func (m *mirror) requests() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	hits := m.hits
	m.hits = map[string]int{}
	return hits
}

func tgz(arch string, names ...string) []byte {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	for _, name := range names {
		if strings.HasSuffix(name, "/") {
			_ = archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeDir})
			continue
		}
		text := path.Base(name) + " for " + arch
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))})
		_, _ = io.WriteString(archive, text)
	}
	_ = archive.Close()
	_ = zipped.Close()
	return buffer.Bytes()
}

func options(t *testing.T) (Options, *bytes.Buffer) {
	said := new(bytes.Buffer)
	return Options{
		Dirs: home.Dirs{Home: t.TempDir(), Cache: t.TempDir()}, UI: ui.New(io.Discard, said),
		Arch: "amd64", Images: []string{"busybox:1.37"},
	}, said
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
