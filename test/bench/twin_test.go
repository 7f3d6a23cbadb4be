package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
	"github.com/dozekube/dozekube/test/internal/twin"
)

// kubernetesCPU counts the components, the runtime and auto-pause itself, in microseconds.
const kubernetesCPU = `cd /sys/fs/cgroup; [ ! -d unified ] || cd unified
cat kube.slice/cpu.stat system.slice/containerd.service/cpu.stat system.slice/auto-pause.service/cpu.stat 2>/dev/null | awk '$1 == "usage_usec" { sum += $2 } END { printf "%.0f", sum }'`

// BenchmarkTwin leaves the whole set of workloads alone for an hour, or for BENCH_IDLE, on a cluster
// that sleeps and on one that does not. Then it uses both. The interval is shortened in proportion.
func BenchmarkTwin(b *testing.B) {
	idle := sized(time.Hour, 4*time.Minute)
	if text := os.Getenv("BENCH_IDLE"); text != "" {
		var err error
		if idle, err = time.ParseDuration(text); err != nil {
			b.Fatalf("BENCH_IDLE: %v", err)
		}
	}
	interval := max(idle/60, time.Second).Round(time.Second)
	o := twin.Options{Ways: twin.Ways, Whole: true, Schedule: "0 * * * *"}
	awake, sleeper := twin.Start(b, o), twin.Start(b, o, "--auto-pause-interval", interval.String())
	sleeper.WaitFrozen()

	paused := func() (time.Duration, int) {
		status := sleeper.Status().AutoPause
		total, err := time.ParseDuration(status.PausedTotal)
		if err != nil {
			b.Fatal(err)
		}
		return total, status.Wakes
	}
	cpu := func() (sleepers, twins float64) {
		return sleeper.Gauge().Number(kubernetesCPU) / 1e6, awake.Gauge().Number(kubernetesCPU) / 1e6
	}
	// The idle time begins with the user's last call.
	sleeper.Kubectl("get", "pods")
	start := time.Now()
	pausedBefore, wakesBefore := paused()
	sleepersBefore, twinsBefore := cpu()
	time.Sleep(idle)
	sleepers, twins := cpu()
	pausedAfter, wakesAfter := paused()
	share, ratio := float64(pausedAfter-pausedBefore)/float64(time.Since(start)), (sleepers-sleepersBefore)/(twins-twinsBefore)
	b.Logf("idle: %.1f%% frozen, %.2fx the CPU; %s", 100*share, ratio, sleeper.SSH("journalctl -u auto-pause -o cat | grep woken | tail -n 8"))

	differences := twin.Differences(twin.Watch(sleeper, awake, time.Minute, func() {}))
	harness.Table(fmt.Sprintf("A sleeping cluster against its twin, idle for %s with an interval of %s", idle, interval), []string{"", "Measured", "Target", ""},
		[]string{"Differences", strings.Join(append([]string{fmt.Sprint(len(differences))}, differences...), "; "), "0", harness.Verdict(len(differences) == 0)},
		[]string{"Share of the time with controllers and kubelets frozen", fmt.Sprintf("%.1f%% (%d wakes)", 100*share, wakesAfter-wakesBefore), "95% or more", harness.Verdict(share >= 0.95)},
		[]string{"CPU of Kubernetes' own processes", fmt.Sprintf("%.2fx (%.0f s, %.0f s)", ratio, sleepers-sleepersBefore, twins-twinsBefore), "0.15x or less", harness.Verdict(ratio <= 0.15)})
}
