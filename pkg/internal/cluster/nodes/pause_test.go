package nodes

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/cluster/operation/operationtest"
)

func TestPauseAndUnpauseGoOnWithoutANodeThatIsDown(t *testing.T) {
	m := &operationtest.Machines{Stopped: "dev-m03"}
	o, said := operationtest.On(t, m)
	if err := errors.Join(pause(t.Context(), o, false), unpause(t.Context(), o)); err != nil {
		t.Fatal(err)
	}
	if want := []string{"hold dev-m02", "hold dev", "release dev", "release dev-m02"}; !slices.Equal(m.Ran, want) {
		t.Errorf("ran %q, want %q", m.Ran, want)
	}
	if strings.Count(said.String(), "dev-m03 is down") != 2 {
		t.Errorf("each should name the node:\n%s", said)
	}
}

func TestAPauseThatFailsHalfwayIsUndone(t *testing.T) {
	m := &operationtest.Machines{Stopped: "dev-m03", Failing: map[string]string{"dev": sleepstate.PauseScript}}
	o, _ := operationtest.On(t, m)
	err := pause(t.Context(), o, false)
	if want := []string{"hold dev-m02", "release dev", "release dev-m02"}; err == nil || !slices.Equal(m.Ran, want) {
		t.Errorf("ran %q, want %q: %v", m.Ran, want, err)
	}
}

func TestPauseChangesNothingWithoutTheControlPlane(t *testing.T) {
	m := &operationtest.Machines{Stopped: "dev"}
	o, _ := operationtest.On(t, m)
	if err := pause(t.Context(), o, true); !fault.Is(err, fault.NotRunning) || len(m.Ran) > 0 {
		t.Errorf("ran %q: %v", m.Ran, err)
	}
}
