package apply

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestAContainerWithoutAProbeMustGoOnRunning(t *testing.T) {
	running := func(id string, probe *corev1.Probe) *corev1.Pod {
		return &corev1.Pod{
			Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main", ReadinessProbe: probe}}},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
				{Name: "main", ContainerID: "containerd://" + id, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
			}},
		}
	}
	runtime := func(context.Context) ([]string, error) { return []string{"lasting"}, nil }
	synctest.Test(t, func(t *testing.T) {
		known := settled{}
		for _, step := range []struct {
			pods []*corev1.Pod
			lost []string
			took time.Duration
		}{
			{[]*corev1.Pod{running("probed", &corev1.Probe{})}, nil, 0},
			{[]*corev1.Pod{running("lasting", nil), running("crashed", nil)}, []string{"crashed"}, settleTime},
			{[]*corev1.Pod{running("lasting", nil)}, nil, 0},
		} {
			began := time.Now()
			if lost, err := known.lost(t.Context(), step.pods, runtime); err != nil || !slices.Equal(lost, step.lost) || time.Since(began) != step.took {
				t.Errorf("want %q after %v, got %q after %v: %v", step.lost, step.took, lost, time.Since(began), err)
			}
		}
	})
}
