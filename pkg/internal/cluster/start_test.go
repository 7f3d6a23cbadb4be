package cluster

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func TestStartGoesOnWithoutAWorkerAndThenNamesIt(t *testing.T) {
	o, _ := operationOn(t, &machines{stopped: "dev-m03"})
	c := &convergence{operation: o}
	if err := c.bootNodes(t.Context()); err != nil || len(c.Nodes) != 2 {
		t.Fatalf("%d nodes are left: %v", len(c.Nodes), err)
	}
	c.addonErr = fault.AddonFailed.New("addon %s failed", "web")
	if err := c.report(t.Context()); fault.From(err).Kind.Exit != fault.ExitNode || !strings.Contains(err.Error(), "dev-m03") || !fault.Is(err, fault.AddonFailed) {
		t.Errorf("got %v", err)
	}
}

func TestStartStopsWithoutTheControlPlaneOrAtAPauseByHand(t *testing.T) {
	for kind, m := range map[fault.Kind]*machines{
		fault.NotRunning:   {stopped: "dev"},
		fault.PausedByHand: {stopped: "dev-m02", failing: map[string]string{"dev-m03": "keep-awake"}},
	} {
		o, _ := operationOn(t, m)
		if err := (&convergence{operation: o}).bootNodes(t.Context()); !fault.Is(err, kind) {
			t.Errorf("want %s, got %v", kind.ID, err)
		}
	}
}

func TestOnlyAFlagOrAVariableTurnsAutoPauseOn(t *testing.T) {
	for source, want := range map[spec.Source]bool{spec.FromConfig: false, spec.FromVariable: true, spec.FromFlag: true} {
		o, _ := operationOn(t, &machines{})
		s := &start{operation: o, request: spec.Start{AutoPauseInterval: spec.Given[string]{Value: "2 min", Source: source}}}
		if err := s.recordAddons(t.Context()); err != nil {
			t.Fatal(err)
		}
		entry := s.Profile.Addons[AutoPauseAddon]
		if on := entry.Enabled != nil && *entry.Enabled; on != want || entry.Unfinished != want || entry.Values[intervalSetting].Text != "2m0s" {
			t.Errorf("source %d gave %+v", source, entry)
		}
	}
}

func TestStepsStopAtAFailureOrWhenDone(t *testing.T) {
	for cause, want := range map[error]error{io.EOF: io.EOF, errDone: nil} {
		o, _ := operationOn(t, &machines{})
		err := o.run(t.Context(),
			step{"ends", func(context.Context) error { return cause }},
			step{"is left out", func(context.Context) error { return errors.New("it ran") }})
		if !errors.Is(err, want) {
			t.Errorf("%v gave %v", cause, err)
		}
	}
}
