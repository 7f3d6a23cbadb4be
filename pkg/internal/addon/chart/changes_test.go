package chart

import (
	"fmt"
	"testing"
)

func TestChangesLeadFromOneSetOfValuesToAnother(t *testing.T) {
	for _, c := range [][3]string{
		{`{a: 1, b: {c: [1, {d: x}]}}`, `{"a": 1.0, "b": {"c": [1, {"d": "x"}]}, "e": {}}`, "[]"},
		{`{token: 20240101}`, `{token: "20240101"}`, "[]"},
		{`{a: {b: 1, c: 2}}`, `{a: {b: 2}, d: {e: false}}`, "[a.b a.c d.e]"},
		{`{a: {b: 1}}`, `{a: null}`, "[a]"},
		{`{}`, `{a: null}`, "[a]"},
		{`{a: text}`, `{a: {b: 1}}`, "[a]"},
		{`{a: [1, 2]}`, `{a: [2, 1]}`, "[a]"},
	} {
		from, to := values(t, c[0]), values(t, c[1])
		changes := from.Changes(to)
		if got := fmt.Sprint(changes); got != c[2] {
			t.Errorf("from %s to %s: got %s, want %s", c[0], c[1], got, c[2])
		}
		if left := from.Taking(to, changes...).Changes(to); len(left) > 0 || len(from.Changes(values(t, c[0]))) > 0 {
			t.Errorf("from %s to %s: %s still differ, and the first is %v", c[0], c[1], left, from)
		}
	}
}
