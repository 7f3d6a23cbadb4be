package converge

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation/operationtest"
)

func TestStartGoesOnWithoutAWorkerAndThenNamesIt(t *testing.T) {
	o, _ := operationtest.On(t, &operationtest.Machines{Stopped: "dev-m03"})
	c := &run{Operation: o}
	if err := c.bootNodes(t.Context()); err != nil || len(c.Nodes) != 2 {
		t.Fatalf("%d nodes are left: %v", len(c.Nodes), err)
	}
	c.addonErr = fault.AddonFailed.New("addon %s failed", "web")
	if err := c.report(t.Context()); fault.From(err).Kind.Exit != fault.ExitNode || !strings.Contains(err.Error(), "dev-m03") || !fault.Is(err, fault.AddonFailed) {
		t.Errorf("got %v", err)
	}
}

func TestStartStopsWithoutTheControlPlaneOrAtAPauseByHand(t *testing.T) {
	for kind, m := range map[fault.Kind]*operationtest.Machines{
		fault.NotRunning:   {Stopped: "dev"},
		fault.PausedByHand: {Stopped: "dev-m02", Failing: map[string]string{"dev-m03": "keep-awake"}},
	} {
		o, _ := operationtest.On(t, m)
		if err := (&run{Operation: o}).bootNodes(t.Context()); !fault.Is(err, kind) {
			t.Errorf("want %s, got %v", kind.ID, err)
		}
	}
}
