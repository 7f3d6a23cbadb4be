package cli

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestKubectlGetsTheProfilesContext(t *testing.T) {
	for args, want := range map[string]string{
		"get pods":                     "get pods --context=dev",
		"exec web -- ls --context=x":   "exec web --context=dev -- ls --context=x",
		"get pods --context other":     "get pods --context other",
		"--kubeconfig=theirs get pods": "--kubeconfig=theirs get pods",
		"":                             "",
	} {
		if got := withContext(strings.Fields(args), "dev"); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q: got %q", args, got)
		}
	}
}

func TestKubectlNeedsNoDashes(t *testing.T) {
	cmd, _, _ := newRootCmd(newApp(nil, io.Discard, io.Discard)).Find([]string{"kubectl"})
	cmd.InheritedFlags()
	for line, want := range map[string]string{
		"get pods -n x":             "|get pods -n x",
		"-n x get pods":             "|-n x get pods",
		"-p dev -- get pods -p x":   "-p dev|get pods -p x",
		"get pods -p dev --offline": "-p dev --offline|get pods",
		"-pdev get -- pods -A":      "-pdev|get pods -A",
		"logs web -p --profile=dev": "--profile=dev|logs web -p",
		"exec web -- ls --offline":  "|exec web -- ls --offline",
		"-- exec web -- ls":         "|exec web -- ls",
		"get --help":                "|get --help",
		"--path":                    "--path|",
	} {
		ours, theirs := splitKubectlArgs(cmd, strings.Fields(line))
		if got := strings.Join(ours, " ") + "|" + strings.Join(theirs, " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
