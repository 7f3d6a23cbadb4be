package apply

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// settleTime is how long a container without a probe must go on running. The kubelet calls it ready as
// soon as it has started, and may take a second to notice that it has ended.
const settleTime = 500 * time.Millisecond

// settled holds the containers that a node's runtime has been asked about.
type settled map[string]bool

// add notes the pods' running containers, and returns those of them that are new, should last, and have no probe to vouch for them.
func (s settled) add(pods []*corev1.Pod) (unproven []string) {
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			id := containerID(status)
			if status.State.Running == nil || s[id] {
				continue
			}
			s[id] = true
			if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
				return c.Name == status.Name && c.ReadinessProbe == nil && c.StartupProbe == nil
			}) {
				unproven = append(unproven, id)
			}
		}
	}
	return unproven
}

// lost returns those of the pods' new containers that do not outlast settleTime.
func (s settled) lost(ctx context.Context, pods []*corev1.Pod, running RunningContainers) ([]string, error) {
	unproven := s.add(pods)
	if len(unproven) == 0 {
		return nil, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(settleTime):
	}
	alive, err := running(ctx)
	return slices.DeleteFunc(unproven, func(id string) bool { return slices.Contains(alive, id) }), err
}
