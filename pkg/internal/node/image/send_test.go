package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
)

func digestOf(text string) v1.Hash {
	digest, _, _ := v1.SHA256(strings.NewReader(text))
	return digest
}

// fakeContainerd keeps blobs as containerd does, and refuses a layout whose manifests name one that it lacks.
type fakeContainerd struct {
	blobs map[v1.Hash]string
	// listed is added to what it says that it has.
	listed   string
	received []string
	layers   []v1.Descriptor
}

func (c *fakeContainerd) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

func (c *fakeContainerd) Run(_ context.Context, cmd remote.Cmd) error {
	if cmd.Script == holdingsScript {
		for digest, content := range c.blobs {
			fmt.Fprintf(cmd.Stdout, "%s %d\n%s\t1kB\t2 minutes\t-\n", digest.Hex, len(content), digest)
		}
		fmt.Fprint(cmd.Stdout, c.listed)
		return nil
	}
	var index v1.IndexManifest
	for entries := tar.NewReader(cmd.Stdin); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		content, _ := io.ReadAll(entries)
		c.blobs[digestOf(string(content))], c.received = string(content), append(c.received, string(content))
		if header.Name == "index.json" {
			_ = json.Unmarshal(content, &index)
		}
	}
	manifest, err := v1.ParseManifest(strings.NewReader(c.blobs[index.Manifests[0].Digest]))
	if err != nil {
		return err
	}
	c.layers = manifest.Layers
	for _, named := range append(manifest.Layers, manifest.Config) {
		if content, ok := c.blobs[named.Digest]; !ok || int64(len(content)) != named.Size {
			return fmt.Errorf("%s: not found", named.Digest)
		}
	}
	return nil
}

func TestSendLeavesOutWhatTheNodeHas(t *testing.T) {
	base, top, packedBase := "the base", "the top", string(gzipped([]byte("the base")))
	config := fmt.Sprintf(`{"architecture": "amd64", "os": "linux", "rootfs": {"diff_ids": [%q, %q, %[2]q]}}`, digestOf(base), digestOf(top))
	docker := tarOf("manifest.json", `[{"Config": "c.json", "RepoTags": ["app:1"], "Layers": ["a/layer.tar", "./b.tar", "b.tar"]}]`, "c.json", config, "a/layer.tar", base, "b.tar", top)
	describe := func(text string) string { return fmt.Sprintf(`"digest": %q, "size": %d`, digestOf(text), len(text)) }
	manifest := fmt.Sprintf(`{"config": {%s}, "layers": [{%s}, {%s}]}`, describe(config), describe(base), describe(top))
	members := []string{"oci-layout", "{}", "index.json", `{"manifests": [{` + describe(manifest) + `, "annotations": {"io.containerd.image.name": "docker.io/library/app:1"}}]}`}
	for _, content := range []string{manifest, config, base, top} {
		members = append(members, "blobs/sha256/"+digestOf(content).Hex, content)
	}
	oci := tarOf(members...)
	labelled := fmt.Sprintf("%s\t1kB\t1 day\tcontainerd.io/gc.ref=x,containerd.io/uncompressed=%s\n", digestOf(packedBase), digestOf(base))
	dropped := fmt.Sprintf("%s 8\n%s\t8B\t1 day\t-\n", digestOf(base).Hex, digestOf(base))

	for name, test := range map[string]struct {
		archive     []byte
		has, listed string
		want        []string
		first       string
	}{
		"a new node":                  {archive: docker, want: []string{base, top}, first: base},
		"the base is there":           {archive: docker, has: base, want: []string{top}, first: base},
		"it was pulled":               {archive: docker, has: packedBase, listed: labelled, want: []string{top}, first: packedBase},
		"it goes meanwhile":           {archive: docker, listed: dropped, want: []string{base, top, top}, first: base},
		"OCI":                         {archive: oci, has: base, want: []string{top}, first: base},
		"OCI keeps its own manifests": {archive: oci, has: packedBase, listed: labelled, want: []string{base, top}, first: base},
	} {
		t.Run(name, func(t *testing.T) {
			a, err := Read(home.Dirs{Cache: t.TempDir()}, "it", bytes.NewReader(test.archive))
			if err != nil {
				t.Fatal(err)
			}
			defer a.Close()
			node := &fakeContainerd{blobs: map[v1.Hash]string{digestOf(test.has): test.has}, listed: test.listed}
			if err := a.send(t.Context(), node); err != nil {
				t.Fatal(err)
			}
			got := slices.DeleteFunc(node.received, func(content string) bool { return content != base && content != top })
			if slices.Sort(got); !slices.Equal(got, test.want) || node.layers[0].Digest != digestOf(test.first) {
				t.Errorf("sent %q for the layers %+v", got, node.layers)
			}
		})
	}

	broken, err := Read(home.Dirs{Cache: t.TempDir()}, "it", bytes.NewReader(bytes.Replace(docker, []byte(`"./b.tar"`), []byte(`"./x.tar"`), 1)))
	if err != nil {
		t.Fatal(err)
	}
	defer broken.Close()
	if err := broken.send(t.Context(), &fakeContainerd{blobs: map[v1.Hash]string{}}); !fault.Is(err, fault.BadFile) || !strings.Contains(err.Error(), "has no ./x.tar") {
		t.Errorf("an archive that lacks a layer: %v", err)
	}
}

func TestAnEnginesArchiveIsKeptWithoutHeldLayers(t *testing.T) {
	large, config := strings.Repeat("x", maxManifest+1), "{}"
	held := holdings{digestOf(large): {}, digestOf(config): {}}
	var got bytes.Buffer
	saved := tarOf("blobs/sha256/"+digestOf(large).Hex, large, digestOf(large).Hex+".tar", large, "blobs/sha256/"+digestOf(config).Hex, config)
	if err := rename(&got, bytes.NewReader(saved), "app", held); err != nil || !bytes.Equal(got.Bytes(), tarOf("blobs/sha256/"+digestOf(config).Hex, config)) {
		t.Errorf("kept %d bytes: %v", got.Len(), err)
	}
}

func TestAnEnginesIDLeadsToTheConfiguration(t *testing.T) {
	index, config := digestOf("index"), digestOf("config")
	held := parseHoldings(fmt.Sprintf("%s 5\n%s 6\nDIGEST\tSIZE\n%s\t6B\t1 day\t%s=%s\n%[5]s\t5B\t1 day\t-\n%s\t1B\t1 day\t-\n", index.Hex, config.Hex, config, engineIDLabel, index, digestOf("lost")))
	if len(held) != 2 || held[index] != (blob{config, 6}) {
		t.Errorf("got %v", held)
	}
}
