package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

func TestOnlyExplicitSettingsClashWithAnExistingCluster(t *testing.T) {
	existing := func() *profile.Profile {
		return &profile.Profile{Driver: profile.Podman, CPUs: 2, Ports: []string{"b", "a"}, Nodes: make([]profile.Node, 1)}
	}
	for _, c := range []struct {
		request startRequest
		clash   string
	}{
		{startRequest{cpus: given[int]{4, "cpus", sourceConfig}}, ""},
		{startRequest{cpus: given[int]{2, "cpus", sourceFlag}}, ""},
		{startRequest{ports: given[[]string]{[]string{"a", "b"}, "ports", sourceFlag}}, ""},
		{startRequest{cpus: given[int]{4, "cpus", sourceFlag}}, "--cpus"},
		{startRequest{cpus: given[int]{4, "cpus", sourceEnv}}, "DOZEKUBE_CPUS"},
		{startRequest{nodes: given[int]{3, "nodes", sourceFlag}}, "--nodes"},
	} {
		err := c.request.update(existing())
		if c.clash == "" && err != nil || c.clash != "" && (!fault.Is(err, fault.Immutable) || !strings.Contains(err.Error(), c.clash)) {
			t.Errorf("%+v: got %v", c.request, err)
		}
	}
}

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
