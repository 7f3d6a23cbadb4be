//go:build linux && long

package conformance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// standIn is the path of something that the steps conformance_suite and conformance_images make.
func standIn(path ...string) string {
	return filepath.Join(harness.Cache(), "stand-in", "linux-"+runtime.GOARCH, "conformance-"+harness.DefaultKubernetes, filepath.Join(path...))
}

// suite runs upstream's e2e.test, and keeps its logs in dir.
type suite struct {
	t   *testing.T
	dir string
}

func newSuite(t *testing.T, dir string) *suite {
	fmt.Println("Building Kubernetes and its tests, unless they are in the cache. That takes half an hour on two cores.")
	// One after the other, since they compile the same libraries.
	harness.StandIns(t, "newer_kubernetes")
	harness.StandIns(t, "conformance_suite")
	harness.StandIns(t, "conformance_images")
	dir, err := filepath.Abs(dir)
	check(t, err)
	check(t, os.MkdirAll(dir, 0o755))
	return &suite{t, dir}
}

// build is a digest of dozekube and the test images. An outcome holds for one build only.
func (s *suite) build() string {
	files, err := filepath.Glob(standIn("images", "*.sum"))
	check(s.t, err)
	digest := sha256.New()
	for _, file := range append(files, harness.Binary()) {
		data, err := os.ReadFile(file)
		check(s.t, err)
		digest.Write(data)
	}
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

// list returns the names of the conformance tests that contain text.
func (s *suite) list(text string) (names []string) {
	report := filepath.Join(s.t.TempDir(), "report.json")
	cmd := exec.Command(standIn("e2e.test"), "--ginkgo.dry-run", "--ginkgo.label-filter=Conformance", "--ginkgo.json-report="+report, "--kubeconfig="+os.DevNull)
	check(s.t, harness.Finish(cmd).Err())
	outcomes, err := readReport(report)
	check(s.t, err)
	for name := range outcomes {
		if strings.Contains(name, text) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// run runs the named tests side by side, and returns the outcomes of those that came to an end.
func (s *suite) run(ctx context.Context, h *harness.H, names []string) map[string]outcome {
	log, err := os.CreateTemp(s.dir, time.Now().Format("20060102-150405-*.log"))
	check(s.t, err)
	defer log.Close()
	what := names[0]
	if len(names) > 1 {
		what = fmt.Sprintf("%d tests side by side, with their output in %s", len(names), log.Name())
	}
	fmt.Println(time.Now().Format(time.TimeOnly), what)

	scratch := s.t.TempDir()
	cmd := exec.CommandContext(ctx, standIn("ginkgo"), "--no-color", "--silence-skips", "--timeout=6h", "--focus="+exactly(names),
		"--procs="+strconv.Itoa(min(*procs, len(names))), "--output-dir="+scratch, "--json-report=report.json", standIn("e2e.test"), "--",
		"--provider=skeleton", "--kubeconfig="+h.Kubeconfig, "--kubectl-path="+h.KubectlPath(), "--e2e-output-dir="+scratch)
	cmd.Env, cmd.Stdout, cmd.Stderr = h.Environ(), log, log
	// Its processes must get exactly one interrupt: at a second they would skip their clean-up, and at a third the report.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	ended := cmd.Run()

	outcomes, err := readReport(filepath.Join(scratch, "report.json"))
	if ctx.Err() == nil && len(outcomes) == 0 {
		text, _ := os.ReadFile(log.Name())
		s.t.Fatalf("the suite ran no test (%v, %v):\n%s", ended, err, text)
	}
	for name, o := range outcomes {
		o.Log = filepath.Base(log.Name())
		outcomes[name] = o
	}
	return outcomes
}

// exactly is the pattern for these tests. One pattern for each would take every process ten seconds to match.
func exactly(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, regexp.QuoteMeta(name))
	}
	return "^Kubernetes e2e suite (?:" + strings.Join(quoted, "|") + ")$"
}

// readReport returns the outcomes in a JSON report of Ginkgo's, without the tests that were left out or interrupted.
func readReport(path string) (map[string]outcome, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var reports []struct {
		SpecReports []struct {
			ContainerHierarchyTexts           []string
			LeafNodeType, LeafNodeText, State string
			Failure                           struct{ Message string }
		}
	}
	if err := json.Unmarshal(data, &reports); err != nil {
		return nil, err
	}
	outcomes := map[string]outcome{}
	for _, report := range reports {
		for _, spec := range report.SpecReports {
			reason, _, _ := strings.Cut(spec.Failure.Message, "\n")
			o := outcome{State: spec.State, Reason: reason}
			switch {
			case spec.LeafNodeType != "It", o.State == "interrupted", o.State == "pending", o.State == skipped && o.Reason == "":
				continue
			case o.State != passed && o.State != skipped:
				o.State = failed
			}
			words := append(spec.ContainerHierarchyTexts, spec.LeafNodeText)
			outcomes[strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")] = o
		}
	}
	return outcomes, nil
}
