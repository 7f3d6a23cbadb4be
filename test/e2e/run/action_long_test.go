//go:build long

package run

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// job runs the action's steps as GitHub's runner does. A folder stands in for GitHub's cache and artifacts.
type job struct {
	*harness.H
	// values has what an expression may name, such as inputs.file.
	values map[string]string
	failed bool
	log    string
}

func runJob(h *harness.H, inputs map[string]string) *job {
	t := h.T.(*testing.T)
	j, a := &job{H: h.With(t), values: map[string]string{}}, readAction(t)
	j.Env = append(j.Env, "RUNNER_TEMP="+filepath.Join(h.Dir, "temp"), "GITHUB_ACTION_PATH="+filepath.Clean(harness.Root()), "PATH="+os.Getenv("PATH"))
	if err := os.RemoveAll(filepath.Join(h.Dir, "temp")); err != nil {
		t.Fatal(err)
	}
	for name, input := range a.Inputs {
		j.values["inputs."+name] = cmp.Or(inputs[name], input.Default)
	}
	for _, step := range a.Runs.Steps {
		switch {
		case !j.holds(step.If):
		case step.Uses != "":
			j.use(step)
		default:
			j.run(step)
		}
	}
	return j
}

func (j *job) expand(text string) string {
	return regexp.MustCompile(`\$\{\{ \S+ \}\}`).ReplaceAllStringFunc(text, func(expression string) string { return j.values[strings.Fields(expression)[1]] })
}

// holds knows the conditions that the action uses: failure(), and comparisons with != that && joins.
func (j *job) holds(condition string) bool {
	rest, onFailure := strings.CutPrefix(condition, "failure() && ")
	for part := range strings.SplitSeq(rest, " && ") {
		name, text, known := strings.Cut(part, " != ")
		if !known && part != "" {
			j.T.Fatalf("cannot judge %q", condition)
		} else if known && j.values[name] == strings.Trim(text, "'") {
			return false
		}
	}
	return onFailure == j.failed
}

func (j *job) run(step actionStep) {
	cmd, files := exec.Command(step.Shell, "--noprofile", "--norc", "-eo", "pipefail", "-c", j.expand(step.Run)), j.T.TempDir()
	cmd.Dir, cmd.Env = j.Dir, append(j.Environ(), "GITHUB_ENV="+files+"/env", "GITHUB_PATH="+files+"/path", "GITHUB_OUTPUT="+files+"/output")
	for name, value := range step.Env {
		cmd.Env = append(cmd.Env, name+"="+j.expand(value))
	}
	out, err := cmd.CombinedOutput()
	j.failed, j.log = j.failed || err != nil, fmt.Sprintf("%s==> %s\n%s", j.log, step.Name, out)
	lines := func(name string) []string {
		text, _ := os.ReadFile(filepath.Join(files, name))
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	}
	j.Env = append(j.Env, lines("env")...)
	for _, dir := range lines("path") {
		j.Env = append(j.Env, "PATH="+dir+":"+os.Getenv("PATH"))
	}
	for _, line := range lines("output") {
		name, value, _ := strings.Cut(line, "=")
		j.values["steps."+step.ID+".outputs."+name] = value
	}
}

// use stores only files. The parts are a folder of the cache that all tests share.
func (j *job) use(step actionStep) {
	path, stored := j.expand(step.With["path"]), filepath.Join(j.Dir, "github-"+j.expand(step.With["key"]+step.With["name"]))
	switch name, _, _ := strings.Cut(step.Uses, "@"); name {
	case "actions/cache/restore":
		j.values["steps."+step.ID+".outputs.cache-hit"] = fmt.Sprint(os.Link(stored, path) == nil)
	case "actions/cache/save", "actions/upload-artifact":
		_ = os.Link(path, stored)
	default:
		j.T.Fatalf("cannot run %s", step.Uses)
	}
}

