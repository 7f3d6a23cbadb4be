package bundle

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
)

func ensure(t *testing.T, o Options) *Bundle {
	t.Helper()
	b, err := Ensure(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func wantFault(t *testing.T, o Options, kind fault.Kind, text string) {
	t.Helper()
	if _, err := Ensure(t.Context(), o); !fault.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %s with %q", err, kind.ID, text)
	}
}

func checkImage(t *testing.T, file, ref, arch string) {
	t.Helper()
	tag := must(name.NewTag(ref))
	image, err := tarball.ImageFromPath(file, &tag)
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Image(image); err != nil {
		t.Errorf("%s: %v", ref, err)
	}
	if got := must(image.ConfigFile()).Architecture; got != arch {
		t.Errorf("%s is for %s", ref, got)
	}
	// containerd takes the name as it is spelled.
	manifest := must(tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(file) }))
	if !slices.Equal(manifest[0].RepoTags, []string{ref}) {
		t.Errorf("the archive of %s names it %q", ref, manifest[0].RepoTags)
	}
}

// addStandIns does what hack/bundle.sh does, with text for content.
func addStandIns(t *testing.T, o Options) {
	t.Helper()
	for file := range strings.FieldsSeq(strings.ReplaceAll(`etcd/etcd runc/runc crictl/crictl
		kubernetes-VERSION/kube-apiserver kubernetes-VERSION/kube-controller-manager kubernetes-VERSION/kube-scheduler
		kubernetes-VERSION/kubelet kubernetes-VERSION/kube-proxy kubernetes-VERSION/kubectl
		containerd/containerd containerd/containerd-shim-runc-v2 containerd/ctr
		cni-plugins/ptp cni-plugins/host-local cni-plugins/portmap cni-plugins/loopback
		images/registry.k8s.io+pause=3.10.1.tar images/docker.io+library+busybox=1.37.tar`, "VERSION", cmp.Or(o.KubernetesVersion, DefaultKubernetesVersion))) {
		file = filepath.Join(o.Dirs.Cache, "stand-in", "linux-"+o.Arch, file)
		if err := cache.Fill(t.Context(), []string{file}, func() error { return cache.Copy(file, strings.NewReader("stand-in")) }); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOfficialParts(t *testing.T) {
	m := newMirror(t)
	o, said := options(t)
	ids := map[string]bool{}
	for _, o.Arch = range []string{"amd64", "arm64"} {
		b := ensure(t, o)
		ids[b.ID] = true
		var placed []string
		for _, part := range b.Parts {
			placed = append(placed, strings.TrimPrefix(part.NodePath, "/opt/dozekube/"))
			data := must(os.ReadFile(part.Source))
			if got := fmt.Sprintf("%x", sha256.Sum256(data)); got != part.Digest {
				t.Errorf("%s has the digest %s, not %s", part.Source, got, part.Digest)
			}
			if want := path.Base(part.NodePath) + " for " + o.Arch; part.Mode == 0o755 && string(data) != want {
				t.Errorf("%s holds %q", part.NodePath, data)
			}
		}
		want := strings.Fields(`bin/kube-apiserver bin/kube-controller-manager bin/kube-scheduler bin/kubelet bin/kube-proxy bin/kubectl
			bin/etcd bin/containerd bin/containerd-shim-runc-v2 bin/ctr bin/runc bin/crictl cni/ptp cni/host-local cni/portmap cni/loopback
			images/registry.k8s.io+pause=3.10.1.tar images/docker.io+library+busybox=1.37.tar`)
		if !slices.Equal(placed, want) || b.StandIn {
			t.Fatalf("got %+v", b)
		}
		checkImage(t, b.Parts[len(want)-2].Source, SandboxImage, o.Arch)
		checkImage(t, b.Parts[len(want)-1].Source, extraImage, o.Arch)

		m.requests()
		said.Reset()
		if again := ensure(t, o); again.ID != b.ID || len(m.requests()) > 0 || said.Len() > 0 {
			t.Errorf("with a full cache, the bundle changed, the network was used, or it said %q", said)
		}
	}
	if len(ids) != 2 {
		t.Error("both architectures have one ID")
	}
}

func TestFailedDownloadCanBeRunAgain(t *testing.T) {
	cutOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "the start")
	}
	other := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "something else") }
	for name, test := range map[string]struct {
		pattern string
		answer  http.HandlerFunc
		kind    fault.Kind
		text    string
	}{
		"404":              {`/kubelet$`, http.NotFound, fault.Download, "/amd64/kubelet: 404 Not Found"},
		"no checksum file": {`/SHA256SUMS$`, http.NotFound, fault.Download, "SHA256SUMS: 404 Not Found"},
		"a portal's page":  {`/runc.sha256sum$`, other, fault.Download, "lists no checksum for runc.amd64"},
		"cut off":          {`/crictl-.*gz$`, cutOff, fault.Download, "linux-amd64.tar.gz: unexpected EOF"},
		"wrong checksum":   {`/runc.amd64$`, other, fault.Checksum, "runc.amd64 has the checksum"},
		"no such image":    {`/pause/manifests/`, http.NotFound, fault.Download, SandboxImage},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t)
			o, _ := options(t)
			m.on(test.pattern, test.answer)
			wantFault(t, o, test.kind, test.text)
			o.Offline = true
			wantFault(t, o, fault.PartsMissing, "lacks")

			m.on("^$", nil)
			o.Offline = false
			b := ensure(t, o)
			if fresh, _ := options(t); ensure(t, fresh).ID != b.ID {
				t.Error("the failure left its mark on the parts")
			}
			for _, pattern := range []string{"*.part", "*.new"} {
				if left := must(filepath.Glob(filepath.Join(o.Dirs.Cache, "*", "*", "*", pattern))); len(left) > 0 {
					t.Errorf("left behind: %s", left)
				}
			}
		})
	}
}

