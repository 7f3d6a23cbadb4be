package harness

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Table prints a benchmark's figures as Markdown, ready for the manual.
func Table(title string, header []string, rows ...[]string) {
	all := append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows...)
	widths := make([]int, len(header))
	for _, row := range all {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n%s\n\n", title)
	for _, row := range all {
		for i, cell := range row {
			fmt.Fprintf(&out, "| %-*s ", widths[i], cell)
		}
		out.WriteString("|\n")
	}
	fmt.Println(out.String())
}

// Percentile is the smallest sample that at least p percent of the samples do not exceed.
func Percentile[T time.Duration | float64](samples []T, p float64) T {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[max(int(math.Ceil(p/100*float64(len(sorted))))-1, 0)]
}

// Median is the middle sample, or the mean of the middle two.
func Median[T time.Duration | float64](samples []T) T {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Time is how long do takes.
func Time(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// Verdict words whether a target was met.
func Verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}
