package cli

import (
	"slices"
	"testing"
)

func TestAddonReportGetsALineForEachNode(t *testing.T) {
	for report, want := range map[string][][2]string{
		`{"Removed":3,"Mode":"on"}`:                                   {{"reaper", "Mode on, Removed 3"}},
		`{"Removed":3,"Nodes":{"a":{"Removed":3},"b":{"Removed":4}}}`: {{"reaper (a)", "Removed 3"}, {"reaper (b)", "Removed 4"}},
	} {
		if got := addonRows("reaper", []byte(report)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", report, got)
		}
	}
}
