package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func TestPauseAndUnpauseGoOnWithoutANodeThatIsDown(t *testing.T) {
	m := &machines{stopped: "dev-m03"}
	o, said := operationOn(t, m)
	if err := o.run(t.Context(), slices.Concat(o.pauseSteps(false), o.unpauseSteps())...); err != nil {
		t.Fatal(err)
	}
	if want := []string{"hold dev-m02", "hold dev", "release dev", "release dev-m02"}; !slices.Equal(m.ran, want) {
		t.Errorf("ran %q, want %q", m.ran, want)
	}
	if strings.Count(said.String(), "dev-m03 is down") != 2 {
		t.Errorf("each should name the node:\n%s", said)
	}
}

func TestAPauseThatFailsHalfwayIsUndone(t *testing.T) {
	m := &machines{stopped: "dev-m03", failing: map[string]string{"dev": pauseScript}}
	o, _ := operationOn(t, m)
	err := o.run(t.Context(), o.pauseSteps(false)...)
	if want := []string{"hold dev-m02", "release dev", "release dev-m02"}; err == nil || !slices.Equal(m.ran, want) {
		t.Errorf("ran %q, want %q: %v", m.ran, want, err)
	}
}

func TestPauseChangesNothingWithoutTheControlPlane(t *testing.T) {
	m := &machines{stopped: "dev"}
	o, _ := operationOn(t, m)
	if err := o.run(t.Context(), o.pauseSteps(true)...); !fault.Is(err, fault.NotRunning) || len(m.ran) > 0 {
		t.Errorf("ran %q: %v", m.ran, err)
	}
}
