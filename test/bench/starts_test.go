package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// startSample is one start. The machine's CPU times tell a stall, which idles, from a start that a busy host has slowed.
type startSample struct {
	took               time.Duration
	busy, idle, stolen float64
	steps              string
}

func sampleStart(h *harness.H) startSample {
	machine := func() cpu.TimesStat {
		times, err := cpu.Times(false)
		if err != nil {
			h.T.Fatal(err)
		}
		return times[0]
	}
	var r harness.Result
	from := machine()
	took := harness.Time(func() { r = h.Run("start", "--isolated", "--verbose") })
	to := machine()
	if r.Code != 0 {
		h.T.Fatal(r)
	}
	busy := func(t cpu.TimesStat) float64 { return t.User + t.Nice + t.System + t.Irq + t.Softirq }
	return startSample{took, busy(to) - busy(from), to.Idle + to.Iowait - from.Idle - from.Iowait, to.Steal - from.Steal, r.Stderr}
}

// BenchmarkStarts looks for the rare slow start among many new clusters.
func BenchmarkStarts(b *testing.B) {
	const target = 1.3
	h := harness.New(b)
	var starts []startSample
	for range 1 + sized(100, 3) {
		starts = append(starts, sampleStart(h))
		h.Must("delete")
	}
	starts = starts[1:] // The first may build the node's image.
	slices.SortFunc(starts, func(x, y startSample) int { return cmp.Compare(x.took, y.took) })
	median, slowest := starts[len(starts)/2], starts[len(starts)-1]
	row := func(name string, s startSample) []string {
		return []string{name, fmt.Sprintf("%.1f s", s.took.Seconds()), fmt.Sprintf("%.2f", float64(s.took)/float64(median.took)),
			fmt.Sprintf("%.1f s", s.busy), fmt.Sprintf("%.1f s", s.idle), fmt.Sprintf("%.1f s", s.stolen)}
	}
	met := float64(slowest.took) <= target*float64(median.took)
	harness.Table(fmt.Sprintf("`start` of %d new clusters. The slowest may take %g times the median: %s", len(starts), target, harness.Verdict(met)),
		[]string{"", "Time", "Over the median", "Cores busy", "Idle", "Taken by the hypervisor"},
		row("Fastest", starts[0]), row("Median", median), row("90th percentile", starts[len(starts)*9/10]), row("Slowest", slowest))
	if !met {
		fmt.Printf("The slowest start:\n%s\n", slowest.steps)
	}
}
