package manager

import (
	"fmt"
	"strings"
	"testing"
)

func TestALargeDiffIsSummedUp(t *testing.T) {
	part := func(key string, old []byte, lines int) Part {
		return newPart("stack", key, old, []byte("new"), []byte(strings.Repeat("+"+key+"\n", lines)))
	}
	parts := Diff{part("cluster/CustomResourceDefinition/alerts", nil, 80_000)}
	for i := range 100 {
		parts = append(parts, part(fmt.Sprint("cluster/ConfigMap/watch/board-", i), nil, 40))
	}
	parts = append(parts, part("cluster/Service/watch/web", []byte("old"), 50), part("profile", []byte("old"), 5))
	const want = `stack: 101 to add, 2 to change, 0 to remove
  ~ Service watch/web
  ~ settings
  + CustomResourceDefinition alerts
  + ConfigMap (100)
`
	if got := string(parts.Summary()); got != want {
		t.Errorf("got:\n%s", got)
	}
	short, leftOut := parts.Text(false)
	whole, none := parts.Text(true)
	shown := strings.Count(string(short), "\n")
	if shown > maxDiffLines || shown+leftOut != 84_055 || strings.Count(string(whole), "\n") != 84_055 || none != 0 {
		t.Errorf("%d lines are shown and %d left out", shown, leftOut)
	}
	if !strings.Contains(string(short), "+profile") || !strings.Contains(string(short), "+cluster/Service") {
		t.Error("what is added has pushed out what changes")
	}
}
