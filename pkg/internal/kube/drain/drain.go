// Package drain moves the pods off a node that is about to be deleted.
package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// undoTimeout bounds making the node schedulable again after a drain has failed.
const undoTimeout = 30 * time.Second

// Evict cordons the node, evicts its pods as far as their disruption budgets
// allow, and returns when they are gone. The pods of DaemonSets and static pods
// stay, since they would come straight back. It then calls check. If either fails, the node is schedulable as before.
func Evict(ctx context.Context, c *kube.Client, node string, timeout time.Duration, check func(context.Context) error) error {
	object, err := c.Dynamic.Resource(kube.Nodes).Get(ctx, node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // It never joined.
	}
	if err == nil {
		err = cordon(ctx, c, node, true)
	}
	if err != nil {
		return fault.ControlPlane.Wrap(err, "cannot drain node %s", node)
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = evictAll(limited, c, node); err == nil {
		err = check(ctx)
	}
	if err == nil {
		return nil
	}
	if cordoned, _, _ := unstructured.NestedBool(object.Object, "spec", "unschedulable"); !cordoned {
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		err = errors.Join(err, cordon(undo, c, node, false))
	}
	return fault.Drain.Wrap(err, "cannot drain node %s", node)
}

// Discard cordons the node and deletes its pods' objects at once, so that their
// owners replace them. It is for a node whose kubelet will never confirm their end.
func Discard(ctx context.Context, c *kube.Client, node string) error {
	if err := discard(ctx, c, node); err != nil {
		return fault.ControlPlane.Wrap(err, "cannot drain node %s", node)
	}
	return nil
}

func discard(ctx context.Context, c *kube.Client, node string) error {
	if err := cordon(ctx, c, node, true); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	pods, err := c.Dynamic.Resource(kube.Pods).List(ctx, onNode(node))
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		now := metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.GetUID()))}
		if err := c.Dynamic.Resource(kube.Pods).Namespace(pod.GetNamespace()).Delete(ctx, pod.GetName(), now); !gone(err) {
			return err
		}
	}
	return nil
}

func onNode(node string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}
}

// gone reports whether a request for a pod's removal leaves nothing to do. A
// conflict means that the name now belongs to another pod.
func gone(err error) bool {
	return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}

func cordon(ctx context.Context, c *kube.Client, node string, on bool) error {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
	_, err := c.Dynamic.Resource(kube.Nodes).Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func evictAll(ctx context.Context, c *kube.Client, node string) error {
	ctx, cancel := context.WithCancel(ctx)
	var (
		wg        sync.WaitGroup
		refusals  = map[types.UID]*error{}
		remaining []*corev1.Pod
	)
	err := kube.Until(ctx, c, kube.Pods, "", onNode(node), func(pods []*corev1.Pod) (bool, error) {
		remaining = nil
		for _, pod := range pods {
			if stays(pod) {
				continue
			}
			remaining = append(remaining, pod)
			if refusals[pod.UID] == nil {
				refusal := new(error)
				refusals[pod.UID] = refusal
				wg.Go(func() { *refusal = evict(ctx, c, pod) })
			}
		}
		return len(remaining) == 0, nil
	})
	cancel()
	wg.Wait()
	if err == nil || len(remaining) == 0 {
		return err
	}
	var names []string
	for _, pod := range remaining {
		name := pod.Namespace + "/" + pod.Name
		if refusal := *refusals[pod.UID]; refusal != nil {
			name += " (" + refusal.Error() + ")"
		}
		names = append(names, name)
	}
	return fault.Drain.New("these pods are still there: %s", strings.Join(names, ", "))
}

func stays(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return static || owner != nil && owner.Kind == "DaemonSet"
}

// evict asks until the pod's disruption budget gives way or ctx ends.
func evict(ctx context.Context, c *kube.Client, pod *corev1.Pod) error {
	eviction := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion":    "policy/v1",
		"kind":          "Eviction",
		"metadata":      map[string]any{"name": pod.Name, "namespace": pod.Namespace},
		"deleteOptions": map[string]any{"preconditions": map[string]any{"uid": string(pod.UID)}},
	}}
	return kube.Retry(ctx, func(ctx context.Context) error {
		_, err := c.Dynamic.Resource(kube.Pods).Namespace(pod.Namespace).Create(ctx, eviction, metav1.CreateOptions{}, "eviction")
		if gone(err) {
			return nil
		}
		return err
	})
}
