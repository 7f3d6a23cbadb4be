package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkNodes compares starting a new cluster of three nodes with one of one node.
func BenchmarkNodes(b *testing.B) {
	const target = 2.0
	start := func(nodes int) time.Duration {
		h := harness.New(b)
		took := harness.Time(func() { h.Start("--nodes", strconv.Itoa(nodes)) })
		h.Must("delete")
		return took
	}
	start(1) // The first start may build the node image.
	var one, three []time.Duration
	// Taking turns spreads any change in the machine's load over both.
	for range sized(5, 1) {
		one, three = append(one, start(1)), append(three, start(3))
	}
	ratio := harness.Median(three).Seconds() / harness.Median(one).Seconds()
	harness.Table(fmt.Sprintf("Starting a new cluster, median of %d", len(one)),
		[]string{"One node", "Three nodes", "Ratio", "Target"},
		[]string{
			fmt.Sprintf("%.1f s", harness.Median(one).Seconds()), fmt.Sprintf("%.1f s", harness.Median(three).Seconds()),
			fmt.Sprintf("%.2f", ratio), fmt.Sprintf("at most %.0f: %s", target, harness.Verdict(ratio <= target)),
		})
}
