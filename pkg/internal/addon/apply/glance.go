package apply

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Glance is Survey for a caller that only shows the edits. It goes by the server's cache, which may be a
// moment behind, and reads in full only the objects that another program has written to.
func (s *Set) Glance(ctx context.Context, applied []*Object) (*Survey, error) {
	return s.surveyStamped(ctx, applied, func(ctx context.Context, ref Ref) (*Object, error) {
		if !scales(ref.groupKind()) && s.client.untouched(ctx, ref.resource())[ref.Namespace+"/"+ref.Name] {
			return nil, nil
		}
		return s.client.get(ctx, ref)
	})
}

// untouched has the NAMESPACE/NAME of the addons' objects that only dozekube has written to. It
// asks once for each resource. If it cannot, the objects are read one by one, which says why.
func (c *Client) untouched(ctx context.Context, resource schema.GroupVersionResource) map[string]bool {
	list, _ := c.glances.LoadOrStore(resource, sync.OnceValue(func() map[string]bool {
		client, err := metadata.NewForConfigAndClient(c.kube.Config, c.kube.HTTP)
		if err != nil {
			return nil
		}
		all, err := client.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: layout.AddonLabel, ResourceVersion: "0"})
		if err != nil {
			return nil
		}
		untouched := map[string]bool{}
		for _, o := range all.Items {
			untouched[o.Namespace+"/"+o.Name] = !slices.ContainsFunc(o.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
				return e.Subresource != "status" && e.Manager != applyOptions.FieldManager
			})
		}
		return untouched
	}))
	return list.(func() map[string]bool)()
}
