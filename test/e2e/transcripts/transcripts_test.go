//go:build unix

// Package transcripts holds the first promise: scripts written against a release
// keep working. Each file in testdata is a list of commands, and what a release
// answered. A line of a transcript changes only when that answer was wrong.
// Those named after a commit are that release's, and the others are of 8c2d24a.
// To record one, set E2E_BINARY to the release's program and pass -record.
package transcripts

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dozekube/dozekube/test/internal/harness"
)

var record = flag.Bool("record", false, "rewrite the transcripts from what the binary answers")

func TestMain(m *testing.M) { harness.Main(m) }

type recorderKey struct{}

func TestTranscripts(t *testing.T) { compare(t, "testdata") }

func compare(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir:           dir,
		UpdateScripts: *record,
		Setup: func(env *testscript.Env) error {
			h := harness.New(t)
			h.Dir = env.WorkDir
			env.Values[recorderKey{}] = &recorder{H: h}
			env.Setenv("PROFILE", h.Profile)
			env.Setenv("DOZEKUBE_HOME", h.Home)
			env.Setenv("ENGINE", harness.EngineName())
			stored := filepath.Join(harness.Root(), "test", "e2e", "takeover", "testdata", "3b77749")
			if err := os.Symlink(filepath.Join(stored, "filled.snapshot"), filepath.Join(h.Dir, "filled.snapshot")); err != nil {
				return err
			}
			return os.CopyFS(filepath.Join(h.Dir, "shelf"), os.DirFS(filepath.Join(stored, "project", "shelf")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"run":     command((*recorder).run),
			"stopped": command((*recorder).stopped),
			"asleep":  command(func(r *recorder, _ *testscript.TestScript, _ []string) { r.WaitFrozen() }),
		},
	})
}

func command(do func(*recorder, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		do(ts.Value(recorderKey{}).(*recorder), ts, args)
	}
}

// recorder writes what commands answer into the file "got".
type recorder struct {
	*harness.H
	text strings.Builder
}

// stopped makes a profile whose container is gone, which commands take for a stopped cluster.
func (r *recorder) stopped(ts *testscript.TestScript, _ []string) {
	dir := r.Home + "/profiles/" + r.Profile
	ts.Check(os.MkdirAll(dir, 0o700))
	ts.Check(os.WriteFile(dir+"/config.json", fmt.Appendf(nil, `{"Version": 1, "Name": %q, "ID": "id-%[1]s", "Driver": %q,
"KubernetesVersion": "v1.34.3", "ContainerRuntime": "containerd", "Nodes": [{"Name": %[1]q, "Role": "control-plane"}]}`,
		r.Profile, harness.EngineName()), 0o600))
}

// run is `run [only=REGEXP] [NAME=VALUE]... ARGS`. With only, it keeps just the
// lines that match, for output that may grow or whose order is not fixed.
func (r *recorder) run(ts *testscript.TestScript, args []string) {
	keep := regexp.MustCompile("")
	if pattern, ok := strings.CutPrefix(args[0], "only="); ok {
		keep, args = regexp.MustCompile(pattern), args[1:]
	}
	h, line := r.With(r.T), strings.Join(args, " ")
	for strings.HasPrefix(args[0], "DOZEKUBE_") {
		h.Env, args = append(h.Env, args[0]), args[1:]
	}
	result := h.Run(args...)
	fmt.Fprintf(&r.text, "$ %s\n", line)
	for _, stream := range []struct{ mark, text string }{{"1", result.Stdout}, {"2", result.Stderr}} {
		for line := range strings.Lines(stream.text) {
			if line = strings.TrimRight(line, "\n"); keep.MatchString(line) {
				fmt.Fprintln(&r.text, strings.TrimSpace(stream.mark+"| "+line))
			}
		}
	}
	fmt.Fprintf(&r.text, "exit %d\n\n", result.Code)
	ts.Check(os.WriteFile(ts.MkAbs("got"), []byte(r.steady(r.text.String())), 0o600))
}

// steady replaces what differs from one run to the next, and the widths of columns.
func (r *recorder) steady(text string) string {
	text = strings.NewReplacer(r.Home, "HOME", r.Dir, "WORK", r.Profile, "PROFILE").Replace(text)
	for _, rule := range [][2]string{
		{`\b\d+\.\d+\.\d+\.\d+(:\d+)?\b`, "ADDRESS"},
		{`\bv1\.\d+\.\d+\b`, "VERSION"},
		{`\b1\.\d+-1\.\d+\b`, "RANGE"},
		{`\b` + harness.EngineName() + `\b(["\s])`, "ENGINE$1"},
		{`("(PausesIn|PausedTotal)": )".*"`, "${1}TIME"},
		{`\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[\d.]+Z?`, "DATE"},
		{`\bsha256:[0-9a-f]+`, "DIGEST"},
		{`(?m)^(1\| +".*),$`, "$1"}, // A JSON field may gain one after it.
		{`([^\s|])  +`, "$1  "},
	} {
		text = regexp.MustCompile(rule[0]).ReplaceAllString(text, rule[1])
	}
	return text
}
