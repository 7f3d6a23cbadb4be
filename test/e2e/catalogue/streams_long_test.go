//go:build long

package catalogue

import (
	"testing"
	"time"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestLongStreamsOutlastAMinute lets Traefik's default timeouts pass, for reading from the client and from the pod.
func TestLongStreamsOutlastAMinute(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Start("--addons", "ingress")
	testStreams(t, h, endpoint(h, "ingress", "http"), func() { time.Sleep(70 * time.Second) })
}