func TestDamagedLayerIsRefused(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	m.on(`/pause/blobs/`, func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		m.registry.ServeHTTP(answer, r)
		data := answer.Body.Bytes()
		if data[0] != '{' {
			data[len(data)/2]++
		}
		_, _ = w.Write(data)
	})
	wantFault(t, o, fault.Download, "checksum")
	if found := CachedImages(o.Dirs, o.Arch, []string{SandboxImage}); len(found) > 0 {
		t.Errorf("cached %v", found)
	}
}

func TestImageForAnotherArchitectureIsRefused(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	m.push(SandboxImage, m.image("arm64"))
	wantFault(t, o, fault.Download, "the image is for arm64, not amd64")
}

func TestAddonImageThatCannotBeHadIsLeftOut(t *testing.T) {
	newMirror(t)
	o, said := options(t)
	addStandIns(t, o)
	o.Images = []string{"private.test/app:1", "app@sha256:" + strings.Repeat("0", 64)}
	b := ensure(t, o)
	if last := b.Parts[len(b.Parts)-1].NodePath; b.StandIn || !strings.Contains(last, "pause") || !strings.Contains(said.String(), "private.test/app:1") {
		t.Errorf("stand-in: %v, last part: %s, said: %s", b.StandIn, last, said)
	}
}

func TestTruncatedCacheFileIsFetchedAgain(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	first := ensure(t, o).Parts[0]
	if err := os.Truncate(first.Source, 3); err != nil {
		t.Fatal(err)
	}
	m.requests()
	ensure(t, o)
	if got, asked := string(must(os.ReadFile(first.Source))), m.requests(); got != "kube-apiserver for amd64" || len(asked) != 2 {
		t.Errorf("got %q after asking for %v", got, asked)
	}
}

func TestCommandsShareDownloads(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	o.UI = ui.Discard()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if _, err := Ensure(t.Context(), o); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for file, n := range m.requests() {
		if n > 1 && file != "/v2/" && !strings.Contains(file, "/blobs/") {
			t.Errorf("%s was fetched %d times", file, n)
		}
	}
}

