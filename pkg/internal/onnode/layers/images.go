//go:build linux

package layers

import (
	_ "crypto/sha256" // go-digest knows only the hashes that are linked.
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"go.etcd.io/bbolt"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// containerd's own files.
const (
	metadata   = "/io.containerd.metadata.v1.bolt/meta.db"
	contentDir = containerdDir + "/io.containerd.content.v1.content"
)

// holdings are the kubelet's images by their names, and the blobs that containerd has for them.
type holdings struct {
	images map[string]v1.Descriptor
	blobs  map[digest.Digest]bool
}

// holdings reads the database of a containerd that is not running.
func (n node) holdings(dir string) (holdings, error) {
	h := holdings{map[string]v1.Descriptor{}, map[digest.Digest]bool{}}
	if !n.Has(dir + metadata) {
		return h, nil
	}
	db, err := bbolt.Open(n.At(dir+metadata), 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Minute})
	if err != nil {
		return h, fmt.Errorf("%s: %w", dir+metadata, err)
	}
	defer db.Close()
	return h, db.View(func(tx *bbolt.Tx) error {
		each := func(do func(name string, b *bbolt.Bucket), names ...string) error {
			b := tx.Bucket([]byte("v1"))
			for _, name := range append([]string{"k8s.io"}, names...) {
				if b != nil {
					b = b.Bucket([]byte(name))
				}
			}
			if b == nil {
				return nil
			}
			return b.ForEachBucket(func(name []byte) error {
				do(string(name), b.Bucket(name))
				return nil
			})
		}
		return errors.Join(
			each(func(name string, _ *bbolt.Bucket) { h.blobs[digest.Digest(name)] = true }, "content", "blob"),
			each(func(name string, b *bbolt.Bucket) {
				if b = b.Bucket([]byte("target")); b != nil {
					size, _ := binary.Varint(b.Get([]byte("size")))
					h.images[name] = v1.Descriptor{MediaType: string(b.Get([]byte("mediatype"))), Digest: digest.Digest(b.Get([]byte("digest"))), Size: size}
				}
			}, "images"),
		)
	})
}

// keepImages stages the images that the node has and the snapshot lacks, or has under their names in another version.
// They wait in layout.KeptImages as an OCI layout, whose blobs are links. Nothing may run on the node.
func (n node) keepImages() error {
	stagedImages := staged + layout.KeptImages[len(state):]
	present, err := n.holdings(containerdDir)
	if err != nil {
		return err
	}
	saved, err := n.holdings(path.Dir(stagedImages))
	if err != nil {
		return err
	}
	// These are from a restore that was cut short before containerd ran.
	if n.Has(layout.KeptImages) {
		if _, err := machine.Exec("", "cp", "-alfT", n.At(layout.KeptImages), n.At(stagedImages)); err != nil {
			return err
		}
	}
	dir := stagedImages + "/" + strconv.FormatInt(time.Now().UnixNano(), 10)
	var index v1.Index
	for name, image := range present.images {
		// The runtime interface names each image after its ID too, and will do so again.
		if saved.images[name].Digest == image.Digest || strings.HasPrefix(name, "sha256:") {
			continue
		}
		if err := n.linkBlobs(dir, image, saved.blobs); err != nil {
			return fmt.Errorf("cannot keep image %s: %w", name, err)
		}
		image.Annotations = map[string]string{"io.containerd.image.name": name}
		index.Manifests = append(index.Manifests, image)
	}
	if index.SchemaVersion = 2; index.Manifests == nil {
		return nil
	}
	return errors.Join(n.write(dir+"/"+v1.ImageIndexFile, index), n.write(dir+"/"+v1.ImageLayoutFile, v1.ImageLayout{Version: v1.ImageLayoutVersion}))
}

// linkBlobs gives a layout a manifest or an index and what it refers to, but for the layers that the snapshot has.
func (n node) linkBlobs(dir string, image v1.Descriptor, saved map[digest.Digest]bool) error {
	link := func(blob v1.Descriptor) (name string, err error) {
		if err := blob.Digest.Validate(); err != nil {
			return "", err
		}
		name = "/" + path.Join(v1.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded())
		if err = os.MkdirAll(n.At(dir+path.Dir(name)), 0o700); err == nil && !n.Has(dir+name) {
			err = os.Link(n.At(contentDir+name), n.At(dir+name))
		}
		return dir + name, err
	}
	name, err := link(image)
	if err != nil {
		return err
	}
	var parts struct {
		Manifests, Layers []v1.Descriptor
		Config            *v1.Descriptor
	}
	if text, err := os.ReadFile(n.At(name)); err != nil {
		return err
	} else if err := json.Unmarshal(text, &parts); err != nil {
		return err
	}
	blobs := slices.DeleteFunc(parts.Layers, func(layer v1.Descriptor) bool { return saved[layer.Digest] })
	if parts.Config != nil {
		blobs = append(blobs, *parts.Config)
	}
	// A node has only its own platform's share of an image.
	for _, blob := range blobs {
		if _, err := link(blob); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	for _, manifest := range parts.Manifests {
		if err := n.linkBlobs(dir, manifest, saved); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}
