package status

import (
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/node/driver"
)

func TestWhenTheAPIServerCountsAsPaused(t *testing.T) {
	for text, want := range map[[2]string]ProgramState{
		{"active\ninactive", `{"Frozen": true, "MemoryReleased": true}`}: Paused,
		{"active\nactivating", `{"MemoryReleased": true}`}:               Paused,
		{"active\nactive", `{"State": "Paused"}`}:                        Paused,
		{"active\ninactive", `{"Frozen": true}`}:                         Stopped,
	} {
		var report nodeReport
		if err := report.read(text[0], text[1]); err != nil || report.apiServer != want {
			t.Errorf("%q: got %s (%v), want %s", text, report.apiServer, err, want)
		}
	}
}

func TestStatusExitCode(t *testing.T) {
	for _, c := range []struct {
		status Status
		want   int
	}{
		{Status{Host: driver.Running, APIServer: Running, Kubeconfig: Configured}, 0},
		{Status{Host: driver.Running, APIServer: Paused, Kubeconfig: Configured}, 0},
		{Status{Host: driver.Running, APIServer: Paused, Kubeconfig: Configured, AutoPause: sleepstate.Status{Held: true}}, 2},
		{Status{Host: driver.Running, APIServer: Starting, Kubeconfig: Misconfigured}, 2},
		{Status{Host: driver.Unreachable, APIServer: Stopped, Kubeconfig: Configured}, 2},
		{Status{Host: driver.Running, APIServer: Running, Kubeconfig: Misconfigured}, 4},
		{Status{Host: driver.Stopped, APIServer: Stopped, Kubeconfig: Configured}, 7},
		{Status{Host: driver.Nonexistent, APIServer: Stopped}, 7},
	} {
		if got := c.status.ExitCode(); got != c.want {
			t.Errorf("%+v: got %d, want %d", c.status, got, c.want)
		}
	}
}
