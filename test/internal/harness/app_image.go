package harness

import (
	"errors"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// AppImage is the running cluster's Busybox with a layer of that many bytes, which depend on the tag. It also writes its archive.
func (h *H) AppImage(tag string, size int64) (image v1.Image, archive string) {
	h.T.Helper()
	dir := h.T.TempDir()
	base, archive := filepath.Join(dir, "base.tar"), filepath.Join(dir, "app.tar")
	h.Must("image", "save", Busybox, base)
	image, err := tarball.ImageFromPath(base, nil)
	if err == nil {
		image, err = mutate.AppendLayers(image, NoiseLayer(h.T, filepath.Base(tag), size))
	}
	ref, badTag := name.NewTag(tag)
	if err = errors.Join(err, badTag); err == nil {
		err = tarball.WriteToFile(archive, ref, image)
	}
	if err != nil {
		h.T.Fatal(err)
	}
	return image, archive
}

// PutInEngine gives the engine an archive's image, until the test ends.
func (h *H) PutInEngine(tag, archive string) {
	h.T.Helper()
	Engine(h.T, "load", "--input", archive)
	h.T.Cleanup(func() { Engine(h.T, "rmi", tag) })
}
