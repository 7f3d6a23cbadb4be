package converge

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func mergePatch(fields map[string]string, patch map[string]*string) {
	for key, value := range patch {
		if delete(fields, key); value != nil {
			fields[key] = *value
		}
	}
}

func TestOnlyOurOwnMarksAreTakenOff(t *testing.T) {
	node := &corev1.Node{}
	node.Labels, node.Annotations = map[string]string{"theirs": "1"}, map[string]string{}
	node.Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}}
	mark := func(labels map[string]string, taints, want string) {
		t.Helper()
		parsed, _ := spec.ParseTaints(strings.Fields(taints))
		m := marks{labels, parsed}
		patch, putBack := m.patchFor(node)
		var patched struct {
			Metadata struct{ Labels, Annotations map[string]*string }
			Spec     corev1.NodeSpec
		}
		if err := json.Unmarshal(patch, &patched); err != nil {
			t.Fatalf("%s: %v", patch, err)
		}
		mergePatch(node.Labels, patched.Metadata.Labels)
		mergePatch(node.Annotations, patched.Metadata.Annotations)
		node.Spec = patched.Spec
		var have []string
		for _, taint := range node.Spec.Taints {
			have = append(have, taint.ToString())
		}
		if got := fmt.Sprint(node.Labels, have, putBack); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		if again, _ := m.patchFor(node); again != nil {
			t.Fatalf("a second run patches %s", again)
		}
	}
	mark(map[string]string{"a": "1", "b": ""}, "x=1:NoSchedule", "map[a:1 b: theirs:1] [theirs:NoSchedule x=1:NoSchedule] []")
	mark(map[string]string{"a": "2"}, "x=2:NoSchedule y:NoExecute", "map[a:2 theirs:1] [theirs:NoSchedule x=2:NoSchedule y:NoExecute] []")
	node.Labels["a"], node.Spec.Taints = "edited", node.Spec.Taints[:2]
	mark(map[string]string{"a": "2"}, "x=2:NoSchedule y:NoExecute", "map[a:2 theirs:1] [theirs:NoSchedule x=2:NoSchedule y:NoExecute] [a=2 y:NoExecute]")
	node.Labels["a"] = "edited"
	if mark(nil, "", "map[a:edited theirs:1] [theirs:NoSchedule] []"); len(node.Annotations) != 0 {
		t.Errorf("the record stays: %v", node.Annotations)
	}
}
