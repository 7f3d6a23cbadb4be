package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkSleepWithControllers leaves a cluster with cert-manager and an operator
// alone for an hour, or for BENCH_IDLE. The interval is shortened in proportion.
func BenchmarkSleepWithControllers(b *testing.B) {
	idle := sized(time.Hour, 4*time.Minute)
	if text := os.Getenv("BENCH_IDLE"); text != "" {
		var err error
		if idle, err = time.ParseDuration(text); err != nil {
			b.Fatalf("BENCH_IDLE: %v", err)
		}
	}
	interval := max(idle/60, time.Second).Round(time.Second)
	h := harness.New(b)
	h.Start("--auto-pause", "--auto-pause-interval", interval.String())
	h.InstallOperator()
	h.HelmInstallCertManager()
	h.WaitFrozen()

	paused := func() (time.Duration, int) {
		status := h.Status().AutoPause
		total, err := time.ParseDuration(status.PausedTotal)
		if err != nil {
			b.Fatal(err)
		}
		return total, status.Wakes
	}
	// The idle time begins with the user's last call.
	h.Kubectl("get", "pods")
	start := time.Now()
	pausedBefore, wakesBefore := paused()
	h.WaitFrozen()
	cpu := h.Gauge().CPU(min(idle/2, 2*time.Minute))
	time.Sleep(time.Until(start.Add(idle)))
	pausedAfter, wakesAfter := paused()
	share := float64(pausedAfter-pausedBefore) / float64(time.Since(start))

	harness.Table("Auto-pause with cert-manager and an operator, no labels", []string{"", "Measured", "Target", ""},
		[]string{fmt.Sprintf("Share of an idle %s spent asleep, with an interval of %s", idle, interval),
			fmt.Sprintf("%.1f%% (%d wakes)", 100*share, wakesAfter-wakesBefore), "95% or more", harness.Verdict(share >= 0.95)},
		[]string{"CPU asleep", fmt.Sprintf("%.2f%% of a core", 100*cpu), "0.3% or less", harness.Verdict(cpu <= 0.003)})
}
