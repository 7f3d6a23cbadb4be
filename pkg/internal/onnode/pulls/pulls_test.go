//go:build linux

package pulls

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layerstore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// testRegistry wants a login for the repository "private", and counts the downloads of each blob.
type testRegistry struct {
	host string
	mu   sync.Mutex
	// denied is the end of a path that it answers with 404, and claimed one that it only says it has.
	denied, claimed string
	downloads       map[string]int
}

func newRegistry(t *testing.T) *testRegistry {
	r, inner := &testRegistry{downloads: map[string]int{}}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		_, password, _ := request.BasicAuth()
		switch path := request.URL.Path; {
		case strings.Contains(request.UserAgent(), "go-containerregistry"):
			inner.ServeHTTP(w, request)
		case strings.HasPrefix(path, "/v2/private/") && password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case r.claimed != "" && strings.HasSuffix(path, r.claimed) && request.Method == http.MethodHead:
		case r.denied != "" && strings.HasSuffix(path, r.denied):
			http.NotFound(w, request)
		default:
			if request.Method == http.MethodGet {
				r.downloads[filepath.Base(path)]++
			}
			inner.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

func (r *testRegistry) push(t *testing.T, repository string, layers ...v1.Layer) string {
	ref := r.host + "/" + repository + ":1"
	if err := remote.Write(must(name.NewTag(ref)), must(mutate.AppendLayers(empty.Image, layers...))); err != nil {
		t.Fatal(err)
	}
	return ref
}

func (r *testRegistry) downloadsOf(layer v1.Layer) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[must(layer.Digest()).String()]
}

func newLayer() v1.Layer { return must(random.Layer(1000, types.DockerLayer)) }

// testContent adds to containerd's store what its database would: labels, and a blob's time of arrival to the nanosecond.
type testContent struct {
	content.Store
	mu    sync.Mutex
	infos map[digest.Digest]content.Info
}

func (c *testContent) Update(_ context.Context, info content.Info, _ ...string) (content.Info, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known, ok := c.infos[info.Digest]
	if !ok {
		known = must(c.Info(context.Background(), info.Digest))
		known.CreatedAt, known.Labels = time.Now(), map[string]string{}
	}
	for key, value := range info.Labels {
		known.Labels[key] += "," + value
	}
	c.infos[info.Digest] = known
	return known, nil
}

func (c *testContent) Walk(_ context.Context, visit content.WalkFunc, _ ...string) (err error) {
	for _, info := range c.infos {
		err = errors.Join(err, visit(info))
	}
	return err
}

type noLeases struct{ leases.Manager }

func (noLeases) Create(context.Context, ...leases.Opt) (leases.Lease, error) {
	return leases.Lease{ID: "lease"}, nil
}
func (noLeases) Delete(context.Context, leases.Lease, ...leases.DeleteOpt) error { return nil }

func newNode(t *testing.T, store string) *sharer {
	blobs := &testContent{Store: must(local.NewStore(t.TempDir())), infos: map[digest.Digest]content.Info{}}
	return &sharer{store: layerstore.At(store), content: blobs, leases: noLeases{}, registries: registries{ConfigPath: t.TempDir()}, patience: time.Minute}
}

// pull fetches with containerd's own handlers.
func pull(t *testing.T, node *sharer, ref, password string) error {
	request := &cri.PullImageRequest{Image: &cri.ImageSpec{Image: ref}, Auth: &cri.AuthConfig{Username: "user", Password: password}}
	return node.around(t.Context(), request, func() error {
		top, from, err := node.registries.resolve(t.Context(), must(reference.ParseDockerRef(ref)), request.Auth)
		if err != nil {
			return err
		}
		return images.Walk(t.Context(), images.Handlers(remotes.FetchHandler(node.content, from), images.ChildrenHandler(node.content), must(docker.AppendDistributionSourceLabel(node.content, ref))), top)
	})
}

func mustPull(t *testing.T, node *sharer, ref, password string) {
	t.Helper()
	if err := pull(t, node, ref, password); err != nil {
		t.Fatal(err)
	}
}

func TestALayerIsDownloadedOnce(t *testing.T) {
	r, store, base, top, newTop := newRegistry(t), t.TempDir(), newLayer(), newLayer(), newLayer()
	private := r.push(t, "private", base, top)
	mustPull(t, newNode(t, store), private, "right")
	mustPull(t, newNode(t, store), private, "right")
	mustPull(t, newNode(t, store), r.push(t, "other", base), "")

	// The tag moves.
	r.push(t, "private", base, newTop)
	node := newNode(t, store)
	mustPull(t, node, private, "right")
	if _, err := node.content.Info(t.Context(), digest.Digest(must(top.Digest()).String())); err == nil {
		t.Error("the node got a layer of what the tag stood for before")
	}
	if r.downloadsOf(base) != 1 || r.downloadsOf(top) != 1 || r.downloadsOf(newTop) != 1 {
		t.Errorf("the downloads are %v", r.downloads)
	}
}

func TestAMirrorInAHostsFileIsAsked(t *testing.T) {
	mirror, store, layer := newRegistry(t), t.TempDir(), newLayer()
	mirror.push(t, "private", layer)
	for range 2 {
		node := newNode(t, store)
		dir := filepath.Join(node.registries.ConfigPath, "registry.invalid")
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "hosts.toml"), []byte(`server = "http://`+mirror.host+`"`), 0o600)); err != nil {
			t.Fatal(err)
		}
		mustPull(t, node, "registry.invalid/private:1", "right")
	}
	if mirror.downloadsOf(layer) != 1 {
		t.Errorf("the downloads are %v", mirror.downloads)
	}
}

