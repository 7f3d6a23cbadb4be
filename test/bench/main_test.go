// Package bench measures the built binary on real clusters. Each target is a
// ratio within one run. Run it with `make bench`, on a machine that is otherwise idle.
package bench

import (
	"os"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// sized picks a count or a duration: full for figures to publish, quick with
// BENCH_QUICK=1, to see that a benchmark works.
func sized[T any](full, quick T) T {
	if os.Getenv("BENCH_QUICK") != "" {
		return quick
	}
	return full
}
