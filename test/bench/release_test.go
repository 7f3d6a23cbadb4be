package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkReleaseMemory measures what release-memory-after gives back, and what it costs the next caller.
func BenchmarkReleaseMemory(b *testing.B) {
	h := harness.New(b)
	h.Start("--auto-pause", "--auto-pause-interval=1h")
	getPods := func() time.Duration { return harness.Time(func() { h.Kubectl("get", "pods") }) }
	getPods() // It fills kubectl's discovery cache.

	var awake, released []float64
	var woken, restarted []time.Duration
	for range sized(3, 1) {
		time.Sleep(sized(25*time.Second, 0))
		awake = append(awake, h.Gauge().Memory())
		released = append(released, releasedMemory(h))
		woken = append(woken, getPods())

		h.Must("addons", "configure", "auto-pause", "--set", "interval=1h")
		restarted = append(restarted, harness.Time(func() { h.Must("stop"); h.Must("start") }))
	}

	swap := "with no swap"
	if areas, _ := os.ReadFile("/proc/swaps"); strings.Count(string(areas), "\n") > 1 { // The first line is a heading.
		swap = "with swap, which the target does not cover"
	}
	ms := func(samples []time.Duration) time.Duration { return harness.Median(samples).Round(time.Millisecond) }
	memory, wait := harness.Median(released)/harness.Median(awake), float64(ms(woken))/float64(ms(restarted))
	harness.Table("Released memory", []string{"", "Measured", "Target", ""},
		[]string{"Memory once released over awake, " + swap,
			fmt.Sprintf("%.2fx (%.0f MiB, against %.0f MiB)", memory, harness.Median(released), harness.Median(awake)), "0.25x or less", harness.Verdict(memory <= 0.25)},
		[]string{"First `kubectl get pods` after a release, over `stop` and `start`",
			fmt.Sprintf("%.2fx (%s, against %s)", wait, ms(woken), ms(restarted)), "0.5x or less", harness.Verdict(wait <= 0.5)},
	)
}

// releasedMemory has a cluster with auto-pause give its memory back, and measures what is left.
func releasedMemory(h *harness.H) float64 {
	h.Must("addons", "configure", "auto-pause", "--set", "interval=2s", "--set", "scope=controllers", "--set", "release-memory-after=2s")
	wakes := h.WaitReleased().AutoPause.Wakes
	// What still runs reads some of its program back in.
	time.Sleep(sized(30*time.Second, 10*time.Second))
	left := h.Gauge().Memory()
	if status := h.Status().AutoPause; !status.MemoryReleased || status.Wakes != wakes {
		h.T.Fatalf("the cluster woke during the measurement: %+v", status)
	}
	return left
}
