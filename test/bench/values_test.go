package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkValues times the commands that handle a chart's values, up to nearly as many as a file may hold. It needs no cluster.
func BenchmarkValues(b *testing.B) {
	const target = 1.5
	harness.StandIns(b, "helm")
	sizes := sized([]int{2_000, 20_000, 95_000}, []int{500, 2_000, 5_000})
	commands := []string{"start -f cluster.yaml --dry-run", "addons configure big -f values.yaml", "addons enable big --dry-run", "addons show big", "profile export"}
	var rows [][]string
	for _, shape := range []string{"flat", "nested"} {
		seconds := map[string][]float64{}
		for _, keys := range sizes {
			h := withValues(b, keys, shape == "nested")
			for _, command := range commands {
				seconds[command] = append(seconds[command], harness.Time(func() { h.Must(strings.Fields(command)...) }).Seconds())
			}
		}
		for _, command := range commands {
			s := seconds[command]
			ratio := s[2] / float64(sizes[2]) / (s[1] / float64(sizes[1]))
			rows = append(rows, []string{"`" + command + "`", shape, fmt.Sprintf("%.2f s", s[0]), fmt.Sprintf("%.2f s", s[1]), fmt.Sprintf("%.2f s", s[2]),
				fmt.Sprintf("%.2f", ratio), fmt.Sprintf("at most %.1f: %s", target, harness.Verdict(ratio <= target))})
		}
	}
	harness.Table("A chart's values, by the number of keys",
		[]string{"Command", "Keys", fmt.Sprint(sizes[0]), fmt.Sprint(sizes[1]), fmt.Sprint(sizes[2]), "Time for a key, last to middle", "Target"}, rows...)
}

// withValues has a chart, its values in a file of their own and in a cluster file, and the profile of a cluster that is not running.
func withValues(b *testing.B, keys int, nested bool) *harness.H {
	var values strings.Builder
	for i := range keys {
		if nested && i%100 == 0 {
			fmt.Fprintf(&values, "      group%d:\n       inner:\n", i)
		}
		fmt.Fprintf(&values, "        key%d: value%[1]d\n", i)
	}
	h := harness.New(b)
	h.Save(map[string]string{
		"big/Chart.yaml": "apiVersion: v2\nname: big\nversion: 0.1.0\n", "big/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: big}}\n",
		"values.yaml": values.String(), "cluster.yaml": "apiVersion: dozekube.io/v1\naddons:\n  big:\n    values:\n" + values.String(),
	})
	h.StoppedProfile("")
	h.Must("addons", "add", "big")
	return h
}
