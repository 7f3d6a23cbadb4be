package nodes

import (
	"fmt"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func TestAddWorker(t *testing.T) {
	p := &profile.Profile{Name: "p", Nodes: []profile.Node{
		{Name: "p", Role: profile.ControlPlane, SSH: profile.Login{Address: "a"}},
		{Name: "p-m03", Role: profile.Worker, Index: 2, SSH: profile.Login{Address: "b", HostKey: "pinned"}},
	}}
	for _, tc := range []struct{ address, want string }{{"c", "p-m02"}, {"b", "p-m03"}, {"d", "p-m04"}} {
		if name, err := addWorker(p, profile.Login{Address: tc.address}); name != tc.want {
			t.Errorf("%q became %q, want %s: %v", tc.address, name, tc.want, err)
		}
	}
	if p.Nodes[1].SSH.HostKey != "pinned" {
		t.Error("adding a worker again dropped its host key")
	}
	for len(p.Nodes) < spec.MaxNodes {
		if _, err := addWorker(p, profile.Login{Address: fmt.Sprint(len(p.Nodes))}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := addWorker(p, profile.Login{Address: fmt.Sprint(len(p.Nodes))}); !fault.Is(err, fault.BadValue) {
		t.Errorf("a full cluster gave %v", err)
	}
}

func TestAFailedAddIsTakenUpAgain(t *testing.T) {
	p := &profile.Profile{Name: "p", Nodes: []profile.Node{{Name: "p", Role: profile.ControlPlane}}}
	for i, want := range []string{"p-m02", "p-m02", "p-m03"} {
		if name, err := addWorker(p, profile.Login{}); name != want {
			t.Errorf("add %d gave %q, want %s: %v", i, name, want, err)
		}
		p.Nodes[1].Joining = i == 0 // The second add succeeds.
	}
}
