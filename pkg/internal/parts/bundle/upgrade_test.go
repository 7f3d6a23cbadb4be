package bundle

import (
	"fmt"
	"testing"
)

func TestAnUpgradePassesThroughEachMinorVersion(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"v1.33.4", "v1.33.10", "v1.33.10"},
		{"v1.33.9", "v1.34.0", "v1.34.0"},
		{"v1.32.3", "v1.35.2", "v1.33 v1.34 v1.35.2"},
		{"v1.32.3", "v1.34", "v1.33 v1.34"},
		{"v1.34.3", "v1.34.3", ""},
		{"v1.34.10", "v1.34.9", ""},
	} {
		if got := fmt.Sprint(UpgradePath(c.from, Wish(c.to))); got != "["+c.want+"]" {
			t.Errorf("from %s to %s: %q, want %q", c.from, c.to, got, c.want)
		}
	}
	for oldest, newest := knownMinors(); oldest < newest; oldest++ {
		if !minorWish(oldest).IsKnown() {
			t.Errorf("no release of 1.%d is pinned", oldest)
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
