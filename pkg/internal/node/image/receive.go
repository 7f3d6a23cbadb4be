package image

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

// receive has Podman push an image to this process, which claims to have the layers that are held.
// It is the one way to get some layers out of it without the rest. It is nil if that fails.
func (s Source) receive(ctx context.Context, held holdings, image engineImage, name string) *Archive {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil
	}
	in := &inbox{dirs: s.Dirs, held: holdings{}, repository: strings.ToLower(rand.Text()), uploads: map[string]*os.File{}, blobs: map[string]*io.SectionReader{}}
	for _, layer := range image.RootFS.Layers {
		if held.has(layer) {
			in.held[layer] = held[layer]
		}
	}
	server := &http.Server{Handler: in.routes()}
	go func() { _ = server.Serve(listener) }()

	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if runtime.GOOS != "linux" {
		host = image.engine.HostName()
	}
	_, err = image.engine.Output(ctx, "push", "--quiet", "--tls-verify=false", "--remove-signatures", image.ID, "docker://"+net.JoinHostPort(host, port)+"/"+in.repository)
	_ = server.Close()

	in.mu.Lock()
	defer in.mu.Unlock()
	if a := in.archive(image, name); a != nil && err == nil {
		a.closers = in.closers
		return a
	}
	(&Archive{closers: in.closers}).Close()
	return nil
}

// inbox is a registry that takes one push, and gives nothing out. Other users can reach it, but what
// it takes is of use only if it has the image's ID, and containerd checks each layer against that.
type inbox struct {
	dirs       home.Dirs
	held       holdings
	repository string

	mu       sync.Mutex
	uploads  map[string]*os.File
	blobs    map[string]*io.SectionReader
	manifest *v1.Manifest
	closers  []func()
}

func (in *inbox) routes() http.Handler {
	mux, root := http.NewServeMux(), "/v2/"+in.repository
	mux.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("HEAD "+root+"/blobs/{digest}", in.describe)
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"POST " + root + "/blobs/uploads/{$}":   in.begin,
		"PATCH " + root + "/blobs/uploads/{id}": in.upload,
		"PUT " + root + "/blobs/uploads/{id}":   in.upload,
		"PUT " + root + "/manifests/{tag}":      in.finish,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	return mux
}

func (in *inbox) describe(w http.ResponseWriter, r *http.Request) {
	layer, ok := in.held[sha256Of(r.PathValue("digest"))]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", strconv.FormatInt(layer.size, 10))
}

func (in *inbox) begin(w http.ResponseWriter, r *http.Request) error {
	file, remove, err := tempFile(in.dirs)
	if err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	id := strconv.Itoa(len(in.uploads))
	in.uploads[id], in.closers = file, append(in.closers, remove)
	w.Header().Set("Location", r.URL.Path+id)
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// upload appends to a blob. The last request names its digest.
func (in *inbox) upload(w http.ResponseWriter, r *http.Request) error {
	in.mu.Lock()
	file := in.uploads[r.PathValue("id")]
	in.mu.Unlock()
	_, err := io.Copy(file, r.Body)
	if err != nil {
		return err
	}
	w.Header().Set("Location", r.URL.Path)
	if r.Method == http.MethodPatch {
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.blobs[r.URL.Query().Get("digest")] = io.NewSectionReader(file, 0, size)
	w.WriteHeader(http.StatusCreated)
	return nil
}

func (in *inbox) finish(w http.ResponseWriter, r *http.Request) (err error) {
	manifest, err := v1.ParseManifest(io.LimitReader(r.Body, maxManifest))
	if err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.manifest = manifest
	w.WriteHeader(http.StatusCreated)
	return nil
}

// archive is nil unless the image has come.
func (in *inbox) archive(image engineImage, name string) *Archive {
	id := sha256Of(image.ID)
	if in.manifest == nil || in.blobs[id.String()] == nil {
		return nil
	}
	config, err := io.ReadAll(io.LimitReader(in.blobs[id.String()], maxManifest))
	if digest, _, _ := v1.SHA256(sectionOf(config)); err != nil || digest != id {
		return nil
	}
	var layers []string
	for _, layer := range in.manifest.Layers {
		layers = append(layers, layer.Digest.String())
	}
	return image.assemble(name, config, in.blobs, layers)
}
