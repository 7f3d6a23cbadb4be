package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkLoadBalancer compares the start of a new cluster with one whose file leaves load-balancer out.
func BenchmarkLoadBalancer(b *testing.B) {
	const seconds, mebibytes = 0.3, 10
	var memory []float64
	start := func(on bool) time.Duration {
		h := harness.New(b)
		file := filepath.Join(h.Dir, "cluster.yaml")
		if err := os.WriteFile(file, fmt.Appendf(nil, "apiVersion: dozekube.io/v1\naddons: {load-balancer: {enabled: %t}}\n", on), 0o600); err != nil {
			b.Fatal(err)
		}
		took := harness.Time(func() { h.Start("-f", file) })
		if _, runs := h.Status().Addons["load-balancer"]; runs != on {
			b.Fatalf("load-balancer runs: %t", runs)
		}
		if on {
			// Resident memory counts the program's pages in full, though other controllers share them.
			memory = append(memory, h.Gauge().Number(`set -- $(grep VmRSS /proc/$(systemctl show -P MainPID load-balancer)/status); echo $2`)/1024)
		}
		h.Must("delete")
		return took
	}
	start(false) // The first start may build the node image.
	var with, without []time.Duration
	for range sized(9, 1) {
		with, without = append(with, start(true)), append(without, start(false))
	}
	on, off, used := harness.Median(with).Seconds(), harness.Median(without).Seconds(), harness.Median(memory)
	harness.Table(fmt.Sprintf("What load-balancer adds to a new cluster, median of %d", len(with)),
		[]string{"", "With", "Without", "Added", "Target"},
		[]string{"Start", fmt.Sprintf("%.2f s", on), fmt.Sprintf("%.2f s", off), fmt.Sprintf("%.2f s", on-off), fmt.Sprintf("at most %.1f s: %s", seconds, harness.Verdict(on-off <= seconds))},
		[]string{"Resident memory", "", "", fmt.Sprintf("%.1f MiB", used), fmt.Sprintf("at most %d MiB: %s", mebibytes, harness.Verdict(used <= mebibytes))})
}
