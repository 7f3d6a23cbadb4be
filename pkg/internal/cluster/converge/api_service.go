package converge

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// followAPIPort points the Service "kubernetes" at the API server's port.
// The API server writes the port once, and would leave pods calling the old one after a change.
func (c *run) followAPIPort(ctx context.Context) error {
	if !c.onTrial() {
		return nil
	}
	client, err := c.Kube()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	for _, field := range []struct {
		resource schema.GroupVersionResource
		path     string
	}{
		{kube.Services, "/spec/ports/0/targetPort"},
		{schema.GroupVersionResource{Version: "v1", Resource: "endpoints"}, "/subsets/0/ports/0/port"},
		{schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}, "/ports/0/port"},
	} {
		patch := fmt.Appendf(nil, `[{"op": "replace", "path": %q, "value": %d}]`, field.path, c.Profile.Network().APIPort)
		err := kube.Retry(ctx, func(ctx context.Context) error {
			_, err := client.Dynamic.Resource(field.resource).Namespace(metav1.NamespaceDefault).Patch(ctx, "kubernetes", types.JSONPatchType, patch, metav1.PatchOptions{})
			if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
				return nil // The API server has yet to write the port, and will write the right one.
			}
			return err
		})
		if err != nil {
			return fault.ControlPlane.Wrap(err, "cannot set up Kubernetes")
		}
	}
	return nil
}
