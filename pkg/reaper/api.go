package reaper

import (
	"context"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

// apiPod is all that the reaper reads of a pod.
type apiPod struct {
	UID types.UID
	// DeletionTimestamp is zero until the pod is deleted.
	DeletionTimestamp time.Time
}

// api reads pods' metadata.
type api interface {
	// list returns this node's pods, and the version from which to watch them.
	list(ctx context.Context) (pods []apiPod, version string, err error)
	// watch returns nil when the server ends it, as it does about once an hour.
	watch(ctx context.Context, version string, changed func(pod *apiPod, deleted bool)) error
	// named returns the pod that has the name which a sandbox was made for, if there is one.
	named(ctx context.Context, s sandbox) ([]apiPod, error)
}

// server is the real api. Its lists name no resource version, which makes
// it answer with the present state or fail, never from a stale cache.
type server struct {
	client *kubeapi.Client
	node   string
}

type podObject struct{ Metadata kubeapi.Meta }

func (o podObject) Meta() kubeapi.Meta { return o.Metadata }

func (o podObject) pod() apiPod {
	return apiPod{types.UID(o.Metadata.UID), o.Metadata.DeletionTimestamp}
}

func (s server) onNode() string {
	return "/api/v1/pods?fieldSelector=" + url.QueryEscape("spec.nodeName="+s.node)
}

func (s server) list(ctx context.Context) ([]apiPod, string, error) { return s.get(ctx, s.onNode()) }

// named lists instead of getting, so that only a successful answer can mean "gone": a 404 may come from a server that is still starting.
func (s server) named(ctx context.Context, box sandbox) ([]apiPod, error) {
	pods, _, err := s.get(ctx, "/api/v1/namespaces/"+url.PathEscape(box.namespace)+"/pods?fieldSelector="+url.QueryEscape("metadata.name="+box.name))
	return pods, err
}

func (s server) get(ctx context.Context, path string) (pods []apiPod, version string, err error) {
	var list struct {
		Metadata kubeapi.Meta
		Items    []podObject
	}
	err = s.client.OnlyAs("PartialObjectMetadataList").Get(ctx, path, &list)
	for _, item := range list.Items {
		pods = append(pods, item.pod())
	}
	return pods, list.Metadata.ResourceVersion, err
}

func (s server) watch(ctx context.Context, version string, changed func(pod *apiPod, deleted bool)) error {
	// A pod never changes node, so leaving the selection means deletion.
	path := s.onNode() + "&watch=true&resourceVersion=" + url.QueryEscape(version)
	_, err := kubeapi.Follow(ctx, s.client.OnlyAs("PartialObjectMetadata"), path, version, func(o *podObject, deleted bool) { changed(new(o.pod()), deleted) })
	return err
}
