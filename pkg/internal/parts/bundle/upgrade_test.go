package bundle

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnUpgradePassesThroughEachMinorVersion(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"v1.33.4", "v1.33.10", "v1.33.10"},
		{"v1.33.9", "v1.34.0", "v1.34.0"},
		{"v1.32.3", "v1.35.2", "v1.33.4 v1.34.3 v1.35.2"},
		{"v1.34.3", "v1.34.3", ""},
		{"v1.34.10", "v1.34.9", ""},
	} {
		if got := strings.Join(UpgradePath(c.from, c.to), " "); got != c.want {
			t.Errorf("from %s to %s: %q, want %q", c.from, c.to, got, c.want)
		}
	}
	for minor := uint(oldestMinor + 1); minor < newestMinor; minor++ {
		if !strings.HasPrefix(patchOf(minor), fmt.Sprintf("v1.%d.", minor)) {
			t.Errorf("the stopover for 1.%d is %q", minor, patchOf(minor))
		}
	}
}

func TestAnUpgradeLowersNoPart(t *testing.T) {
	have, want := CurrentParts, CurrentParts
	have.Containerd, have.Etcd, want.Etcd = "v1.7.0", "v3.100.0", "v3.100.0"
	if got := UpgradedParts(have); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
