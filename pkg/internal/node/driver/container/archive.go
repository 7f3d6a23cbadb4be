package container

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// writeImage writes the node image as an archive for the engine to load: the base's layers, and one with the
// recipe's entries. It compresses nothing, which tarball.Write would, and so takes as long as a copy.
func (r *recipe) writeImage(w io.Writer, ref string) error {
	archive := tar.NewWriter(w)
	config, layers, err := copyLayers(archive, r.Base.Path)
	if err != nil {
		return err
	}
	const layerName, configName = "dozekube-layer.tar", "dozekube-config.json"
	var size counter
	if err := r.writeLayer(&size); err != nil {
		return err
	}
	hash := sha256.New()
	if err := archive.WriteHeader(&tar.Header{Name: layerName, Mode: 0o644, Size: int64(size)}); err != nil {
		return err
	}
	if err := r.writeLayer(io.MultiWriter(archive, hash)); err != nil {
		return err
	}

	config.Created = v1.Time{Time: r.made}
	config.History = append(config.History, v1.History{Created: config.Created, CreatedBy: "dozekube"})
	config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", hash.Sum(nil))})
	config.Config.Entrypoint, config.Config.Cmd, config.Config.StopSignal = []string{entryPoint}, nil, stopSignal
	manifest := tarball.Manifest{{Config: configName, RepoTags: []string{ref}, Layers: append(layers, layerName)}}
	return errors.Join(addJSON(archive, configName, config), addJSON(archive, "manifest.json", manifest), archive.Close())
}

// copyLayers copies the layers of an image's archive as they are, and returns its configuration and their names.
func copyLayers(to *tar.Writer, path string) (*v1.ConfigFile, []string, error) {
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	image, err := tarball.Image(open, nil)
	if err != nil {
		return nil, nil, err
	}
	config, configErr := image.ConfigFile()
	manifest, manifestErr := tarball.LoadManifest(open)
	if err := errors.Join(configErr, manifestErr); err != nil {
		return nil, nil, err
	}
	file, err := open()
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	for from := tar.NewReader(file); ; {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return config, manifest[0].Layers, nil
		} else if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(manifest[0].Layers, header.Name) {
			continue
		}
		if err := to.WriteHeader(header); err != nil {
			return nil, nil, err
		}
		if _, err := io.Copy(to, from); err != nil {
			return nil, nil, err
		}
	}
}

func addJSON(archive *tar.Writer, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return entry{path: "/" + name, mode: 0o644, data: string(data)}.write(archive, time.Time{})
}

// counter is the number of bytes written to it.
type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}
