package reaper

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
)

// apiPod is all that the reaper reads of a pod.
type apiPod = metav1.PartialObjectMetadata

// api reads pods' metadata. Its lists name no resource version, which makes
// the server answer with the present state or fail, never from a stale cache.
type api struct {
	pods metadata.Getter
	node string
}

func (a api) onNode() string {
	return fields.OneTermEqualSelector("spec.nodeName", a.node).String()
}

// list returns this node's pods.
func (a api) list(ctx context.Context) (*metav1.PartialObjectMetadataList, error) {
	return a.pods.List(ctx, metav1.ListOptions{FieldSelector: a.onNode()})
}

// watch reports the changes to this node's pods after a list. It returns nil
// when the server ends the watch, as it does about once an hour.
func (a api) watch(ctx context.Context, version string, changed func(pod *apiPod, deleted bool)) error {
	w, err := a.pods.Watch(ctx, metav1.ListOptions{FieldSelector: a.onNode(), ResourceVersion: version})
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		pod, ok := event.Object.(*apiPod)
		if !ok {
			return fmt.Errorf("the watch sent a %T instead of a pod", event.Object)
		}
		// A pod never changes node, so leaving the selection means deletion.
		changed(pod, event.Type == watch.Deleted)
	}
	return nil
}

// exists asks about the pod that a sandbox was made for. It lists instead of
// getting, so that only a successful answer can mean "gone": a 404 may come
// from a server that is still starting.
func (a api) exists(ctx context.Context, s sandbox) (bool, error) {
	byName := fields.OneTermEqualSelector("metadata.name", s.name).String()
	list, err := a.pods.Namespace(s.namespace).List(ctx, metav1.ListOptions{FieldSelector: byName})
	if err != nil {
		return false, fmt.Errorf("look up the pod: %w", err)
	}
	return slices.ContainsFunc(list.Items, func(p apiPod) bool { return p.UID == s.pod }), nil
}
