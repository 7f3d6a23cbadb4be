package spec

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestOnlyExplicitSettingsClashWithAnExistingCluster(t *testing.T) {
	existing := func() *profile.Profile {
		return &profile.Profile{Driver: profile.Podman, CPUs: 2, Ports: []string{"b", "a"}, Nodes: make([]profile.Node, 1)}
	}
	for _, c := range []struct {
		request Start
		clash   string
	}{
		{Start{CPUs: Given[int]{4, "cpus", FromConfig}}, ""},
		{Start{CPUs: Given[int]{2, "cpus", FromFlag}}, ""},
		{Start{Ports: Given[[]string]{[]string{"a", "b"}, "ports", FromFlag}}, ""},
		{Start{CPUs: Given[int]{4, "cpus", FromFlag}}, "--cpus"},
		{Start{CPUs: Given[int]{4, "cpus", FromVariable}}, "DOZEKUBE_CPUS"},
		{Start{Nodes: Given[int]{3, "nodes", FromFlag}}, "--nodes"},
	} {
		err := c.request.Update(existing())
		if c.clash == "" && err != nil || c.clash != "" && (!fault.Is(err, fault.Immutable) || !strings.Contains(err.Error(), c.clash)) {
			t.Errorf("%+v: got %v", c.request, err)
		}
	}
}
