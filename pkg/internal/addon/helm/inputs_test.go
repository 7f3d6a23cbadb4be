package helm

import (
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
)

func TestWhatHelmAddsToAStoredChartIsNoChange(t *testing.T) {
	parse := func(text string) chart.Values {
		values, err := chart.ParseValues([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return values
	}
	ours := Inputs{Defaults: parse(`{image: {name: a, tag: one}, probe: {path: /}, unset: null}`)}
	for _, c := range []struct {
		defaults, values string
		subcharts, same  bool
	}{
		{`{image: {name: a, tag: one}, probe: {path: /}}`, `{}`, false, true},
		{`{image: {name: a, tag: two}}`, `{image: {tag: two}, probe: null}`, false, true},
		{`{image: {name: a, tag: one}, probe: {path: /}, cache: {size: 1}}`, `{}`, true, true},
		{`{image: {name: a, tag: one}, probe: {path: /}, cache: {size: 1}}`, `{}`, false, false},
		{`{image: {name: b, tag: one}, probe: {path: /}}`, `{image: {tag: two}}`, true, false},
	} {
		if got := (Inputs{Defaults: parse(c.defaults), Values: parse(c.values), hasSubcharts: c.subcharts}).HasChartOf(ours); got != c.same {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
