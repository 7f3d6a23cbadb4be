package pins

import (
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	got, err := parse("# note\n\na v1.2.3 image:example.test/a v1.2\n  amd64 00ff\nb 2 conda:b\n")
	want := []Pin{
		{Name: "a", Version: "v1.2.3", Kind: "image", Address: "example.test/a", Line: "v1.2", SHA256: map[string]string{"amd64": "00ff"}},
		{Name: "b", Version: "2", Kind: "conda", Address: "b", SHA256: map[string]string{}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, text := range []string{"a v1\n", "  amd64 00ff\n", "a v1 conda:a v1 more\n", "a v1 conda:a\n  b v1 conda:b\n"} {
		if _, err := parse(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestTheFileIsSound(t *testing.T) {
	seen, isDigest := map[string]bool{}, regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString
	for _, p := range All() {
		if seen[p.Name] || p.Address == "" || p.Line != "" && p.Line != Fixed && !strings.HasPrefix(p.Version, p.Line+".") {
			t.Errorf("%+v appears twice, has no source, or is outside its line", p)
		}
		seen[p.Name] = true
		for name, digest := range p.SHA256 {
			if !isDigest(digest) {
				t.Errorf("%s: %s has the digest %q", p.Name, name, digest)
			}
		}
	}
}

func TestExpand(t *testing.T) {
	got := Expand([]byte("${pause.image} ${etcd.version} ${docker.sha256.arm64} {{ $port }} ${HOME}"))
	want := "registry.k8s.io/pause:" + Get("pause").Version + " " + Get("etcd").Version + " " + Get("docker").SHA256["arm64"] + " {{ $port }} ${HOME}"
	if string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNoScriptOrAddonHasAVersionOfItsOwn(t *testing.T) {
	repository := os.DirFS("../..")
	// A module, image or package with a version, or a digest.
	versioned := regexp.MustCompile(`\w(@v|:v?|=v?|/v)(0\.[1-9]\d*|[1-9]\d*\.\d+)\.\d+\b[^.]|[0-9a-f]{64}`)
	for _, pattern := range []string{"hack/*.sh", "hack/*/*.sh", "hack/make/*", "deploy/addons/*/addon.yaml", "deploy/node/image/Containerfile"} {
		files, _ := fs.Glob(repository, pattern)
		if len(files) == 0 {
			t.Errorf("there is no %s", pattern)
		}
		for _, file := range files {
			if path.Base(file) == "conformance_images.sh" {
				continue // Its names are those that Kubernetes' tests ask for.
			}
			text, err := fs.ReadFile(repository, file)
			if err != nil {
				t.Fatal(err)
			}
			if found := versioned.Find(text); found != nil {
				t.Errorf("%s has %q, which belongs in pins.txt", file, found)
			}
		}
	}
}
