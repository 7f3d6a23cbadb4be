package harness

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Gauge measures a node from the inside.
type Gauge struct {
	T testing.TB
	// Shell runs a script on the node, and returns its output.
	Shell func(script string) string
}

// Gauge measures the first node.
func (h *H) Gauge() Gauge { return Gauge{h.T, h.SSH} }

// Number runs a script that prints one.
func (g Gauge) Number(script string) float64 {
	g.T.Helper()
	number, err := strconv.ParseFloat(strings.TrimSpace(g.Shell(script)), 64)
	if err != nil {
		g.T.Fatal(err)
	}
	return number
}

// CPU is the node's use over d, as a share of one core.
// Both readings come from one shell, so the cost of logging in is left out.
func (g Gauge) CPU(d time.Duration) float64 {
	g.T.Helper()
	const script = unified + `sleep 1; read -r _ a <$cg/cpu.stat; sleep %f; read -r _ b <$cg/cpu.stat; echo $((b - a))`
	return g.Number(fmt.Sprintf(script, d.Seconds())) / float64(d.Microseconds())
}

// Memory adds up the proportional set sizes of all the node's processes, in MiB.
// The cgroup's own count would depend on which node first read a shared file.
func (g Gauge) Memory() float64 { return g.sumOf("Pss") }

// Heap is the part of Memory that is not files, and that the kernel cannot take back without swap.
func (g Gauge) Heap() float64 { return g.sumOf("Pss_Anon") }

func (g Gauge) sumOf(field string) float64 {
	g.T.Helper()
	return g.Number(`cat /proc/[0-9]*/smaps_rollup 2>/dev/null | awk '$1 == "`+field+`:" { sum += $2 } END { print sum }'`) / 1024
}
