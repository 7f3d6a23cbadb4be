package image_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// app is busybox with text in /version.
func (s *suite) app(text string) v1.Image {
	return withFile(open(cached(s.t, "images/*+busybox=*.tar")), "version", text)
}

func (s *suite) archive(tag string, image v1.Image) string {
	file := filepath.Join(s.t.TempDir(), "an image.tar")
	check(tarball.WriteToFile(file, must(name.NewTag(tag)), image))
	return file
}

// wantVersion runs the image in a pod on each node, and leaves the pods.
func (s *suite) wantVersion(pod, image, want string) {
	s.t.Helper()
	for i, node := range s.nodes() {
		s.Kubectl("run", fmt.Sprint(pod, i), "--image", image, "--image-pull-policy=Never", "--restart=Never", "--labels", "test="+pod,
			"--overrides", `{"spec": {"nodeName": "`+node+`"}}`, "--command", "--", "cat", "/version")
	}
	s.Kubectl("wait", "pod", "-l", "test="+pod, "--for=jsonpath={.status.phase}=Succeeded", "--timeout", harness.Patience.String())
	for i, node := range s.nodes() {
		if got := strings.TrimSpace(s.Kubectl("logs", fmt.Sprint(pod, i))); got != want {
			s.t.Errorf("on %s, %s is version %q, want %q", node, image, got, want)
		}
	}
}

type listed struct {
	ID              string
	RepoTags, Nodes []string
}

func (s *suite) list() (images []listed) {
	check(json.Unmarshal([]byte(s.Must("image", "ls", "--format", "json")), &images))
	return images
}

func (s *suite) has(ref string) bool {
	return slices.Contains(strings.Fields(s.Must("image", "ls")), ref)
}

func archives(s *suite) {
	const full = "docker.io/library/app:dev"
	unused, used, last := s.app("unused"), s.app("used"), s.app("last")
	s.Must("image", "load", s.archive("app:dev", unused))
	if r := s.RunInput(string(must(os.ReadFile(s.archive("app:dev", used)))), "image", "load", "-"); r.Code != 0 {
		s.t.Fatal(r)
	}
	s.wantVersion("used", "app:dev", "used")
	s.Fails(1, []string{"image", "rm", "app:dev"}, "IMAGE_IN_USE")

	s.Must("image", "load", s.archive("app:dev", last), s.archive("app:other", last))
	byID := map[string]listed{}
	for _, image := range s.list() {
		byID[image.ID] = image
	}
	if _, ok := byID[must(unused.ConfigName()).Hex]; ok {
		s.t.Error("the replaced image that nothing uses is still there")
	}
	if old, ok := byID[must(used.ConfigName()).Hex]; !ok || len(old.RepoTags) > 0 {
		s.t.Errorf("the replaced image that pods use is listed as %+v", old)
	}
	if got := byID[must(last.ConfigName()).Hex]; !slices.Equal(got.RepoTags, []string{full, "docker.io/library/app:other"}) || !slices.Equal(got.Nodes, s.nodes()) {
		s.t.Errorf("the new image is listed as %+v", got)
	}
	if table := s.Must("image", "ls", "--format", "table"); !strings.Contains(table, must(last.ConfigName()).Hex[:12]) {
		s.t.Errorf("the table is:\n%s", table)
	}

	s.Fails(14, []string{"image", "rm", "app:other", "absent"}, "NO_IMAGE", "absent")
	s.Must("image", "rm", "app:other")
	if s.has("docker.io/library/app:other") || !s.has(full) {
		s.t.Error("removing one of two tags did not remove just that one")
	}
	s.Must("image", "rm", "app:dev")
	if slices.ContainsFunc(s.list(), func(l listed) bool { return l.ID == must(last.ConfigName()).Hex }) {
		s.t.Error("the image outlived its last tag")
	}
}

