package charts

import (
	"encoding/base64"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const password = "s3cret-pass"

// servePrivately serves on loopback, to the user "dev" alone.
func servePrivately(t *testing.T, next http.Handler) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "dev" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// newPublisher is online, with a cache that holds only Helm, and has packed store 1.0.0 and 1.1.0 into site.
func newPublisher(t *testing.T) *harness.H {
	h := newUser(t)
	programs, _ := filepath.Glob(filepath.Join(harness.Cache(), "stand-in", "*", "helm"))
	for _, dir := range programs {
		link := filepath.Join(h.Dir, "cache", "stand-in", filepath.Base(filepath.Dir(dir)), "helm")
		must(h, os.MkdirAll(filepath.Dir(link), 0o755))
		must(h, os.Symlink(dir, link))
	}
	h.Env = append(h.Env, "DOZEKUBE_OFFLINE=false", "DOZEKUBE_PROFILE=dozekube",
		"DOZEKUBE_CACHE="+filepath.Join(h.Dir, "cache"), "DOCKER_CONFIG="+filepath.Join(h.Dir, "docker"))
	copyStore(h, "store")
	helm(h, "package", "store", "-d", "site")
	replace(h, "store/values.yaml", "replicas: 1", "replicas: 3")
	helm(h, "package", "store", "-d", "site", "--version", "1.1.0")
	return h
}

func TestChartFromARepository(t *testing.T) {
	t.Parallel()
	h := newPublisher(t)
	helm(h, "repo", "index", "site")
	server := servePrivately(t, http.FileServer(http.Dir(filepath.Join(h.Dir, "site"))))
	add := []string{"addons", "add", "store", "--repo", server.URL, "--version", "1.0.0"}

	h.Fails(40, append(add, "--offline"), "lacks "+server.URL+"/store 1.0.0")
	h.Fails(40, add, "401", "helm repo add")

	withLogin := strings.Replace(server.URL, "://", "://dev:"+password+"@", 1)
	has(h, succeeds(h, "addons", "add", "store", "--repo", withLogin, "--name", "typed", "--verbose")+h.Must("addons", "show", "typed"), "store 1.1.0", "!"+password)

	helmWithInput(h, password, "repo", "add", "team", server.URL+"/", "--username", "dev", "--password-stdin")
	has(h, succeeds(h, append(add, "--verbose")...), "Added store", "!"+password)
	h.Must("addons", "add", "team/store", "--name", "short")
	h.Fails(40, []string{"addons", "add", "store", "--repo", server.URL, "--version", "9.0.0"}, "9.0.0")

	has(h, succeeds(h, "addons", "update", "store", "--dry-run"), "from 1.0.0", "to 1.1.0", "-  replicas: 1", "+  replicas: 3")
	has(h, h.Must("addons", "show", "store"), "store 1.0.0", "sha256:")
	h.Must("addons", "update", "store")
	has(h, h.Must("addons", "show", "store"), "store 1.1.0")

	// An addon.yaml that names the chart is locked to what was there when it was added.
	write(h, "shop/addon.yaml", "name: shop\ndescription: x\nchart: {source: store, repo: '"+server.URL+"', version: 1.1.0}")
	h.Must("addons", "add", "shop")
	replace(h, "store/values.yaml", harness.Busybox, "example.test/other:1")
	helm(h, "package", "store", "-d", "site", "--version", "1.1.0")
	helm(h, "repo", "index", "site")
	has(h, h.Must("addons", "images", "shop"), harness.Busybox)
	cached, _ := filepath.Glob(filepath.Join(h.Dir, "cache", "official", "charts", "*1.1.0.tgz"))
	must(h, os.Remove(cached[0]))
	h.Fails(40, []string{"addons", "images", "shop"}, "is locked to sha256:")
	has(h, succeeds(h, "addons", "update", "shop"), "Updated shop")

	server.Close()
	has(h, h.Must("addons", "images", "shop", "--offline"), "example.test/other:1")
	h.Must(append(add, "--offline")...)
}

func TestChartFromARegistry(t *testing.T) {
	t.Parallel()
	h := newPublisher(t)
	host := servePrivately(t, registry.New(registry.Logger(log.New(io.Discard, "", 0)))).Listener.Addr().String()
	ref := "oci://" + host + "/team/store"
	helmWithInput(h, password, "registry", "login", host, "--plain-http", "--username", "dev", "--password-stdin")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		helm(h, "push", "site/store-"+version+".tgz", "oci://"+host+"/team", "--plain-http")
	}
	h.Must("addons", "add", ref+":1.0.0")
	has(h, h.Must("addons", "show", "store"), ref, "store 1.0.0")

	helm(h, "registry", "logout", host)
	h.Fails(40, []string{"addons", "update", "store"}, "docker login")
	write(h, "docker/config.json", `{"auths": {"`+host+`": {"auth": "`+base64.StdEncoding.EncodeToString([]byte("dev:"+password))+`"}}}`)
	has(h, succeeds(h, "addons", "update", "store"), "to 1.1.0")
	has(h, succeeds(h, "addons", "update", "store", "--version", "1.0.0", "--offline"), "to 1.0.0")
}

