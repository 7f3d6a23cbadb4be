//go:build long

package clusterfile

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestLongExportMakesTheSameClusterInAnotherHome starts from flags and commands, with no file.
func TestLongExportMakesTheSameClusterInAnotherHome(t *testing.T) {
	harness.StandIns(t, "helm")
	h := newProject(t)
	write(h, "project/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 0.1.0\n")
	write(h, "project/db/templates/values.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: db}\ndata: {values: {{ toJson .Values | quote }} }\n")
	repository := filepath.Join(h.Dir, "project", "notes")
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
		if r := harness.Finish(cmd); r.Code != 0 {
			t.Fatal(r)
		}
	}
	git("init")
	git("add", ".")
	git("commit", "-m", "First")

	h.Start("--memory", "3g", "--mount-string", "project/src:/src:ro", "--extra-config", "kubelet.max-pods=50", "--dns-domain", "shop.test", "--auto-pause-interval", "1h")
	h.Must("addons", "add", "file://"+repository)
	h.Must("addons", "add", "project/db", "--namespace", "data")
	h.Must("addons", "enable", "notes", "--set", "colour=no", "--set", "token="+secret)
	h.Must("addons", "enable", "db", "--set", "replicas=2,hosts={a,b},auth.password="+secret, "--set-string", "answer=yes,tag=1.10")
	h.Must("addons", "disable", "pod-reaper")
	exported := h.Run("profile", "export", "-f", file)
	has(h, exported.Stderr, "DB_AUTH_PASSWORD, NOTES_TOKEN")
	has(h, read(h, file), "!"+secret)

	describe := func(h *harness.H) string {
		return strings.Join([]string{
			notes(h), token(h), podCapacity(h), h.Status().AutoPause.Interval,
			h.Kubectl("get", "configmap", "db", "-n", "data", "-o", "jsonpath={.data.values}"),
			h.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion} {.items[*].status.allocatable.memory}"),
			h.SSH("cat /src/hello; grep clusterDomain /etc/dozekube/kubelet.yaml; ip route show default"),
			strings.ReplaceAll(h.Must("addons", "list", "-o", "json"), h.Profile, ""),
		}, "\n")
	}
	original := describe(h)
	has(h, original, "no small v1\n"+secret+"\n50\n1h0m0s\n", `"answer":"yes"`, `"password":"`+secret, `"replicas":2`, `"tag":"1.10"`, "shop.test")
	h.Must("delete")

	// The branch moves on, and the project is checked out somewhere else.
	write(h, "project/notes/manifests/notes.yaml.tmpl", "not a manifest")
	git("commit", "-am", "Second")
	other := harness.New(t)
	other.Env = append(other.Env, "DOZEKUBE_PROFILE=", "NOTES_TOKEN="+secret, "DB_AUTH_PASSWORD="+secret)
	if err := os.CopyFS(filepath.Join(other.Dir, "project"), os.DirFS(filepath.Join(h.Dir, "project"))); err != nil {
		t.Fatal(err)
	}
	done := harness.StartingTurn(t)
	other.Must("start", "-f", file)
	done()
	other.Profile = h.Profile
	other.Must("profile", h.Profile)
	want(other, describe(other), original)
	other.Must("profile", "export", "-f", "project/again.yaml")
	want(other, read(other, "project/again.yaml"), read(h, file))
	want(other, plan(other, "-f", file), "")

	other.Step("a greater number of nodes adds workers, and a smaller one is refused", func(_ *testing.T, h *harness.H) {
		write(h, "project/two.yaml", strings.Replace(read(h, file), "nodes: 1", "nodes: 2", 1))
		want(h, plan(h, "-f", "project/two.yaml"), "nodes 1 2")
		h.Start("-f", "project/two.yaml")
		want(h, podCapacity(h), "50 50")
		h.Fails(14, []string{"start", "-f", file}, "nodes cannot change", "node delete")
	})
}

func TestLongAValueThatAFailureBringsBackStaysSecret(t *testing.T) {
	h := newProject(t)
	h.Env = append(h.Env, "LABELS=site=from-outside")
	write(h, file, header+"extraConfig: [kubelet.node-labels: {fromEnv: LABELS}]\n")
	h.Start("-f", file)
	write(h, file, header+"extraConfig: [scheduler.no-such-flag=1]\n")
	h.Fails(100, []string{"start", "-f", file}, "was undone")
	has(h, h.Must("profile", "export"), "fromEnv: LABELS\n", "!from-outside")
}
