package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// tarOf takes names and contents in turn.
func tarOf(pairs ...string) []byte {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for pair := range slices.Chunk(pairs, 2) {
		_ = w.WriteHeader(&tar.Header{Name: pair[0], Size: int64(len(pair[1]))})
		_, _ = io.WriteString(w, pair[1])
	}
	_ = w.Close()
	return buffer.Bytes()
}

func gzipped(data []byte) []byte {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = w.Write(data)
	_ = w.Close()
	return buffer.Bytes()
}

func TestOpen(t *testing.T) {
	docker := tarOf("./manifest.json", `[{"RepoTags": ["app:1", "localhost/app:2"]}]`, "layer.tar", strings.Repeat("x", 9000))
	both := []string{"docker.io/library/app:1", "localhost/app:2"}
	for name, test := range map[string]struct {
		data    []byte
		names   []string
		problem string
	}{
		"docker":  {data: docker, names: both},
		"gzipped": {data: gzipped(docker), names: both},
		"OCI": {
			data: tarOf("index.json", `{"manifests": [
				{"annotations": {"io.containerd.image.name": "docker.io/library/a:1", "org.opencontainers.image.ref.name": "1"}},
				{"annotations": {"org.opencontainers.image.ref.name": "localhost/b:1"}}]}`),
			names: []string{"docker.io/library/a:1", "localhost/b:1"},
		},
		"OCI with only a tag": {data: tarOf("index.json", `{"manifests": [{"annotations": {"org.opencontainers.image.ref.name": "v1"}}]}`), problem: "no name"},
		"saved by ID":         {data: tarOf("manifest.json", `[{"RepoTags": null}]`), problem: "no name"},
		"cut off":             {data: docker[:5000], problem: "unexpected EOF"},
		"cut off gzip":        {data: gzipped(docker)[:40], problem: "unexpected EOF"},
		"a file system":       {data: tarOf("etc/passwd", "root"), problem: "has no manifest.json"},
		"text":                {data: []byte("hello"), problem: "not an image archive"},
		"empty":               {problem: "not an image archive"},
	} {
		t.Run(name, func(t *testing.T) {
			dirs := home.Dirs{Cache: t.TempDir()}
			file := filepath.Join(t.TempDir(), "image.tar")
			if err := os.WriteFile(file, test.data, 0o600); err != nil {
				t.Fatal(err)
			}
			archive, err := Open(dirs, file)
			if test.problem != "" {
				if !fault.Is(err, fault.BadFile) || !strings.Contains(err.Error(), test.problem) || !strings.Contains(err.Error(), file) {
					t.Errorf("got %v, want %q", err, test.problem)
				}
			} else {
				if err != nil || !slices.Equal(archive.Names, test.names) {
					t.Fatalf("got %+v, %v", archive, err)
				}
				if _, err := archive.scan(); err != nil {
					t.Errorf("a second reading: %v", err)
				}
				archive.Close()
			}
			if left, _ := os.ReadDir(filepath.Join(dirs.Cache, "tmp")); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
			if _, err := os.Stat(file); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRename(t *testing.T) {
	saved := tarOf("blob", "layer", "index.json", "{}", "manifest.json", `[{"Config": "c", "RepoTags": null, "Layers": ["blob"]}]`, "oci-layout", "{}")
	var got bytes.Buffer
	if err := rename(&got, bytes.NewReader(saved), "docker.io/library/app:1", nil); err != nil {
		t.Fatal(err)
	}
	if want := tarOf("blob", "layer", "manifest.json", `[{"Config":"c","RepoTags":["docker.io/library/app:1"],"Layers":["blob"]}]`); !bytes.Equal(got.Bytes(), want) {
		t.Errorf("got %q", bytes.ReplaceAll(got.Bytes(), []byte{0}, nil))
	}
}

func TestPlanRemoval(t *testing.T) {
	id := func(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }
	images, err := parseList([]byte(`{"images": [
		{"id": "` + id("a") + `", "size": "1", "repoTags": ["docker.io/library/idle:latest"]},
		{"id": "` + id("b") + `", "size": "2", "repoTags": ["docker.io/library/busy:1", "docker.io/library/busy:2"]},
		{"id": "` + id("c") + `", "size": "3", "repoTags": ["` + bundle.SandboxImage + `", "docker.io/library/pause:1"]}]}
		{"containers": [{"imageRef": "` + id("b") + `"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	for names, want := range map[string]*Removal{
		"idle":              {Found: []string{"idle"}, ids: []string{id("a")}},
		"aaaaaaaaaaaa":      {Found: []string{"aaaaaaaaaaaa"}, ids: []string{id("a")}},
		"busy:1":            {Found: []string{"busy:1"}, tags: []string{"docker.io/library/busy:1"}},
		"a idle:1 Bad!Name": {},
		"busy:1 busy:2":     nil,
		id("b"):             nil,
		bundle.SandboxImage: nil,
	} {
		got, err := PlanRemoval(images, strings.Fields(names))
		if want == nil && !fault.Is(err, fault.ImageInUse) || want != nil && (err != nil || !reflect.DeepEqual(got, *want)) {
			t.Errorf("%s: got %+v, %v", names, got, err)
		}
	}
}

func TestBuildArgs(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "dev.Dockerfile"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s := Source{Arch: "arm64", Offline: true}
	got := s.buildArgs(profile.Podman, "amd64", Build{Context: dir, Tag: "app", File: "dev.Dockerfile", Options: []string{"target=a b", "--no-cache"}})
	want := []string{"--tag=app", "--file=" + filepath.Join(dir, "dev.Dockerfile"), "--platform=linux/arm64", "--pull-never", "--target=a b", "--no-cache", "--", dir}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	got = s.buildArgs(profile.Docker, "arm64", Build{Context: dir, Tag: "app", File: "elsewhere/Dockerfile"})
	if want := []string{"--tag=app", "--file=elsewhere/Dockerfile", "--", dir}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