func TestNobodyGetsWhatTheRegistryWouldRefuse(t *testing.T) {
	r, other, store, secret := newRegistry(t), newRegistry(t), t.TempDir(), newLayer()
	private, public, elsewhere := r.push(t, "private", secret), r.push(t, "public", secret), other.push(t, "public", secret)
	sum := must(secret.Digest()).String()
	r.denied, other.denied, other.claimed = "/public/blobs/"+sum, sum, sum
	first := newNode(t, store)
	mustPull(t, first, private, "right")
	// containerd lets these through on a node that has the layer. The store must learn nothing from that.
	mustPull(t, first, public, "")
	mustPull(t, first, elsewhere, "")

	for name, ref := range map[string]string{"a wrong login": private, "another repository": public, "another registry": elsewhere} {
		node := newNode(t, store)
		err := pull(t, node, ref, "wrong")
		if _, missing := node.content.Info(t.Context(), digest.Digest(sum)); err == nil || missing == nil {
			t.Errorf("%s: the pull gave %v, and the layer %v", name, err, missing)
		}
	}
}

func TestADamagedStoreFailsNoPull(t *testing.T) {
	r, store, layer := newRegistry(t), t.TempDir(), newLayer()
	ref := r.push(t, "app", layer)
	mustPull(t, newNode(t, store), ref, "")
	for round, damage := range []func([]byte) []byte{bytes.ToUpper, func(b []byte) []byte { return b[:len(b)/2] }, func(b []byte) []byte { return make([]byte, len(b)) }} {
		for _, file := range must(filepath.Glob(filepath.Join(store, "*"))) {
			if err := os.WriteFile(file, damage(must(os.ReadFile(file))), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		mustPull(t, newNode(t, store), ref, "")
		mustPull(t, newNode(t, store), ref, "")
		if got := r.downloadsOf(layer); got != round+2 {
			t.Errorf("after damage %d, the layer was downloaded %d times", round, got)
		}
	}
	mustPull(t, newNode(t, filepath.Join(store, "absent")), ref, "")
}

func TestWorkThatHangsIsGivenUp(t *testing.T) {
	hung := make(chan struct{})
	defer close(hung)
	begun := make(chan context.Context, 1)
	s := share{sharer: &sharer{patience: time.Millisecond}, image: must(reference.ParseDockerRef("app"))}
	s.try(t.Context(), "take from", func(ctx context.Context) error {
		begun <- ctx
		<-hung
		return nil
	})
	if given := <-begun; given.Err() == nil {
		t.Error("the work was not told to end")
	}
}

type fakeImages struct {
	cri.UnimplementedImageServiceServer
}

func (fakeImages) ImageStatus(_ context.Context, r *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	return &cri.ImageStatusResponse{Image: &cri.Image{Id: r.Image.Image}}, nil
}

func (fakeImages) PullImage(_ context.Context, r *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	if r.GetAuth().GetPassword() != "right" {
		return nil, status.Error(codes.NotFound, "no such image")
	}
	return &cri.PullImageResponse{ImageRef: r.Image.Image}, nil
}

func TestCallsAndErrorsPassUnchanged(t *testing.T) {
	connect := func(run func(net.Listener) error) *grpc.ClientConn {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() { _ = run(listener) }()
		conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
		t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
		return conn
	}
	server := grpc.NewServer()
	cri.RegisterImageServiceServer(server, fakeImages{})
	containerd, seen := connect(server.Serve), make(chan string, 2)
	client := cri.NewImageServiceClient(connect(func(l net.Listener) error {
		return serve(l, containerd.Target(), func(_ context.Context, _ *grpc.ClientConn, r *cri.PullImageRequest, pull func() error) error {
			seen <- r.Image.Image
			return pull()
		})
	}))
	app := &cri.ImageSpec{Image: "app"}
	if got, err := client.ImageStatus(t.Context(), &cri.ImageStatusRequest{Image: app}); got.GetImage().GetId() != "app" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := client.ListImages(t.Context(), &cri.ListImagesRequest{}); status.Code(err) != codes.Unimplemented {
		t.Errorf("got %v", err)
	}
	if got, err := client.PullImage(t.Context(), &cri.PullImageRequest{Image: app, Auth: &cri.AuthConfig{Password: "right"}}); got.GetImageRef() != "app" || <-seen != "app" {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := client.PullImage(t.Context(), &cri.PullImageRequest{Image: app}); err == nil || err.Error() != "rpc error: code = NotFound desc = no such image" {
		t.Errorf("got %v", err)
	}
}
