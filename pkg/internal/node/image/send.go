package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

// send imports the archive on a node, without the blobs that the node has. containerd
// looks for what an OCI layout refers to among all its content, whatever the layout brought.
func (a *Archive) send(ctx context.Context, r remote.Runner) error {
	held, err := holdingsOf(ctx, r)
	if err != nil {
		return err
	}
	relied, err := a.sendWithout(ctx, r, held)
	if err == nil || ctx.Err() != nil || !relied && a.whole == nil {
		return err
	}
	// The node may have dropped a layer since it was asked, with the image that the layer belonged to.
	if a.whole != nil {
		if a, err = a.whole(); err != nil {
			return err
		}
	}
	_, err = a.sendWithout(ctx, r, nil)
	return err
}

// sendWithout also reports whether it has left anything out.
func (a *Archive) sendWithout(ctx context.Context, r remote.Runner, held holdings) (relied bool, err error) {
	reader, pipe := io.Pipe()
	w := &layoutWriter{Writer: tar.NewWriter(pipe), archive: a, held: held, written: holdings{}}
	failure := make(chan error, 1)
	go func() {
		err := w.write()
		pipe.CloseWithError(err)
		failure <- err
	}()
	what := strings.Join(a.Names, ", ")
	err = load(ctx, r, what, reader, a.Names...)
	_ = reader.Close()
	if cause := <-failure; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return w.relied, fault.BadFile.Wrap(cause, "cannot load %s", what)
	}
	if err == nil && a.engineID != "" && sha256Of(a.engineID) != w.config {
		// Without the label, the next load of this image only takes longer.
		_ = r.Run(ctx, remote.Cmd{Script: ctrContent + "label " + remote.Quote(w.config.String(), engineIDLabel+"="+sha256Of(a.engineID).String())})
	}
	return w.relied, err
}

// layoutWriter writes an archive as an OCI layout for one node.
type layoutWriter struct {
	*tar.Writer
	archive       *Archive
	held, written holdings
	// relied says that a blob was left out. config is the last image's.
	relied bool
	config v1.Hash
}

func (w *layoutWriter) write() error {
	write := w.convert
	if w.archive.images == nil {
		write = w.copyLayout
	}
	if err := write(); err != nil {
		return err
	}
	return w.Close()
}

// copyLayout keeps the manifests, and so the images' digests. A layer that the node has in another compression is sent.
func (w *layoutWriter) copyLayout() error {
	for _, name := range slices.Sorted(maps.Keys(w.archive.members)) {
		if digest := memberDigest(name); w.held[digest].digest == digest {
			w.relied = true
		} else if _, err := w.add(name, w.archive.members[name]); err != nil {
			return err
		}
	}
	return nil
}

// convert gives the images of a Docker archive manifests that name the node's own blobs where it has them.
func (w *layoutWriter) convert() error {
	index := v1.IndexManifest{SchemaVersion: 2}
	for _, image := range w.archive.images {
		manifest, err := w.addImage(image)
		if err != nil {
			return err
		}
		for _, tag := range image.RepoTags {
			named, err := reference.ParseDockerRef(tag)
			if err != nil {
				return err
			}
			manifest.Annotations = map[string]string{"io.containerd.image.name": named.String()}
			index.Manifests = append(index.Manifests, manifest)
		}
	}
	_, indexErr := w.addJSON("index.json", index)
	_, err := w.addJSON("oci-layout", map[string]string{"imageLayoutVersion": "1.0.0"})
	return cmp.Or(indexErr, err)
}

func (w *layoutWriter) addImage(image dockerImage) (v1.Descriptor, error) {
	member, err := w.archive.member(image.Config)
	if err != nil {
		return v1.Descriptor{}, err
	}
	config, err := parseConfig(fromStart(member))
	if err != nil {
		return v1.Descriptor{}, err
	} else if len(config.RootFS.DiffIDs) != len(image.Layers) {
		return v1.Descriptor{}, fault.BadFile.New("%s is missing or not valid", image.Config)
	}
	added, err := w.add(image.Config, member)
	if err != nil {
		return v1.Descriptor{}, err
	}
	w.config = added.digest
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Config: added.as(types.DockerConfigJSON)}
	for i, diffID := range config.RootFS.DiffIDs {
		layer, err := w.addLayer(image.Layers[i], diffID)
		if err != nil {
			return v1.Descriptor{}, err
		}
		kind := types.DockerLayer // containerd finds out which compression it is.
		if layer.digest == diffID {
			kind = types.DockerUncompressedLayer
		}
		manifest.Layers = append(manifest.Layers, layer.as(kind))
	}
	added, err = w.addJSON("manifest-"+w.config.Hex, manifest)
	descriptor := added.as(manifest.MediaType)
	descriptor.Platform = &config.Platform
	return descriptor, err
}

func (w *layoutWriter) addLayer(name string, diffID v1.Hash) (layer blob, err error) {
	if w.held.has(diffID) {
		w.relied = true
		return w.held[diffID], nil
	} else if w.written.has(diffID) {
		return w.written[diffID], nil
	}
	member, err := w.archive.member(name)
	if err == nil {
		layer, err = w.add("layer-"+diffID.Hex, member)
	}
	w.written[diffID] = layer
	return layer, err
}

func (w *layoutWriter) addJSON(name string, value any) (blob, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return blob{}, err
	}
	return w.add(name, sectionOf(data))
}

// add learns a blob's digest as it goes. containerd stores it by that, under whatever name it comes.
func (w *layoutWriter) add(name string, content *io.SectionReader) (b blob, err error) {
	if err = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: content.Size()}); err == nil {
		b.digest, b.size, err = v1.SHA256(io.TeeReader(fromStart(content), w))
	}
	return b, err
}

func (b blob) as(kind types.MediaType) v1.Descriptor {
	return v1.Descriptor{MediaType: kind, Digest: b.digest, Size: b.size}
}

func (a *Archive) member(name string) (*io.SectionReader, error) {
	if member := a.members[path.Clean(name)]; member != nil {
		return member, nil
	}
	return nil, fault.BadFile.New("the archive has no %s", name)
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// imageConfig is what matters here of an image's configuration.
type imageConfig struct {
	v1.Platform
	RootFS v1.RootFS
}

func parseConfig(r io.Reader) (config imageConfig, err error) {
	err = json.NewDecoder(io.LimitReader(r, maxManifest)).Decode(&config)
	return config, err
}
