// Package run tests `dozekube run`, its spares, and what is built on it: the Go package and the GitHub Action.
package run

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// newHome has isolated clusters, and dozekube on the commands' PATH.
func newHome(t *testing.T) *harness.H {
	h := harness.New(t)
	h.Env = []string{"DOZEKUBE_ISOLATED=true", "PATH=" + filepath.Dir(h.Binary) + string(os.PathListSeparator) + os.Getenv("PATH")}
	return h
}

// soil fails in a cluster that an earlier run has had, or that still shows that it was a spare.
// It prints the cluster's name, and digests of its authority and of the administrator's key.
const soil = `
kubectl=$(dozekube kubectl --path)
$kubectl create namespace soiled >&2
dozekube ssh -- mkdir /var/tmp/soiled
if $kubectl get clusterroles -o name | grep auto-pause >&2; then exit 90; fi
if dozekube profile export | grep -i 'auto-*pause' >&2; then exit 91; fi
dozekube status -o json | grep -q '"Enabled": false'
echo "$DOZEKUBE_PROFILE" $(grep certificate-authority-data "$KUBECONFIG" | cksum | cut -d ' ' -f 1) $(grep client-key-data "$KUBECONFIG" | cksum | cut -d ' ' -f 1)
`

func runArgs(script string, flags ...string) []string {
	return slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-ec", script})
}

// seen has all that soil has printed in one test.
type seen map[string]bool

// own returns the name of a run's cluster, which must have nothing in common with an earlier one.
func (s seen) own(t *testing.T, r harness.Result) string {
	t.Helper()
	marks := strings.Fields(r.Stdout)
	if r.Code != 0 || len(marks) != 3 {
		t.Fatal(r)
	}
	for _, mark := range marks {
		if s[mark] {
			t.Errorf("another run has had %s: %s", mark, r)
		}
		s[mark] = true
	}
	return marks[0]
}

// atOnce returns the names of that many runs' clusters.
func (s seen) atOnce(t *testing.T, h *harness.H, count int, flags ...string) (names []string) {
	t.Helper()
	results := make([]harness.Result, count)
	var runs sync.WaitGroup
	for i := range results {
		runs.Go(func() { results[i] = h.Run(runArgs(soil, flags...)...) })
	}
	runs.Wait()
	for _, r := range results {
		names = append(names, s.own(t, r))
	}
	return names
}

// begin starts a run, and returns when its script has printed a line.
func begin(h *harness.H, script string, flags ...string) (run *exec.Cmd, line string) {
	h.T.Helper()
	run = h.Command(runArgs(script, flags...)...)
	run.Stderr = h.T.Output()
	said, err := run.StdoutPipe()
	if err == nil {
		err = run.Start()
	}
	if err == nil {
		h.T.Cleanup(func() { _, _ = run.Process.Kill(), run.Wait() })
		line, err = bufio.NewReader(said).ReadString('\n')
	}
	if err != nil {
		h.T.Fatal(err)
	}
	return run, strings.TrimSpace(line)
}

// processes are the commands of this test's home, with the given word among their arguments.
func processes(h *harness.H, word string) []*process.Process {
	all, err := process.Processes()
	if err != nil {
		h.T.Fatal(err)
	}
	return slices.DeleteFunc(all, func(p *process.Process) bool {
		args, _ := p.CmdlineSlice()
		if len(args) == 0 || !slices.Contains(args, word) || args[0] != "sleep" && filepath.Base(args[0]) != "dozekube" {
			return true
		}
		env, _ := p.Environ()
		return !slices.Contains(env, "DOZEKUBE_HOME="+h.Home)
	})
}

// homeLabel is on all that the engine holds for the home of a running cluster.
func homeLabel(t testing.TB, cluster string) string {
	const key = "dozekube.io/home"
	return key + "=" + strings.TrimSpace(harness.Engine(t, "container", "inspect", "--format", `{{index .Config.Labels "`+key+`"}}`, cluster))
}

func inEngine(t testing.TB, label string) error {
	var left []error
	for _, list := range [][]string{{"container", "ls", "--all"}, {"volume", "ls"}, {"network", "ls"}} {
		if names := harness.Engine(t, append(list, "--quiet", "--filter", "label="+label)...); strings.TrimSpace(names) != "" {
			left = append(left, fmt.Errorf("the engine has the %s %s", list[0], names))
		}
	}
	return errors.Join(left...)
}

func waitGone(t testing.TB, cluster string) {
	t.Helper()
	harness.Eventually(t, cluster+" to be deleted", func() error { return inEngine(t, "dozekube.io/profile="+cluster) })
}

func waitForKeepers(h *harness.H) {
	h.T.Helper()
	harness.Eventually(h.T, "the keepers to end", func() error {
		if keepers := processes(h, "--keeper"); len(keepers) > 0 {
			return fmt.Errorf("%v", keepers)
		}
		return nil
	})
}

// deleteAll must leave nothing in the engine or the home, and no process that could make more.
func deleteAll(h *harness.H, label string) {
	h.T.Helper()
	h.Must("delete", "--all")
	if err := inEngine(h.T, label); err != nil {
		h.T.Error(err)
	}
	waitForKeepers(h)
	for _, dir := range []string{"profiles", "runs"} {
		if left, _ := os.ReadDir(filepath.Join(h.Home, dir)); len(left) > 0 {
			h.T.Errorf("%s still holds %v", dir, left)
		}
	}
}
