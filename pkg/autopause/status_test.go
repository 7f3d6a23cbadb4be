//go:build linux

package autopause

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

func TestStatusGivesOneSafeCommand(t *testing.T) {
	pod := workload.Pod{UID: "u", Name: "shop/cart"}.AsClient()
	for _, c := range []struct {
		scope  sleepstate.Scope
		reason sleep.Reason
		want   string
	}{
		{sleepstate.ScopeControlPlane, pod, "pod shop/cart keeps the cluster awake. To let it sleep, run: dozekube addons configure auto-pause --set scope=controllers"},
		{sleepstate.ScopeControllers, pod, ""},
		{sleepstate.ScopeAll, sleep.Reason{Kind: sleep.Label, Object: "pod shop/cart"}, "run: kubectl label pod cart -n shop dozekube.io/auto-pause-"},
		{sleepstate.ScopeAll, sleep.Reason{Kind: sleep.Label, Object: "namespace shop"}, "run: kubectl label namespace shop dozekube.io/auto-pause-"},
		{sleepstate.ScopeControlPlane, sleep.Because(sleep.Work, "pod shop/cart is starting"), ""},
		{sleepstate.ScopeControlPlane, workload.Pod{Name: "10.244.0.9"}.AsClient(), ""},
	} {
		status := sleepstate.Status{Scope: c.scope}
		describe(sleep.Report{Reasons: []sleep.Reason{c.reason}}, &status)
		if hint := sleepstate.Hint(status).String(); !strings.HasSuffix(hint, c.want) || (hint == "") != (c.want == "") || status.PausesIn != "" {
			t.Errorf("%+v with scope %s: %q", c.reason, c.scope, hint)
		}
	}
}
