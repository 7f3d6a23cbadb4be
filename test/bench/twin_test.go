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

const (
	inCgroups = "cd /sys/fs/cgroup; [ ! -d unified ] || cd unified; "
	// sampleKubelet asks the kernel five times a second, since a brief thaw counts as sleep in the status.
	sampleKubelet = `systemd-run -q --unit=sampler sh -c '` + inCgroups + `while sleep 0.2; do grep frozen kube.slice/kubelet.service/cgroup.events; done >/run/samples'`
	frozenShare   = `systemctl stop sampler; awk '{ sum += $2 } END { print sum / NR }' /run/samples`
)

// cpuSeconds adds up what the cgroups have used. One that is not there has used nothing.
func cpuSeconds(c *twin.Cluster, cgroups string) float64 {
	return c.Gauge().Number(inCgroups+`for group in `+cgroups+`; do cat $group/cpu.stat 2>/dev/null; done | awk '$1 == "usage_usec" { sum += $2 } END { printf "%.0f", sum }'`) / 1e6
}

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

	const kubernetes, all = "kube.slice", "kube.slice system.slice/containerd.service system.slice/auto-pause.service"
	// counter returns a function that gives the sleeper's CPU since now over the twin's.
	counter := func(cgroups string) func() (float64, string) {
		sleepers, twins := cpuSeconds(sleeper, cgroups), cpuSeconds(awake, cgroups)
		return func() (float64, string) {
			sleepers, twins := cpuSeconds(sleeper, cgroups)-sleepers, cpuSeconds(awake, cgroups)-twins
			return sleepers / twins, fmt.Sprintf("%.2fx (%.0f s, %.0f s)", sleepers/twins, sleepers, twins)
		}
	}
	// The idle time begins with the user's last call.
	sleeper.Kubectl("get", "pods")
	sleeper.SSH(sampleKubelet)
	kubernetesCPU, allCPU := counter(kubernetes), counter(all)
	time.Sleep(idle)
	share := sleeper.Gauge().Number(frozenShare)
	ratio, own := kubernetesCPU()
	_, withRuntime := allCPU()

	differences := twin.Differences(twin.Watch(sleeper, awake, time.Minute, func() {}))
	harness.Table(fmt.Sprintf("A sleeping cluster against its twin, idle for %s with an interval of %s", idle, interval), []string{"", "Measured", "Target", ""},
		[]string{"Differences", strings.Join(append([]string{fmt.Sprint(len(differences))}, differences...), "; "), "0", harness.Verdict(len(differences) == 0)},
		[]string{"Share of the time with controllers and kubelets frozen", fmt.Sprintf("%.1f%%", 100*share), "95% or more", harness.Verdict(share >= 0.95)},
		[]string{"CPU of Kubernetes' own processes", own, "0.15x or less", harness.Verdict(ratio <= 0.15)},
		[]string{"The same with containerd, its shims and auto-pause", withRuntime, "", ""})
}