// serveRelease serves the dozekube under test as v1.2.3, and with a wrong checksum as v6.6.6.
func serveRelease(h *harness.H) string {
	dir := h.T.TempDir()
	for _, number := range []string{"1.2.3", "6.6.6"} {
		name := "dozekube_" + number + "_linux_" + runtime.GOARCH
		release := filepath.Join(dir, "github.com/dozekube/dozekube/releases/download/v"+number)
		pack := exec.Command("sh", "-ec", `mkdir -p "$1"; tar -C "${3%/*}" --transform "s,.*,$2/dozekube," -c "${3##*/}" | gzip -1 >"$1/$2.tar.gz"`, "", release, name, h.Binary)
		if err := harness.Finish(pack).Err(); err != nil {
			h.T.Fatal(err)
		}
		archive, _ := os.ReadFile(filepath.Join(release, name+".tar.gz"))
		if number == "6.6.6" {
			archive = nil
		}
		if err := os.WriteFile(filepath.Join(release, "SHA256SUMS"), fmt.Appendf(nil, "%x  %s.tar.gz\n", sha256.Sum256(archive), name), 0o644); err != nil {
			h.T.Fatal(err)
		}
	}
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	h.T.Cleanup(server.Close)
	return server.URL
}

func TestLongTheActionsSteps(t *testing.T) {
	h := newHome(t)
	h.Env = append(h.Env, "DOZEKUBE_MIRROR="+serveRelease(h))
	h.Save(map[string]string{
		"ci files/dozekube.yaml": "apiVersion: dozekube.io/v1\nname: shop\naddons:\n  greeting: {source: ./greeting.yaml}\n",
		"ci files/greeting.yaml": greeting("hello"),
		"secret.yaml":            "apiVersion: dozekube.io/v1\naddons:\n  none: {settings: {key: {fromEnv: KEY}}}\n",
	})
	stored := func(pattern string) []string {
		paths, _ := filepath.Glob(filepath.Join(h.Dir, "github-"+pattern))
		return paths
	}
	const report = `dozekube kubectl get configmap greeting -o 'jsonpath=seen {.metadata.uid} {.data.text}'; echo; test -s "$KUBECONFIG"`
	var uid string

	h.Step("what cannot work fails with its cause", func(t *testing.T, h *harness.H) {
		for want, inputs := range map[string]map[string]string{
			"did NOT match":       {"version": "v6.6.6"},
			"must be a release":   {"version": "newest"},
			"does not exist":      {"version": "v1.2.3", "file": "none.yaml"},
			"auto, true or false": {"version": "v1.2.3", "snapshot": "yes"},
			"there is no addon":   {"version": "v1.2.3", "file": "secret.yaml"},
		} {
			if j := runJob(h, inputs); !j.failed || !strings.Contains(j.log, want) || j.values["steps.plan.outputs.snapshot"] != "" {
				t.Errorf("want %q from %v in:\n%s", want, j.values, j.log)
			}
		}
	})

	h.Step("with no release named, it builds dozekube and the node's program", func(t *testing.T, h *harness.H) {
		j := runJob(h, map[string]string{"flags": "--dry-run\n--nodes 2", "run": `dozekube version; test -x "$DOZEKUBE_PROGRAM-node"`})
		if j.failed || !strings.Contains(j.log, "dry run") {
			t.Error(j.log)
		}
	})

	h.Step("the first job leaves a snapshot and no logs", func(t *testing.T, h *harness.H) {
		j := runJob(h, map[string]string{"version": "1.2.3", "file": "ci files/dozekube.yaml", "run": report})
		seen := regexp.MustCompile(`seen (\S+) hello`).FindStringSubmatch(j.log)
		if j.failed || seen == nil || len(stored("dozekube-snapshot-*")) != 1 || len(stored("dozekube-logs-*")) != 0 {
			t.Fatalf("%q after:\n%s", stored("*"), j.log)
		}
		uid = seen[1]
		j.Must("delete")
	})

	h.Step("the next starts from that, follows the file, and saves the logs of its failure", func(t *testing.T, h *harness.H) {
		h.Save(map[string]string{"ci files/greeting.yaml": greeting("goodbye")})
		j := runJob(h, map[string]string{"version": "1.2.3", "file": "ci files/dozekube.yaml", "run": report + "\nfalse\necho went on"})
		logs := stored("dozekube-logs-*")
		if !j.failed || !strings.Contains(j.log, "seen "+uid+" goodbye") || strings.Contains(j.log, "went on") || len(logs) != 1 {
			t.Fatalf("%q after:\n%s", stored("*"), j.log)
		}
		if text, _ := os.ReadFile(logs[0]); !strings.Contains(string(text), "kube-apiserver") {
			t.Errorf("the logs are: %s", text)
		}
	})
	if _, err := os.Stat(h.Kubeconfig); err == nil {
		t.Error("the runner's own kubeconfig was written")
	}
}
