package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkObjects measures the CLI's own CPU time to enable addons of ten times as many objects each.
func BenchmarkObjects(b *testing.B) {
	const target = 15.0
	h := harness.New(b)
	h.Start()
	var (
		rows [][]string
		last float64
	)
	for _, count := range sized([]int{100, 1000, 10_000}, []int{100, 1000}) {
		name := "maps-" + strconv.Itoa(count)
		var manifest strings.Builder
		for i := range count {
			fmt.Fprintf(&manifest, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s-%d}\ndata: {a: b}\n", name, i)
		}
		if err := os.WriteFile(filepath.Join(h.Dir, name+".yaml"), []byte(manifest.String()), 0o600); err != nil {
			b.Fatal(err)
		}
		h.Must("addons", "add", name+".yaml")
		enable := h.Command("addons", "enable", name, "--timeout", "1h")
		if err := harness.Finish(enable).Err(); err != nil {
			b.Fatal(err)
		}
		cpu := (enable.ProcessState.UserTime() + enable.ProcessState.SystemTime()).Seconds()
		row := []string{strconv.Itoa(count), fmt.Sprintf("%.2f s", cpu), "", ""}
		if last > 0 {
			row[2], row[3] = fmt.Sprintf("%.1f", cpu/last), fmt.Sprintf("at most %.0f: %s", target, harness.Verdict(cpu/last <= target))
		}
		rows, last = append(rows, row), cpu
	}
	harness.Table("Enabling an addon of many objects", []string{"ConfigMaps", "CPU time", "Against the row above", "Target"}, rows...)
}
