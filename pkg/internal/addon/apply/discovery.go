package apply

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// groupVersion caches the resources of one API version. Only the versions that
// manifests name are ever asked for.
type groupVersion struct {
	mu        sync.Mutex
	resources []metav1.APIResource
}

// locate finds where an object lives. A kind that its addon defines resolves before the cluster knows it.
func (c *Client) locate(ctx context.Context, o *Object, defined definitions) (Ref, error) {
	resource, found := defined[kindOf(o)]
	if !found {
		var err error
		if resource, err = c.discover(ctx, o.GroupVersionKind()); err != nil {
			return Ref{}, err
		}
	}
	ref := Ref{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Resource: resource.Name, Name: o.GetName()}
	if resource.Namespaced {
		ref.Namespace = namespaceOf(o)
	}
	return ref, nil
}

// definitions are the kinds that an addon's CRDs define.
type definitions map[schema.GroupKind]metav1.APIResource

func definedAmong(all []*Object) definitions {
	defined := definitions{}
	for _, o := range all {
		if kindOf(o) == kindCRD {
			kind := schema.GroupKind{Group: text(o.Object, "spec", "group"), Kind: text(o.Object, "spec", "names", "kind")}
			defined[kind] = metav1.APIResource{Name: text(o.Object, "spec", "names", "plural"), Namespaced: text(o.Object, "spec", "scope") == "Namespaced"}
		}
	}
	return defined
}

func (c *Client) discover(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	c.mu.Lock()
	group := c.groups[kind.GroupVersion()]
	if group == nil {
		group = &groupVersion{}
		c.groups[kind.GroupVersion()] = group
	}
	c.mu.Unlock()

	group.mu.Lock()
	defer group.mu.Unlock()
	find := func() int {
		return slices.IndexFunc(group.resources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind })
	}
	// A miss asks again, since another addon may have defined the kind meanwhile.
	if find() < 0 {
		err := retryTransient(ctx, func(ctx context.Context) (err error) {
			group.resources, err = c.resources(ctx, kind.GroupVersion())
			return err
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return metav1.APIResource{}, err
		}
	}
	if i := find(); i >= 0 {
		return group.resources[i], nil
	}
	return metav1.APIResource{}, fault.AddonFailed.New("the cluster has no kind %s in %s", kind.Kind, kind.GroupVersion())
}

// resources lists what an API version serves, without subresources.
func (c *Client) resources(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	path := "/apis/" + version.String()
	if version.Group == "" {
		path = "/api/" + version.Version
	}
	var list metav1.APIResourceList
	err := c.getJSON(ctx, path, &list)
	return slices.DeleteFunc(list.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") }), err
}

func (c *Client) getJSON(ctx context.Context, path string, out any) error {
	body, err := c.kube.Get(ctx, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, out)
}

func namespaceOf(o *Object) string {
	if namespace := o.GetNamespace(); namespace != "" {
		return namespace
	}
	return metav1.NamespaceDefault
}

func text(fields map[string]any, path ...string) string {
	s, _, _ := unstructured.NestedString(fields, path...)
	return s
}

// condition returns the status and message of one of an object's conditions.
func condition(o *Object, kind string) (holds bool, message string) {
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	for _, c := range conditions {
		if c, ok := c.(map[string]any); ok && c["type"] == kind {
			return c["status"] == string(metav1.ConditionTrue), text(c, "message")
		}
	}
	return false, ""
}
