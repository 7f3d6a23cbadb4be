package addon

import (
	"slices"
	"testing"

	"github.com/dozekube/dozekube/deploy"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestPoliciesAreNotCalledUnenforcedUnderTheUsersOwnCNI(t *testing.T) {
	a, err := NewCatalog(deploy.Addons(), t.TempDir()).Get("network-policy")
	must(t, err)
	for _, c := range []struct {
		policies int
		ownCNI   bool
		warnings int
	}{{0, false, 0}, {1, false, 1}, {1, true, 0}} {
		p := a.SampleProfile()
		p.OwnCNI = c.ownCNI
		if got, err := a.Warnings(p, map[string]int{"/apis/networking.k8s.io/v1/networkpolicies": c.policies}); err != nil || len(got) != c.warnings {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestPoliciesAreEnforcedByDefaultOnTheBuiltInNetwork(t *testing.T) {
	a := builtIns(t)[slices.IndexFunc(builtIns(t), func(a *Addon) bool { return a.Name == "network-policy" })]
	for _, c := range []struct {
		ownCNI  bool
		choice  *bool
		enabled bool
	}{{false, nil, true}, {false, new(false), false}, {true, nil, false}, {true, new(true), true}} {
		p := &profile.Profile{OwnCNI: c.ownCNI, Addons: map[string]profile.Addon{a.Name: {Enabled: c.choice}}}
		if a.Enabled(p) != c.enabled || a.ComesWith(p) == c.ownCNI {
			t.Errorf("%+v: it is enabled: %v, and on in such new clusters: %v", c, a.Enabled(p), a.ComesWith(p))
		}
	}
}
