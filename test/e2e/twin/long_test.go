//go:build long

package twin

import (
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/twin"
)

func TestLongNoApplicationNoticesASleep(t *testing.T) {
	for _, way := range twin.Ways {
		t.Run(string(way), func(t *testing.T) {
			compare(t, twin.Options{Ways: []twin.Way{way}, Whole: true}, 150*time.Second,
				"cert-manager", "cert-manager", "cert-manager", "kube-system", "monitoring", "widgets", "widgets")
		})
	}
}
