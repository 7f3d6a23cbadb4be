package image_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/test/internal/harness"
)

// minorOf gives 1.34 for v1.34.3.
func minorOf(release string) string { return strings.TrimSuffix(release[1:], filepath.Ext(release)) }

// announce names the newest patch of a minor version.
func (m *mirror) announce(release string) {
	m.checksums["/dl.k8s.io/release/stable-"+minorOf(release)+".txt"] = release
}

// newestPatch needs a cluster that was asked for by its minor version.
func newestPatch(s *suite) {
	const have = "it has"
	says := func(want string, args ...string) {
		s.t.Helper()
		r := s.Run(append([]string{"start", "--dry-run"}, args...)...)
		if text := r.Stdout + r.Stderr; r.Code != 0 || want != have && !strings.Contains(text, want) || want == have && strings.Contains(text, "upgrade") {
			s.t.Errorf("want %q: %s", want, r)
		}
	}
	upstream := func(answer http.HandlerFunc) {
		s.mirror.setTrouble(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/stable-") {
				answer(w, r)
			} else {
				s.mirror.serve(w, r)
			}
		})
	}
	defer s.mirror.setTrouble(nil)
	if got := s.Kubectl("get", "--raw", "/version"); !strings.Contains(got, `"`+harness.PackagedKubernetes+`"`) {
		s.t.Errorf("the cluster runs %s", got)
	}

	upstream(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, strings.NewReplacer("stable-", "v", "txt", "50").Replace(filepath.Base(r.URL.Path)))
	})
	says(harness.PackagedKubernetes, "-p", "new")
	s.online()
	says("v"+minorOf(harness.PackagedKubernetes)+".50", "-p", "new")
	says(have)
	says("these versions: v1.35.50, v1.36.50\n", "--kubernetes-version", "1.36")

	upstream(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in to this network</html>") })
	says("Taking Kubernetes "+harness.PackagedKubernetes, "-p", "new")
	upstream(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	says("Taking Kubernetes "+harness.PackagedKubernetes, "-p", "new")
}

// patchedRunc makes the cluster one that was made with an earlier patch of runc.
func patchedRunc(s *suite) {
	now := pins.Get("runc").Version
	config := filepath.Join(s.Home, "profiles", s.Profile, "config.json")
	check(os.WriteFile(config, []byte(strings.Replace(string(must(os.ReadFile(config))), `"Runc": "`+now, `"Runc": "v`+minorOf(now)+".0", 1)), 0o600))
	const digest, processes = "sha256sum /opt/dozekube/bin/runc", "pidof containerd kubelet etcd coredns"
	want, running := s.SSH(digest), s.SSH(processes)
	s.SSH("cd /opt/dozekube/bin && { cat runc; echo; } >earlier && chmod 755 earlier && mv earlier runc && sha256sum runc | cut -c -64 >.runc.sha256")

	s.Start()
	if s.SSH(digest) != want || s.SSH(processes) != running || !strings.Contains(string(must(os.ReadFile(config))), `"Runc": "`+now) {
		s.t.Errorf("the node has %s and the processes %s, want %s and %s", s.SSH(digest), s.SSH(processes), want, running)
	}
}
