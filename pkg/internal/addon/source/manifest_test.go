package source

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

const (
	account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n---\n"
	binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: robot}, subjects: [{kind: ServiceAccount, name: robot, namespace: works}]}\n---\n"
	placed  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: own}}\n---\n"
	pod     = "{apiVersion: v1, kind: Pod, metadata: {name: runner}, spec: {containers: [{name: main, image: one, readinessProbe: {}}]}}\n---\n"
)

// readFile returns the addon, or else all that is wrong, with the file's folder left out.
func readFile(t *testing.T, name, text string, opts Options) (*addon.Addon, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	must(t, os.WriteFile(name, []byte(text), 0o600))
	opts.UI = ui.New(io.Discard, io.Discard)
	builtIn := fstest.MapFS{"dns/addon.yaml": {Data: []byte("name: dns")}}
	read, err := Read(t.Context(), addon.NewCatalog(builtIn, t.TempDir()), name, opts)
	if err != nil {
		return nil, err.Error()
	}
	var said []string
	for _, p := range read.Problems {
		said = append(said, p.Error())
	}
	return read.Addon, strings.Join(said, "\n")
}

func TestAManifestGetsANameAndANamespace(t *testing.T) {
	for _, c := range []struct {
		file, text      string
		opts            Options
		name, namespace string
	}{
		{"My_App.YAML", pod, Options{}, "my-app", ""},
		{"install.yaml", account + pod, Options{}, "runner", ""},
		{"install.yaml", account, Options{}, "install", ""},
		{"no-ending", account, Options{Name: "mine", Namespace: "here"}, "mine", "here"},
		{"a.yaml", account + binding, Options{}, "a", "works"},
		{"a.yaml", account + binding, Options{Namespace: "here"}, "a", "here"},
		{"a.yaml", binding + pod, Options{}, "a", ""},
		{"a.yaml", placed, Options{Namespace: "own"}, "a", ""},
	} {
		if a, said := readFile(t, c.file, c.text, c.opts); a == nil || said != "" || a.Name != c.name || a.Namespace != c.namespace {
			t.Errorf("%+v gave %+v %s", c, a, said)
		}
	}
}

func TestEachImageOfAManifestGetsAKey(t *testing.T) {
	another := strings.NewReplacer("runner", "second", "one", "two").Replace(pod)
	a, said := readFile(t, "a.yaml", pod+another+strings.ReplaceAll(pod, "runner", "third"), Options{})
	if want := map[string]string{"main": "one", "main_2": "two"}; a == nil || !maps.Equal(a.Images, want) {
		t.Errorf("got %+v %s", a, said)
	}
}

func TestABadManifestIsRefusedByItsOwnName(t *testing.T) {
	for _, c := range []struct {
		file, text, namespace, want string
	}{
		{text: "# Nothing yet.\n", want: "a.yaml has no objects"},
		{text: account + "kind: Pod\n", want: "a.yaml:3: an object needs"},
		{text: account + "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: 1}\n", want: "a.yaml:6: expected text"},
		{text: "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", want: "a.yaml:2: a kustomization is not an object"},
		{text: strings.Repeat("#", maxManifestMiB<<20+1), want: "larger than 15 MiB"},
		{text: placed, namespace: "other", want: "leaves its namespace open"},
		{file: "dns.yaml", text: account, want: "dns is a built-in addon"},
	} {
		if a, said := readFile(t, cmp.Or(c.file, "a.yaml"), c.text, Options{Namespace: c.namespace}); a != nil || !strings.Contains(said, c.want) {
			t.Errorf("want %q, got %q", c.want, said)
		}
	}
}

func TestAddressesOfManifestsAndOfKustomizations(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	must(t, os.MkdirAll(dir+"/a/.git", 0o700))
	doubled := "file://" + dir + "//a"
	for source, want := range map[string]Repository{
		"https://example.com/a/install.YAML":          {},
		"https://example.com/latest?namespace=a":      {},
		"https://example.com/a":                       {"https://example.com/a", "HEAD", "."},
		"https://example.com/a.git#v1:b/c.yaml":       {"https://example.com/a.git", "v1", "b/c.yaml"},
		"https://example.com/a//b/c.yaml?ref=v1":      {"https://example.com/a", "v1", "b/c.yaml"},
		"https://example.com/a?ref=v1":                {"https://example.com/a", "v1", "."},
		"git@example.com:a/b.git//c":                  {"git@example.com:a/b.git", "HEAD", "c"},
		"github.com/a/b/config/default?ref=v1":        {"https://github.com/a/b", "v1", "config/default"},
		"https://github.com/a/b//c":                   {"https://github.com/a/b", "HEAD", "c"},
		"https://github.com/a/b.git#v1":               {"https://github.com/a/b.git", "v1", "."},
		"https://github.com/a/b/releases/v1/all.yaml": {},
		doubled: {doubled, "HEAD", "."},
	} {
		var got Repository
		if !isPublishedManifest(&reading{source: source}) {
			got, _ = ParseRepository(source)
		}
		if got != want {
			t.Errorf("%s gave %#v", source, got)
		}
	}
}
