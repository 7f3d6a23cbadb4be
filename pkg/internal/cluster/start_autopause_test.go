package cluster

import (
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func TestAutoPauseFlags(t *testing.T) {
	catalog := addon.Open(home.Dirs{Home: t.TempDir()})
	given := func(on bool, source spec.Source) spec.Given[bool] { return spec.Given[bool]{Value: on, Source: source} }
	configured := map[string]profile.Value{"scope": {Text: "all"}}
	for name, c := range map[string]struct {
		on                spec.Given[bool]
		interval          spec.Source
		saved             map[string]profile.Value
		isNew             bool
		enables, disables bool
	}{
		"a plain start":                    {},
		"the interval alone":               {interval: spec.FromFlag, enables: true},
		"the flag":                         {on: given(true, spec.FromFlag), saved: configured, enables: true},
		"the variable":                     {on: given(true, spec.FromVariable), enables: true},
		"the variable, after a configure":  {on: given(true, spec.FromVariable), saved: configured, enables: true},
		"a default, for a new cluster":     {on: given(true, spec.FromConfig), isNew: true, enables: true},
		"a default, for an old one":        {on: given(true, spec.FromConfig), interval: spec.FromConfig},
		"false":                            {on: given(false, spec.FromFlag), interval: spec.FromVariable, disables: true},
		"false, under the interval's flag": {on: given(false, spec.FromVariable), interval: spec.FromFlag, enables: true},
	} {
		var change manager.Change
		request := spec.Start{AutoPause: c.on, AutoPauseInterval: spec.Given[string]{Value: "5s", Source: c.interval}}
		if err := autoPauseChange(catalog, request, c.saved, c.isNew, &change); err != nil {
			t.Fatal(err)
		}
		if slices.Contains(change.Enable, sleepstate.Addon) != c.enables || slices.Contains(change.Disable, sleepstate.Addon) != c.disables ||
			change.Values[sleepstate.Addon]["scope"].Text != "" {
			t.Errorf("%s: %+v", name, change)
		}
	}
}