func fromTheEngine(s *suite) {
	base, built := "localhost/"+s.Profile+"-base:1", s.Profile+"-built"
	s.mustEngine("load", "--input", s.archive(base, s.app("base")))
	defer s.mustEngine("rmi", base)
	s.Must("image", "load", base)
	if !s.has(base) {
		s.t.Errorf("%s was not loaded", base)
	}

	dir := s.t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "dev.Dockerfile"), []byte("FROM "+base+"\nARG TEXT\nRUN test -n \"$TEXT\" && echo \"$TEXT\" >/version\n"), 0o600))
	build := []string{"image", "build", "-t", built, "-f", "dev.Dockerfile", "--build-opt", "network=none", "--build-opt", "force-rm", dir}
	if s.driver == "podman" {
		build = append(build, "--build-opt", "layers=false")
	}
	if r := s.Fails(1, build, "IMAGE_BUILD_FAILED"); strings.Contains(r.Stderr, "Loaded") {
		s.t.Error(r)
	}
	s.Must(append(build, "--build-arg", "TEXT=it's built")...)
	defer s.mustEngine("rmi", built)
	s.wantVersion("built", built, "it's built")

	// Podman calls this image localhost/NAME, and the pods ask for NAME.
	old := s.mustEngine("image", "inspect", "--format", "{{.Id}}", built)
	s.mustEngine("tag", base, built)
	defer s.engine("rmi", old)
	s.Must("image", "load", built)
	s.wantVersion("replaced", built, "base")
}

func fromARegistry(s *suite) {
	const ref = "registry.test/team/app:1"
	s.mirror.push(ref, s.app("pulled"))
	s.Fails(14, []string{"image", "load", ref}, "NO_IMAGE", "--offline")
	s.online()
	s.Fails(40, []string{"image", "load", "registry.test/team/absent:1"}, "neither a file nor an image")
	s.Must("image", "load", ref)
	if !s.has(ref) {
		s.t.Errorf("%s was not loaded", ref)
	}
}

func badInput(s *suite) {
	before := s.Must("image", "ls", "--format", "json")
	good, cutOff := s.archive("good:1", s.app("good")), s.archive("cut:1", s.app("cut"))
	check(os.Truncate(cutOff, 100_000))
	config := must(s.app("other").ConfigFile())
	config.Architecture = "s390x"
	foreign := s.archive("foreign:1", must(mutate.ConfigFile(s.app("other"), config)))

	s.Fails(14, []string{"image", "load", good, cutOff}, cutOff, "not an image archive")
	s.Fails(14, []string{"image", "load", "absent.tar"}, "absent.tar", "no such file")
	s.Fails(14, []string{"image", "load", "Not;A Name"}, "not an image name")
	s.Fails(14, []string{"image", "load", foreign}, "s390x", arch)
	s.Fails(14, []string{"image", "build", "."}, "--tag")
	s.Fails(14, []string{"image", "build", "-t", "app", "absent"}, "absent")
	s.Fails(14, []string{"image", "ls", "--format", "xml"}, "short, table, json")
	s.Fails(1, []string{"image", "rm", "registry.k8s.io/pause:3.10.1"}, "in use")
	if after := s.Must("image", "ls", "--format", "json"); after != before {
		s.t.Errorf("the images changed from %s to %s", before, after)
	}
}

// containerdProxy has an isolated node pull from a name that only the proxy
// knows, and whose certificate only the extra authority vouches for.
func containerdProxy(s *suite) {
	const ref = "example.com/app:1"
	s.mirror.push("app:1", s.app("proxied"))
	secure := httptest.NewTLSServer(s.mirror.registry)
	defer secure.Close()
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "example.com:443" {
			http.Error(w, "not served", http.StatusForbidden)
			return
		}
		harness.Connect(w, secure.Listener.Addr().String())
	}))
	check(proxy.Listener.Close())
	proxy.Listener = must(net.Listen("tcp", s.hostIP+":0"))
	proxy.Start()
	defer proxy.Close()

	certs := filepath.Join(s.Home, "certs")
	check(os.MkdirAll(certs, 0o700))
	check(os.WriteFile(filepath.Join(certs, "proxy.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	// The user's view of a proxy on their own machine.
	s.Env = append(s.Env, "HTTPS_PROXY="+strings.Replace(proxy.URL, s.hostIP, "127.0.0.1", 1), "NO_PROXY=", "no_proxy=")
	s.Start()
	s.SSH("crictl --timeout 2m pull " + ref)
	if !s.has(ref) {
		s.t.Errorf("%s was not pulled", ref)
	}
}
