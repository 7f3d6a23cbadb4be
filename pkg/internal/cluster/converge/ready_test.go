package converge

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestCordonedNodeIsReadyAndTaintedOneIsNot(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	for taint, want := range map[string]string{corev1.TaintNodeUnschedulable: "", corev1.TaintNodeNotReady: corev1.TaintNodeNotReady} {
		node.Spec.Taints = []corev1.Taint{{Key: taint}}
		if got := whyNotReady(node); got != want {
			t.Errorf("%s: got %q", taint, got)
		}
	}
}
