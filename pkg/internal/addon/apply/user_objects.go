package apply

import (
	"context"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// userObjectOf finds an object that deleting a namespace or a CRD would take with
// it, and that is not the addon's to delete. It returns nil if there is none.
func (s *Set) userObjectOf(ctx context.Context, o *Object) (*Ref, error) {
	switch kindOf(o) {
	case kindCRD:
		return s.userObjectOfCRD(ctx, o)
	case kindNamespace:
		return s.userObjectOfNamespace(ctx, o.GetName())
	}
	return nil, nil
}

func (s *Set) userObjectOfCRD(ctx context.Context, crd *Object) (*Ref, error) {
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, v := range versions {
		// The stored version can be listed without the addon's conversion webhook.
		if v, ok := v.(map[string]any); ok && v["storage"] == true {
			version := schema.GroupVersion{Group: text(crd.Object, "spec", "group"), Version: text(v, "name")}
			return s.userObjectAmong(ctx, version.WithResource(text(crd.Object, "spec", "names", "plural")), "")
		}
	}
	return nil, nil
}

func (s *Set) userObjectOfNamespace(ctx context.Context, namespace string) (*Ref, error) {
	var groups metav1.APIGroupList
	if err := s.client.getJSON(ctx, "/apis", &groups); err != nil {
		return nil, err
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, g := range groups.Groups {
		versions = append(versions, schema.GroupVersion{Group: g.Name, Version: g.PreferredVersion.Version})
	}
	var found atomic.Pointer[Ref]
	g, ctx := group(ctx)
	for _, version := range versions {
		g.Go(func() error {
			resources, err := s.client.resources(ctx, version)
			if apierrors.IsServiceUnavailable(err) || apierrors.IsNotFound(err) {
				return nil // An aggregated API that is down, or a group that has just gone.
			}
			for _, r := range resources {
				if !r.Namespaced || !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "delete") || slices.Contains(bookkeeping, r.Name) {
					continue
				}
				userObject, err := s.userObjectAmong(ctx, version.WithResource(r.Name), namespace)
				if err != nil {
					return err
				}
				found.CompareAndSwap(nil, userObject)
			}
			return err
		})
	}
	err := g.Wait()
	return found.Load(), err
}

// bookkeeping are resources that programs write about themselves.
var bookkeeping = []string{"events", "leases", "endpoints"}

func (s *Set) userObjectAmong(ctx context.Context, resource schema.GroupVersionResource, namespace string) (*Ref, error) {
	list, err := s.client.kube.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	for _, o := range list.Items {
		if s.isUserObject(&o) {
			return &Ref{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}, nil
		}
	}
	return nil, nil
}

func (s *Set) isUserObject(o *Object) bool {
	kind, name := kindOf(o), o.GetName()
	automatic := (kind.Kind == "ServiceAccount" && name == "default") || (kind == kindConfigMap && name == "kube-root-ca.crt")
	switch {
	case holdsData(kind):
		return true
	case automatic || o.GetDeletionTimestamp() != nil:
		return false
	case kind.Group == "" || !isCustom(kind):
		// A dependent is judged by its owner, which is in the same namespace.
		return len(o.GetOwnerReferences()) == 0
	}
	return ownerOf(o) != s.addon
}
