package cli

import (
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