func TestImagesOfCustomResources(t *testing.T) {
	t.Parallel()
	h := newUser(t)
	const monitor = "{apiVersion: example.test/v1, kind: Monitor, metadata: {name: main}, spec: {image: 'example.test/monitor:2'}}\n"
	copyStore(h, "store")
	write(h, "store/templates/monitor.yaml", monitor)
	write(h, "plain.yaml", monitor)
	h.Must("addons", "add", "store")
	h.Must("addons", "add", "plain.yaml")
	has(h, h.Must("addons", "images", "store"), harness.Busybox, "example.test/monitor:2")
	has(h, h.Must("addons", "images", "plain"), "example.test/monitor:2")
}

func TestChartOnDisk(t *testing.T) {
	t.Parallel()
	h := newPublisher(t)
	h.Must("addons", "add", "site/store-1.0.0.tgz", "--name", "packed", "-n", "shop")
	has(h, h.Must("addons", "show", "packed"), "store 1.0.0", "shop/packed")
	must(h, os.Remove(filepath.Join(h.Dir, "site", "store-1.0.0.tgz")))
	h.Fails(14, []string{"addons", "update", "packed"}, "store-1.0.0.tgz, which no longer exists")
	h.Must("addons", "lint", "store")
	h.Must("addons", "lint", "store/Chart.yaml")
	h.Fails(14, []string{"addons", "add", "team/store"}, "no repository called team", "store --repo URL")

	write(h, "junk.tgz", "junk")
	h.Fails(14, []string{"addons", "add", "junk.tgz"}, "not a chart's archive")
	h.Fails(14, []string{"addons", "add", "store", "--version", "3.0.0"}, "has version 1.0.0")
	h.Fails(14, []string{"addons", "add", "store", "--name", "ingress"}, "built-in", "--name")
	write(h, "store/templates/bad.yaml", "a: {{ .Values.mode")
	h.Fails(14, []string{"addons", "lint", "store"}, "templates/bad.yaml:1")
	h.Fails(14, []string{"addons", "add", "store"}, "templates/bad.yaml:1")
	has(h, h.Must("addons", "list"), "packed", "!store ")

	write(h, "store/templates/bad.yaml", `# {{ required "give an owner" .Values.owner }}`)
	has(h, succeeds(h, "addons", "add", "store"), "give an owner", "Added store")
}

func TestUpdateFromGit(t *testing.T) {
	t.Parallel()
	h := newPublisher(t)
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", filepath.Join(h.Dir, "team"), "-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
		cmd.Env = append(h.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		r := harness.Finish(cmd)
		must(h, r.Err())
		return strings.TrimSpace(r.Stdout)
	}
	commit := func(tag string) string {
		git("add", ".")
		git("commit", "-m", tag)
		git("tag", tag)
		return git("rev-parse", "--short=12", "HEAD")
	}
	copyStore(h, "team/charts/store")
	write(h, "team/note/addon.yaml", "name: note\ndescription: x\n")
	write(h, "team/note/manifests/note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}, data: {text: old}}")
	git("init", "-b", "main")
	first := commit("v1")
	address := "file://" + filepath.Join(h.Dir, "team")
	h.Must("addons", "add", address+"#main:charts/store", "--namespace", "shop")
	h.Must("addons", "add", address+"#v1:note")

	replace(h, "team/charts/store/values.yaml", "mode: quick", "mode: safe")
	replace(h, "team/note/manifests/note.yaml", "old", "new")
	second := commit("v2")
	has(h, h.Must("addons", "show", "store"), first)
	has(h, succeeds(h, "addons", "update", "store"), first, second, "+  mode: safe")
	has(h, h.Must("addons", "show", "store"), second, "shop/store")

	has(h, succeeds(h, "addons", "update", "note"), "up to date at v1")
	h.Fails(40, []string{"addons", "update", "note", "--version", "v9"}, "v9")
	has(h, succeeds(h, "addons", "update", "note", "--version", "v2"), "-  text: old", "+  text: new")
	has(h, succeeds(h, "addons", "update", "note"), "up to date at v2")
}
