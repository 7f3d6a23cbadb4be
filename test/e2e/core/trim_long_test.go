//go:build long

package core

import (
	"fmt"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// It must run alone, since the kernel keeps the pages of a file that another node has mapped too.
func TestLongAQuietNodeGivesUpItsStartUpCode(t *testing.T) {
	h := harness.New(t)
	h.Start()
	mapped := func() float64 {
		return h.Gauge().Number(`awk '$1 == "RssFile:" { print $2 }' /proc/$(systemctl show -P MainPID kube-apiserver)/status`)
	}
	for _, start := range []string{"first", "second"} {
		before := mapped()
		harness.Eventually(t, "the unit to end", func() error {
			if state := h.SSH("systemctl show -P SubState dozekube-trim"); state != "dead\n" {
				return fmt.Errorf("it is %s", state)
			}
			return nil
		})
		if after := mapped(); after >= before {
			t.Errorf("after the %s start the API server maps %.0f KiB, and had %.0f", start, after, before)
		}
		h.RunPod(start, "sleep 9999")
		h.Must("stop")
		h.Start()
	}
}
