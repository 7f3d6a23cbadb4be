package spec

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestOnlyExplicitSettingsClashWithAnExistingCluster(t *testing.T) {
	existing := func() *profile.Profile {
		return &profile.Profile{Driver: profile.Podman, Nodes: make([]profile.Node, 1)}
	}
	for _, c := range []struct {
		request Start
		clash   string
	}{
		{Start{Isolated: Given[bool]{true, "isolated", FromConfig}}, ""},
		{Start{Isolated: Given[bool]{false, "isolated", FromFlag}}, ""},
		{Start{Ports: Given[[]string]{[]string{"8080:80/tcp"}, "ports", FromFlag}}, ""},
		{Start{Isolated: Given[bool]{true, "isolated", FromFlag}}, "--isolated"},
		{Start{Isolated: Given[bool]{true, "isolated", FromVariable}}, "DOZEKUBE_ISOLATED"},
		{Start{Nodes: Given[int]{3, "nodes", FromFlag}}, "--nodes"},
	} {
		err := c.request.Update(existing())
		if c.clash == "" && err != nil || c.clash != "" && (!fault.Is(err, fault.Immutable) || !strings.Contains(err.Error(), c.clash)) {
			t.Errorf("%+v: got %v", c.request, err)
		}
	}
}
