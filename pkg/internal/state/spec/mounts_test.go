package spec

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func TestAMountThatGitBashHasRewrittenIsExplained(t *testing.T) {
	t.Setenv("MSYSTEM", "MINGW64")
	if _, err := ParseMount(`.\src;C:\Program Files\Git\src`); !fault.Is(err, fault.BadValue) || !strings.Contains(fault.From(err).NextStep(), "MSYS_NO_PATHCONV=1") {
		t.Errorf("got %v", err)
	}
}