func TestStandIns(t *testing.T) {
	const notice = "Using the stand-in parts"
	m := newMirror(t)
	o, said := options(t)
	offline := o
	offline.Offline = true

	wantFault(t, offline, fault.PartsMissing, "lacks kubernetes "+DefaultKubernetesVersion+", etcd "+CurrentParts.Etcd)
	addStandIns(t, o)
	if b := ensure(t, offline); !b.StandIn || !strings.Contains(said.String(), notice) || len(m.requests()) > 0 {
		t.Errorf("offline: got %+v, and it said %q", b, said)
	}
	other := offline
	other.KubernetesVersion = "v1.33.0"
	if _, err := Ensure(t.Context(), other); err == nil || !strings.HasSuffix(err.Error(), "lacks kubernetes v1.33.0") {
		t.Errorf("another version: %v", err)
	}
	other = offline
	other.OfficialOnly = true
	wantFault(t, other, fault.PartsMissing, "lacks")

	m.on(`/kubelet$`, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "changed") })
	wantFault(t, o, fault.Checksum, "kubelet")

	m.on(`/kubelet$`, http.NotFound)
	said.Reset()
	b := ensure(t, o)
	if !b.StandIn || !strings.Contains(said.String(), notice) || !strings.Contains(said.String(), "404") {
		t.Errorf("after a 404: stand-in is %v, and it said %q", b.StandIn, said)
	}
	for _, part := range b.Parts {
		if !strings.Contains(part.Source, "stand-in") {
			t.Errorf("%s is mixed in with the stand-ins", part.Source)
		}
	}

	m.on("^$", nil)
	said.Reset()
	if ensure(t, o).StandIn || ensure(t, offline).StandIn || strings.Contains(said.String(), notice) {
		t.Errorf("the official parts do not win: %q", said)
	}
}

func TestUnreachableServer(t *testing.T) {
	newMirror(t).Close()
	o, _ := options(t)
	wantFault(t, o, fault.Download, "refused")
	addStandIns(t, o)
	if !ensure(t, o).StandIn {
		t.Error("did not fall back")
	}
}

func TestKubectlIsForThisMachine(t *testing.T) {
	for asked, version := range map[string]string{"v1.33.1": "v1.33.1", "": DefaultKubernetesVersion} {
		t.Run(version, func(t *testing.T) {
			m := newMirror(t)
			file := "/dl.k8s.io/release/" + version + "/bin/" + runtime.GOOS + "/" + runtime.GOARCH + "/kubectl"
			if runtime.GOOS == "windows" {
				file += ".exe"
			}
			m.files[file+".sha256"] = []byte(m.publish(file, []byte("kubectl "+version)))
			o, _ := options(t)
			o.Arch, o.KubernetesVersion = "other", asked
			if got := must(os.ReadFile(must(Kubectl(t.Context(), o)))); string(got) != "kubectl "+version || len(m.requests()) != 2 {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAnyKubectlInTheCacheServesWhereNoVersionMatters(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("stand-ins are made for Linux only")
	}
	o, _ := options(t)
	o.Arch, o.KubernetesVersion, o.Offline = runtime.GOARCH, "v1.34.3", true
	addStandIns(t, o)
	o.KubernetesVersion = ""
	if got := must(Kubectl(t.Context(), o)); !strings.Contains(got, "v1.34.3") {
		t.Errorf("got %s", got)
	}
}

func TestImagesOfKubernetesComeFromTheImageRepository(t *testing.T) {
	m := newMirror(t)
	o, _ := options(t)
	o.Arch, o.ImageRepository = "amd64", "copies.test/k8s"
	wantFault(t, o, fault.Download, "copies.test/k8s/pause")
	m.push("copies.test/k8s/"+path.Base(SandboxImage), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: m.image(o.Arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: o.Arch}},
	}))
	parts := ensure(t, o).Parts
	checkImage(t, parts[len(parts)-2].Source, SandboxImage, o.Arch)
}
