package container

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
)

func mustRecipe(t *testing.T, b bundle.Bundle, base bundle.Base) *recipe {
	t.Helper()
	return must(newRecipe(Content{Bundle: &b, Base: base}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheImageIsTheBaseAndOneLayer(t *testing.T) {
	source, basePath := filepath.Join(t.TempDir(), "etcd"), filepath.Join(t.TempDir(), "base.tar")
	base := must(mutate.Config(must(random.Image(1024, 2)), v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"bash"}}))
	if err := errors.Join(os.WriteFile(source, []byte("program"), 0o600), tarball.WriteToFile(basePath, must(name.NewTag("base:1")), base)); err != nil {
		t.Fatal(err)
	}
	var buffer bytes.Buffer
	r := mustRecipe(t, bundle.Bundle{Parts: []bundle.Part{{NodePath: "/opt/dozekube/bin/etcd", Source: source, Digest: "abc", Mode: 0o755}}}, bundle.Base{Path: basePath})
	if err := r.writeImage(&buffer, "localhost/node:1"); err != nil {
		t.Fatal(err)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(buffer.Bytes())), nil }
	config := must(must(tarball.Image(open, new(must(name.NewTag("localhost/node:1"))))).ConfigFile())
	if c := config.Config; !slices.Equal(c.Entrypoint, []string{entryPoint}) || c.Cmd != nil || c.StopSignal != stopSignal || c.Env[0] != "PATH=/bin" ||
		len(config.History) != 3 || time.Since(config.Created.Time) > time.Hour {
		t.Errorf("the configuration is %+v", config)
	}

	members, layers := unpack(buffer.String()), must(tarball.LoadManifest(open))[0].Layers
	var digests []v1.Hash
	for _, member := range layers {
		digests = append(digests, must(static(strings.TrimPrefix(members[member], "644 ")).DiffID()))
	}
	if len(digests) != 3 || !slices.Equal(digests, config.RootFS.DiffIDs) || !slices.Equal(digests[:2], must(base.ConfigFile()).RootFS.DiffIDs) {
		t.Fatalf("the layers are %v, and the configuration has %v", digests, config.RootFS.DiffIDs)
	}
	files := unpack(strings.TrimPrefix(members[layers[2]], "644 "))
	for name, start := range map[string]string{
		"opt/dozekube/":                                                 "755 ",
		"opt/dozekube/bin/etcd":                                         "755 program",
		"opt/dozekube/bin/.etcd.sha256":                                 "644 abc\n",
		entryPoint[1:]:                                                  "755 #!/bin/sh\n",
		"etc/systemd/system/dozekube-sshd.service":                      "644 [Unit]",
		"etc/systemd/system/systemd-binfmt.service":                     "777 /dev/null",
		"etc/systemd/system/sysinit.target.wants/dozekube-sshd.service": "777 ../dozekube-sshd.service",
	} {
		if !strings.HasPrefix(files[name], start) {
			t.Errorf("%s is %.40q, want it to start with %q", name, files[name], start)
		}
	}
}

// unpack gives each member of an archive as its mode and its content.
func unpack(data string) map[string]string {
	files := map[string]string{}
	archive := tar.NewReader(strings.NewReader(data))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		files[header.Name] = fmt.Sprintf("%o %s%s", header.Mode, header.Linkname, must(io.ReadAll(archive)))
	}
	return files
}

func static(data string) v1.Layer {
	return must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(data)), nil }))
}

func TestTagFollowsContent(t *testing.T) {
	tagOf := func(parts, base string) string {
		return mustRecipe(t, bundle.Bundle{ID: parts}, bundle.Base{Digest: base}).tag()
	}
	tag := tagOf("1", "a")
	edited := mustRecipe(t, bundle.Bundle{ID: "1"}, bundle.Base{Digest: "a"})
	if edited.tag() != tag {
		t.Error("the same content has two tags")
	}
	edited.entries[0].data += " "
	if edited.tag() == tag || tagOf("2", "a") == tag || tagOf("1", "b") == tag {
		t.Error("other content has the same tag")
	}
}
