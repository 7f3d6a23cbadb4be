package bench

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkAutoPause measures what a sleep costs the next caller, and what it saves.
func BenchmarkAutoPause(b *testing.B) {
	h := harness.New(b)
	h.Start("--auto-pause-interval=1h")
	h.RunPod("web", "httpd -f -p 8080")
	getPods := func() time.Duration { return harness.Time(func() { h.Kubectl("get", "pods") }) }
	getPods() // It fills kubectl's discovery cache.
	window, nap := sized(40*time.Second, 10*time.Second), sized(60*time.Second, 10*time.Second)

	time.Sleep(sized(20*time.Second, 0))
	awakeCPU := h.Gauge().CPU(window)
	var awake, woken []time.Duration
	for range 11 {
		time.Sleep(300 * time.Millisecond)
		awake = append(awake, getPods())
	}

	h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
	var asleepCPU []float64
	var resolved []time.Duration
	for i := range sized(3, 1) {
		h.WaitFrozen()
		end := time.Now().Add(nap)
		asleepCPU = append(asleepCPU, h.Gauge().CPU(window))
		pauseBenchResolve(h, "kubernetes")
		time.Sleep(time.Until(end))
		if !h.Frozen() {
			b.Fatal("the cluster woke during the measurement")
		}
		woken = append(woken, getPods())
		name := fmt.Sprint("new-", i)
		h.Kubectl("create", "service", "clusterip", name, "--tcp=80")
		resolved = append(resolved, harness.Time(func() { pauseBenchResolve(h, name) }))
	}

	// Go collects garbage at least every two minutes, so after a longer sleep the API server always begins with that.
	longNap := sized(125*time.Second, 10*time.Second)
	var wokenLate []time.Duration
	for range sized(3, 1) {
		h.WaitFrozen()
		time.Sleep(longNap)
		wokenLate = append(wokenLate, getPods())
	}

	pauseBenchConnect(h, sized(10_000, 1_000))
	first := pauseBenchDaemon(h)
	pauseBenchConnect(h, sized(90_000, 9_000))
	second := pauseBenchDaemon(h)

	h.Must("addons", "configure", "auto-pause", "--set", "scope=all")
	h.WaitFrozen()
	allCPU := h.Gauge().CPU(window)

	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	cpuRow := func(name string, share, target float64) []string {
		return []string{name, fmt.Sprintf("%s (%.3f%% of a core, against %s)", percent(share/awakeCPU), 100*share, percent(awakeCPU)),
			fmt.Sprintf("%g%% or less", 100*target), harness.Verdict(share/awakeCPU <= target)}
	}
	ms := func(samples []time.Duration) time.Duration { return harness.Median(samples).Round(time.Millisecond) }
	wakeRow := func(slept time.Duration, calls []time.Duration) []string {
		ratio := float64(harness.Median(calls)) / float64(harness.Median(awake))
		return []string{fmt.Sprintf("`kubectl get pods` after a %.0f s sleep, over the same call awake", slept.Seconds()),
			fmt.Sprintf("%.2fx (%s (%d-%d), against %s)", ratio, ms(calls), slices.Min(calls).Milliseconds(), slices.Max(calls).Milliseconds(), ms(awake)),
			"1.5x or less", harness.Verdict(ratio <= 1.5)}
	}
	harness.Table("Auto-pause", []string{"", "Measured", "Target", ""},
		wakeRow(nap, woken),
		wakeRow(longNap, wokenLate),
		cpuRow("Node CPU asleep over awake, DNS still serving", harness.Median(asleepCPU), 0.03),
		cpuRow("The same with `scope=all`", allCPU, 0.005),
		[]string{"A Service made after a sleep resolves in", ms(resolved).String(), "2 s or less", harness.Verdict(ms(resolved) <= 2*time.Second)},
		[]string{"Daemon's resident memory", fmt.Sprintf("%.1f MiB (peak %.1f MiB)", second.resident, second.peak), "20 MiB or less", harness.Verdict(second.peak <= 20)},
		[]string{fmt.Sprintf("Growth from %d to %d connections", sized(10_000, 1_000), sized(100_000, 10_000)),
			fmt.Sprintf("%+.1f MiB, %+d goroutines", second.resident-first.resident, second.goroutines-first.goroutines),
			// Go's heap moves by some hundred KiB with no work at all.
			"none (under 1 MiB)", harness.Verdict(second.resident-first.resident < 1 && second.goroutines <= first.goroutines)},
	)
}

// pauseBenchResolve returns when a pod finds a Service's address, and does not involve the API.
func pauseBenchResolve(h *harness.H, service string) {
	h.SSH(fmt.Sprintf(`crictl exec $(crictl ps -q --label io.kubernetes.pod.name=web) sh -c 'until nslookup -type=a %s.default.svc.cluster.local; do sleep 0.05; done'`, service))
}

// pauseBenchConnect opens and closes connections to the API. The daemon sees no more of a connection than that.
func pauseBenchConnect(h *harness.H, count int) {
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig)
	if err != nil {
		h.T.Fatal(err)
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		h.T.Fatal(err)
	}
	const callers = 4
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for range count / callers {
				conn, err := net.DialTimeout("tcp", server.Host, harness.Patience)
				if err != nil {
					h.T.Error(err)
					return
				}
				// A reset leaves no socket waiting, so the ports do not run out.
				_ = conn.(*net.TCPConn).SetLinger(0)
				conn.Close()
			}
		})
	}
	wg.Wait()
}

type pauseBenchUsage struct {
	// resident and peak are in MiB.
	resident, peak float64
	goroutines     int
}

// pauseBenchDaemon reads the daemon's use at rest, so that two readings compare.
func pauseBenchDaemon(h *harness.H) pauseBenchUsage {
	h.WaitFrozen()
	fields := strings.Fields(h.SSH(`sleep 1; awk '/^Vm(HWM|RSS)/ {print $2}' /proc/$(systemctl show -P MainPID auto-pause)/status
		auto-pause goroutines`))
	var numbers [3]int
	for i := range numbers {
		var err error
		if numbers[i], err = strconv.Atoi(fields[i]); err != nil {
			h.T.Fatal(err)
		}
	}
	return pauseBenchUsage{peak: float64(numbers[0]) / 1024, resident: float64(numbers[1]) / 1024, goroutines: numbers[2]}
}
