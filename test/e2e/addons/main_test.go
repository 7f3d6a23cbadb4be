//go:build unix

// Package addons tests the addon engine on real clusters, with small addons of its own.
package addons

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rig is a home that has the test addons, and a working folder that has sources to add.
type rig struct{ *harness.H }

func newRig(t *testing.T) rig {
	h := harness.New(t)
	for name, dir := range map[string]string{"addons.txtar": filepath.Join(h.Home, "addons"), "sources.txtar": h.Dir} {
		archive, err := txtar.ParseFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		if err := txtar.Write(archive, dir); err != nil {
			t.Fatal(err)
		}
	}
	return rig{h}
}

func (r rig) step(name string, do func(rig)) {
	r.Step(name, func(_ *testing.T, h *harness.H) { do(rig{h}) })
}

func words(line string) []string { return strings.Fields(line) }

// addons runs `dozekube addons`, which must succeed, and returns its standard error.
// The timeout suits a machine that runs other tests too.
func (r rig) addons(line string, more ...string) string {
	r.T.Helper()
	args := append(append(words("addons "+line), more...), "--timeout", "5m")
	return r.Fails(0, args).Stderr
}

func (r rig) kubectl(line string) string {
	r.T.Helper()
	return r.Kubectl(words(line)...)
}

func (r rig) equal(what, got, want string) {
	r.T.Helper()
	if got != want {
		r.T.Errorf("%s is %q, want %q", what, got, want)
	}
}

func (r rig) contains(text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.T.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (r rig) lacks(text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.T.Errorf("do not want %q in:\n%s", part, text)
		}
	}
}

// is checks an addon's entry in `addons list -o json`.
func (r rig) is(name, status string) {
	r.T.Helper()
	var list map[string]struct{ Profile, Status string }
	if err := json.Unmarshal([]byte(r.Must("addons", "list", "-o", "json")), &list); err != nil {
		r.T.Fatal(err)
	}
	r.equal("the status of "+name, list[name].Status, status)
	r.equal("the profile of "+name, list[name].Profile, r.Profile)
}

func (r rig) absent(objects string) {
	r.T.Helper()
	r.equal(objects, r.kubectl("get --ignore-not-found -o name "+objects), "")
}

// served asks shop's Service for a page from the node, once: the command before must have left it working.
func (r rig) served(page string) string {
	r.T.Helper()
	answer := r.SSH(`bash -ec 'exec 3<>/dev/tcp/10.96.0.80/80; printf "GET /` + page + ` HTTP/1.0\r\n\r\n" >&3; cat <&3'`)
	_, body, _ := strings.Cut(answer, "\r\n\r\n")
	return body
}

func (r rig) podOf(app string) string {
	r.T.Helper()
	return r.kubectl("get pods -A -l app=" + app + " -o jsonpath={.items[*].metadata.uid}")
}

// runOf changes each time a unit starts.
func (r rig) runOf(unit string) string {
	r.T.Helper()
	return r.SSH("systemctl show --value -p InvocationID " + unit)
}

func (r rig) config() string {
	r.T.Helper()
	data, err := os.ReadFile(filepath.Join(r.Home, "profiles", r.Profile, "config.json"))
	if err != nil {
		r.T.Fatal(err)
	}
	return string(data)
}

// everything lists the cluster's objects and the node's files and units.
func (r rig) everything() string {
	r.T.Helper()
	return r.kubectl("get -A -o name ns,crd,sc,pv,clusterroles,clusterrolebindings,all,cm,secrets,sa,endpointslices") +
		r.SSH("find /etc /usr/local /opt/dozekube | sort; systemctl list-units --all --plain --no-legend 'shop*' 'ticker*'")
}
