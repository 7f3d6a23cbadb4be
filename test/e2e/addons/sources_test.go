//go:build unix

package addons

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func (r rig) write(name, text string) {
	r.T.Helper()
	if err := os.WriteFile(filepath.Join(r.Dir, name), []byte(text), 0o600); err != nil {
		r.T.Fatal(err)
	}
}

// jobRanOnce waits for the Job of install.yaml to delete itself, and then counts its runs.
func (r rig) jobRanOnce() {
	r.T.Helper()
	r.kubectl("-n workshop wait --for=delete --timeout=5m job/fit")
	r.equal("the Job's runs", r.SSH("cat /var/lib/gadgets/runs"), "ran\n")
}

func plainManifest(r rig) {
	added := r.Fails(0, words("addons add install.yaml"), "Added gadgets.", "namespace workshop", "ConfigMap farewell is a Helm hook", "add the chart itself")
	r.lacks(added.Stderr, "check")
	r.addons("enable gadgets")
	r.kubectl("-n workshop get gadget/first serviceaccount/fitter")
	r.equal("the text", r.kubectl("-n workshop get configmap rules -o jsonpath={.data.alert}"), "{{ .Values.name }} is down")
	r.absent("-n workshop pod/check configmap/farewell")
	r.jobRanOnce()
	r.addons("enable gadgets")
	r.jobRanOnce()
}

func kustomization(r rig) {
	const pages = "get configmaps -l dozekube.io/addon=draft -o jsonpath={.items[*].data.text}"
	r.Must(words("addons add site/draft --namespace default")...)
	r.addons("enable draft")
	r.kubectl("get serviceaccount draft-editor")
	r.equal("the page", r.kubectl(pages), "first\n")

	// The generated name changes with the text, so the old ConfigMap has to go.
	r.write("site/draft/text", "second")
	r.contains(r.Must("addons", "update", "draft"), "+  text: second")
	r.equal("the page", r.kubectl(pages), "second")
	r.addons("disable draft")
	r.absent("serviceaccount/draft-editor")
}

func TestAddingKustomizationsAndManifests(t *testing.T) {
	r := newRig(t)
	r.Profile = "dozekube" // Only this one can be browsed before it exists.
	installed := func(name string) string {
		data, err := os.ReadFile(filepath.Join(r.Home, "addons", name, "manifests", "objects.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	r.Must(words("addons add site/draft/kustomization.yaml")...)
	r.contains(installed("draft"), "name: draft-editor")

	for _, line := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.com commit -m First", "tag v1"} {
		if err := harness.Finish(exec.Command("git", append([]string{"-C", filepath.Join(r.Dir, "site")}, words(line)...)...)).Err(); err != nil {
			t.Fatal(err)
		}
	}
	for i, suffix := range []string{"#v1:draft", "//draft?ref=v1", "//draft"} {
		name := fmt.Sprint("git-", i)
		r.Must("addons", "add", "file://"+filepath.Join(r.Dir, "site")+suffix, "--name", name)
		r.equal(suffix, installed(name), installed("draft"))
	}

	// As Windows saves it.
	r.write("site/draft/kustomization.yaml", "\ufeffnamePrefix: draft-\r\nresources: [../base]\r\n\r\nconfigMapGenerator:\r\n  - {name: page, behavior: merge, files: [text]}")
	r.Must(words("addons add site/draft --name windows")...)
	r.equal("the result", installed("windows"), installed("draft"))

	r.Fails(14, words("addons add astray"), "cannot build the kustomization in astray", "missing.yaml")
	r.lacks(r.Fails(40, words("addons add afar"), "127.0.0.1/team/site", "--offline").Stderr, "hunter2")

	server := httptest.NewServer(http.FileServer(http.Dir(r.Dir)))
	defer server.Close()
	address := strings.Replace(server.URL, "//", "//me:hunter2@", 1)
	r.Fails(40, words("addons add "+address+"/install.yaml"), "--offline")
	r.lacks(r.Fails(40, words("addons add --offline=false "+address+"/none.yaml"), "404").Stderr, "hunter2")
	r.Fails(14, words("addons add --offline=false "+address+"/?list"), "web page")
	r.lacks(r.Fails(0, words("addons add --offline=false "+address+"/install.yaml"), "Added gadgets.").Stderr+r.Must("addons", "show", "gadgets"), "hunter2")
	r.contains(r.Must("addons", "images", "gadgets"), harness.Busybox)
	r.Fails(0, words("addons update gadgets --offline=false"), "up to date")
}
