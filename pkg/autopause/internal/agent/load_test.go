//go:build linux

package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

func TestLoadIsAReasonForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l load
		used := time.Hour
		// over runs a pod at a share of a core for d, and reports whether that is a reason then.
		over := func(share float64, d time.Duration) bool {
			time.Sleep(d)
			used += time.Duration(share * float64(d))
			l.measure([]limit{{"working", []string{"p"}, workingCores}}, map[string]time.Duration{"p": used})
			return len(l.reasons()) > 0
		}
		if over(1, time.Second) || over(0.05, time.Second) || !over(0.5, time.Second) || !over(0.5, workload.StartLimit/2) {
			t.Error("only a measured use above the limit is a reason")
		}
		if over(0.5, workload.StartLimit/2) || over(0, time.Second) || !over(0.5, time.Second) {
			t.Error("steady load stops counting, and counts again after a rest")
		}
	})
}
