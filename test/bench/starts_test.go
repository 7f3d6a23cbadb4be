package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkStarts looks for the rare slow start among many new clusters.
func BenchmarkStarts(b *testing.B) {
	const target = 1.3
	h := harness.New(b)
	var times []time.Duration
	for range 1 + sized(100, 3) {
		times = append(times, harness.Time(func() { h.Start() }))
		h.Must("delete")
	}
	times = times[1:] // The first may build the node's image.
	seconds := func(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
	ratio := float64(slices.Max(times)) / float64(harness.Median(times))
	harness.Table(fmt.Sprintf("`start` of %d new clusters", len(times)), []string{"Median", "90th percentile", "Slowest", "Slowest over median", "Target"},
		[]string{seconds(harness.Median(times)), seconds(harness.Percentile(times, 90)), seconds(slices.Max(times)),
			fmt.Sprintf("%.2f", ratio), fmt.Sprintf("at most %g: %s", target, harness.Verdict(ratio <= target))})
}
