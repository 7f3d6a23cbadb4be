//go:build linux

package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
)

func TestLoadIsAReasonForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l load
		cpu, waiting := freezer.CPU{Used: time.Hour}, 0.0
		// over runs a pod at a share of a core for d, and reports whether that is a reason then.
		over := func(share float64, d time.Duration) bool {
			time.Sleep(d)
			cpu.Used += time.Duration(share * float64(d))
			cpu.Waited += time.Duration(waiting * float64(d))
			l.measure([]limit{{sleep.Because(sleep.Work, "working"), []string{"p"}, workingCores, true}}, map[string]freezer.CPU{"p": cpu})
			return len(l.reasons()) > 0
		}
		if over(1, time.Second) || over(0.05, time.Second) || !over(0.5, time.Second) || !over(0.5, workload.StartLimit/2) {
			t.Error("only a measured use above the limit is a reason")
		}
		if over(0.5, workload.StartLimit/2) || over(0, time.Second) || !over(0.5, time.Second) {
			t.Error("steady load stops counting, and counts again after a rest")
		}
		if waiting = 0.3; over(0.01, time.Second) {
			t.Error("an idle pod on a busy machine is no reason")
		}
		if waiting = 0.95; !over(0.05, time.Second) {
			t.Error("one that is starved is")
		}
	})
}
