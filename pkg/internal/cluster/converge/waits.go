package converge

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// findPodNetwork gives up the waits that cannot end until the user has installed a CNI plugin, or something in place of kube-proxy.
func (c *run) findPodNetwork(ctx context.Context) error {
	if spec.ProxyMode(c.Profile.Tuning) == spec.ProxyNone && (c.Wait == spec.WaitUsable || c.occasion == Creation) {
		if c.Wait = spec.WaitLeast; c.occasion != Routine {
			c.UI.Info("Services do not answer until you install something in place of kube-proxy.")
		}
	}
	if !c.Profile.OwnCNI {
		return nil
	}
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	found, err := remote.Output(ctx, conn, "[ ! -d /etc/cni/net.d ] || ls /etc/cni/net.d")
	if c.noPodNetwork = err == nil && len(found) == 0; c.noPodNetwork {
		c.Wait = spec.WaitLeast
		c.UI.Info("The nodes are NotReady, and pods wait, until you install a CNI plugin.")
	}
	return err
}

// waitForSystemPods is for --wait=all.
func (c *run) waitForSystemPods(ctx context.Context) error {
	if c.Wait != spec.WaitSystemPods || c.addonErr != nil {
		return nil
	}
	var pending []string
	err := c.await(ctx, setup.Units, func(ctx context.Context, client *kube.Client) error {
		return kube.Until(ctx, client, kube.Pods, metav1.NamespaceSystem, metav1.ListOptions{}, func(pods []*corev1.Pod) (bool, error) {
			pending = nil
			for _, pod := range pods {
				if !isSettled(pod) && !slices.Contains(c.DownNames(), pod.Spec.NodeName) {
					pending = append(pending, pod.Name)
				}
			}
			return pending == nil, nil
		})
	})
	if _, crashed := errors.AsType[*fault.Error](err); err == nil || crashed || pending == nil {
		return err
	}
	slices.Sort(pending)
	return fault.Node.New("these pods in kube-system are not ready: %s", strings.Join(pending, ", ")).
		Next("See why with: kubectl describe pods -n kube-system")
}

// isSettled reports whether a pod is ready, or never will be because its work is over.
func isSettled(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}
