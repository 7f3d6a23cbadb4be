package snapshot

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func TestANodesDiskIsBlamedOnlyWhenItIsFull(t *testing.T) {
	for cause, full := range map[string]bool{"write a: no space left on device": true, "cp: No space left on device": true, "remove a: directory not empty": false} {
		err := fault.From(failedOnNode(cause + "\nSummary: Restored 3 files\nFatal: There were 1 errors\n\nexit status 1\n"))
		if !strings.HasPrefix(err.Error(), cause) || strings.Contains(err.NextStep(), "disk") != full {
			t.Errorf("%s: got %q, and then %q", cause, err, err.NextStep())
		}
	}
}
