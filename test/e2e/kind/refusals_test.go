package kind_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestWithoutACluster(t *testing.T) {
	t.Parallel()
	k := harness.New(t).Kind()
	for line, note := range map[string]string{
		"get clusters":            "No kind clusters found.\n",
		"get clusters -q":         "",
		"get nodes --name e2e":    "No kind nodes found for cluster \"e2e\".\n",
		"get nodes -A":            "No kind nodes for any cluster.\n",
		"delete cluster":          "Deleting cluster \"kind\" ...\n",
		"delete clusters one two": "Deleted clusters: [\"one\" \"two\"]\n",
	} {
		if r := k.TryKind("", strings.Fields(line)...); r.Code != 0 || r.Stdout != "" || r.Stderr != note {
			t.Errorf("want only %q from %s", note, r)
		}
	}
	if words := strings.Fields(k.MustKind("version")); words[0] != "kind" || words[1] != "v"+strings.TrimSpace(k.MustKind("version", "-q")) {
		t.Errorf("the version is %q", words)
	}
	wantLines(t, "dozekube kind --version", k.Must("kind", "--version"), "kind version "+strings.TrimSpace(k.MustKind("-q", "version")))
	wantText(t, "the completion", k.MustKind("completion", "bash"), "__start_kind")

	for line, texts := range map[string][]string{
		"get kubeconfig":                         {`no nodes found for cluster "kind"`},
		"load docker-image app:dev -n dev":       {`no nodes found for cluster "dev"`},
		"export logs --name=e2e artifacts/logs":  {`no nodes found for cluster "e2e"`},
		"delete clusters":                        {"no cluster names provided"},
		"create":                                 {"subcommand"},
		"create cluster --nodes 2":               {"unknown flag: --nodes", "--help"},
		"create cluster --name Upper_Case":       {"lower-case"},
		"create cluster --config missing.yaml":   {"missing.yaml"},
		"create cluster --image node:own":        {"node image of your own", "--image kindest/node:v1."},
		"create cluster --image kindest/node":    {"kindest/node:vX.Y.Z"},
		"build node-image v1.36.1 --image own:1": {"--image kindest/node:v1.36.1"},

		"create cluster --name e2e --image kindest/node:v1.22.9": {"v1.22.9", "The nearest that works is kindest/node:v1.32."},
	} {
		refused(k, "", line, texts...)
	}
	refused(k, harness.KindFile("nodes: [{}, {}, {role: worker}]"), "create cluster --config -", "stdin: nodes", "one control-plane node", "role worker")
	k.Env = append(k.Env, "KIND_EXPERIMENTAL_PROVIDER=nerdctl")
	refused(k, "", "create cluster", "KIND_EXPERIMENTAL_PROVIDER", "docker, podman")

	if left, _ := os.ReadDir(k.Dir); len(left) != 1 {
		t.Errorf("the refusals have left %v", left)
	}
}

func TestWhatIsNotOursStays(t *testing.T) {
	t.Parallel()
	k := harness.New(t).Kind()
	const theirs = `apiVersion: v1
kind: Config
current-context: kind-real
clusters: [{name: kind-real, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: kind-real, user: {token: theirs}}]
contexts: [{name: kind-real, context: {cluster: kind-real, user: kind-real}}]
`
	k.Save(map[string]string{"kubeconfig": theirs})
	k.StoppedProfile("")

	refused(k, "", "create cluster --name real", "kind-real", "the real kind")
	wantText(t, "the answer", k.TryKind("", "delete", "cluster", "--name", "real").Stderr, "kind-real belongs to another program")
	k.MustKind("delete", "cluster", "--name", k.Profile)
	k.MustKind("delete", "clusters", "--all")
	wantLines(t, "the list", k.MustKind("get", "clusters"))

	if now, _ := os.ReadFile(k.Kubeconfig); string(now) != theirs {
		t.Errorf("the kubeconfig is now:\n%s", now)
	}
	if left, _ := filepath.Glob(filepath.Join(k.Home, "profiles", "*", "config.json")); len(left) != 1 || !strings.Contains(left[0], k.Profile) {
		t.Errorf("the profiles are %v", left)
	}
}
