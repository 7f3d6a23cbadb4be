package addon

import (
	"testing"

	"github.com/dozekube/dozekube/deploy"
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
