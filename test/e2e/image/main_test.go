// Package image_test covers where a node's parts come from, and the image commands.
package image_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// suite is one cluster of two nodes, made of what a local mirror serves.
type suite struct {
	*harness.H
	t      *testing.T
	mirror *mirror
	cache  string
	// driver is the engine, and hostIP this machine as the nodes see it.
	driver, hostIP string
}

func (s *suite) run(name string, test func(*suite)) {
	s.Step(name, func(t *testing.T, h *harness.H) {
		sub := *s
		sub.H, sub.t = h, t
		test(&sub)
	})
}

// online lets commands download, from the mirror alone.
func (s *suite) online() { s.Env = append(s.Env, "DOZEKUBE_OFFLINE=false") }

func (s *suite) engine(args ...string) harness.Result {
	return harness.Finish(exec.Command(s.driver, args...))
}

func (s *suite) mustEngine(args ...string) string {
	s.t.Helper()
	r := s.engine(args...)
	if r.Code != 0 {
		s.t.Fatal(r)
	}
	return strings.TrimSpace(r.Stdout)
}

// spy stands before both engines. Its result gives the words of their calls since it was last asked.
func (s *suite) spy() (calls func() []string) {
	dir := s.t.TempDir()
	log := filepath.Join(dir, "calls")
	for _, engine := range []string{"docker", "podman"} {
		if path, err := exec.LookPath(engine); err == nil {
			check(os.WriteFile(filepath.Join(dir, engine), fmt.Appendf(nil, "#!/bin/sh\necho \"$*\" >>'%s'\nexec '%s' \"$@\"\n", log, path), 0o755))
		}
	}
	s.Env = append(s.Env, "PATH="+dir+":"+os.Getenv("PATH"))
	return func() []string {
		text, _ := os.ReadFile(log)
		check(os.WriteFile(log, nil, 0o600))
		return strings.Fields(string(text))
	}
}

func (s *suite) nodes() []string { return []string{s.Profile, s.Profile + "-m02"} }

func TestFromAnEmptyCache(t *testing.T) {
	s := &suite{t: t, mirror: newMirror(t, harness.PackagedKubernetes)}
	s.cache = t.TempDir()
	nodeImages := map[string]bool{}
	t.Cleanup(func() { // Registered first, so that it runs after the cluster has been deleted.
		for image := range nodeImages {
			s.engine("rmi", image)
		}
	})
	noteImages := func() {
		for image := range strings.FieldsSeq(s.engine(append([]string{"container", "inspect", "--format", "{{.Config.Image}}"}, s.nodes()...)...).Stdout) {
			nodeImages[image] = true
		}
	}
	release := harness.Release(t, s.mirror.base)
	s.H = harness.New(t)
	s.Binary = release
	t.Cleanup(noteImages)
	s.Env = []string{"DOZEKUBE_CACHE=" + s.cache, "DOZEKUBE_MIRROR=" + s.mirror.URL, "DOZEKUBE_KUBERNETES_VERSION=" + minorOf(harness.PackagedKubernetes)}

	s.run("failed downloads", failedDownloads)
	online := &suite{H: s.With(t), t: t}
	online.online()
	calls := online.spy()
	r := online.Run("start", "--isolated", "--nodes", "2")
	var saved struct {
		Driver string
		Nodes  []struct{ HostIP string }
	}
	if config, err := os.ReadFile(filepath.Join(s.Home, "profiles", s.Profile, "config.json")); err == nil {
		check(json.Unmarshal(config, &saved))
		s.driver, s.hostIP = saved.Driver, saved.Nodes[0].HostIP
		noteImages()
	}
	if r.Code != 0 || !strings.Contains(r.Stderr, "Downloading") || strings.Contains(r.Stderr, "stand-in") {
		t.Fatal(r)
	}
	if words := calls(); slices.Contains(words, "build") || !slices.Contains(words, "load") {
		t.Errorf("a release's first start had the engine do: %s", words)
	}

	s.run("newest patch", newestPatch)
	s.run("runc is patched", patchedRunc)
	s.run("archives", archives)
	s.run("engine", fromTheEngine)
	s.run("registry", fromARegistry)
	s.run("loaded once", loadedOnce)
	s.run("pulled once", pulledOnce)
	s.run("bad input", badInput)
	s.run("usage and prune", usageAndPrune)
	s.run("proxy and extra authority", containerdProxy)
	s.run("another base than was published", anotherBase)
	noteImages()
	s.run("only an earlier release's image", earlierImage)
}

func failedDownloads(s *suite) {
	start := []string{"start", "--isolated", "--nodes", "2"}
	s.Fails(40, start, "PARTS_MISSING", "kubernetes v1.34.", "make bundle")
	s.Fails(14, append(start, "--kubernetes-version", "1.20.0"), "1.20.0", "Kubernetes 1.32-1.")

	s.online()
	defer s.mirror.setTrouble(nil)
	runc := func(answer http.HandlerFunc) {
		s.mirror.setTrouble(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/runc."+arch) {
				answer(w, r)
			} else {
				s.mirror.serve(w, r)
			}
		})
	}
	runc(http.NotFound)
	s.Fails(40, start, "DOWNLOAD_FAILED", "runc."+arch+": 404 Not Found")
	runc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "another program") })
	s.Fails(40, start, "CHECKSUM_MISMATCH", "runc."+arch)
	runc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "the start")
	})
	s.Fails(40, start, "DOWNLOAD_FAILED", "runc."+arch+": unexpected EOF")
}
