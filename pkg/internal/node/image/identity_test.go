package image

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func TestAnImageIsKnownWithoutItsLayers(t *testing.T) {
	t.Setenv("PATH", "") // No engine has it.
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	app, err := random.Image(1000, 1)
	check(err)
	config, _ := app.ConfigFile()
	config.OS, config.Architecture = "linux", "amd64"
	app, err = mutate.ConfigFile(app, config)
	check(err)
	id, _ := app.ConfigName()
	layers, _ := app.Layers()
	layer, _ := layers[0].Digest()

	var layerReads atomic.Int32
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, layer.String()) {
			layerReads.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	full := server.Listener.Addr().String() + "/app:1"
	tag, _ := name.NewTag(full)
	check(remote.Write(tag, app))
	dirs, file := home.Dirs{Home: t.TempDir(), Cache: t.TempDir()}, filepath.Join(t.TempDir(), "app.tar")
	check(tarball.WriteToFile(file, tag, app))

	saved, err := Open(dirs, file)
	check(err)
	defer saved.Close()
	found, err := Source{Dirs: dirs, UI: ui.Discard(), Arch: "amd64", LazyPull: true}.Find(t.Context(), full)
	check(err)
	defer found.Close()
	node := func(id v1.Hash, tag string) []Image { return []Image{{ID: id.String(), RepoTags: []string{tag}}} }
	for _, a := range []*Archive{saved, found} {
		if digest, err := a.Digest(); digest != id.String() || err != nil {
			t.Errorf("the digest is %s, %v; want %s", digest, err, id)
		}
		if !a.IsAmong(node(id, full)) || a.IsAmong(node(layer, full)) || a.IsAmong(node(id, "other:1")) {
			t.Error("a node has the image only with its ID under its name")
		}
	}
	if layerReads.Load() != 0 {
		t.Error("a layer was downloaded to compare")
	}
	pulled, err := found.For(t.Context(), nil)
	check(err)
	if !pulled.IsAmong(node(id, full)) || layerReads.Load() == 0 {
		t.Errorf("got %v after %d downloads", pulled.Names, layerReads.Load())
	}
}
