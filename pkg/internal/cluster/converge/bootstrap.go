package converge

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
)

// A new API server listens, idles for a second, and then creates its default roles and bindings one by one.
// They are the same in every cluster of a version. So the first such cluster leaves a copy in the cache, and
// later ones get them during that second. The API server still checks each, and adds whatever is missing.

// defaultRoles holds objects by their resource.
type defaultRoles map[string][]map[string]any

func rbac(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: resource}
}

// defaultRolesFile is empty for a cluster that has objects already, or flags that may change the roles.
func (c *run) defaultRolesFile() string {
	if c.occasion != Creation || c.Profile.Tuning.ChangesComponents() {
		return ""
	}
	return filepath.Join(c.Dirs.Cache, "default-roles", c.Profile.KubernetesVersion+".json")
}

// createDefaultRoles only saves time, so it gives up at any failure. It reports whether the roles are there.
func (c *run) createDefaultRoles(ctx context.Context, client *kube.Client) bool {
	var roles defaultRoles
	if data, err := os.ReadFile(c.defaultRolesFile()); err != nil || json.Unmarshal(data, &roles) != nil {
		return false
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for resource, objects := range roles {
		for _, object := range objects {
			group.Go(func() error {
				_, err := client.Dynamic.Resource(rbac(resource)).Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{FieldManager: "kube-apiserver"})
				return err
			})
		}
	}
	err := group.Wait()
	if err != nil {
		c.UI.Trace("default roles: " + err.Error())
	}
	return err == nil
}

// keepDefaultRoles must run before the controller manager, which fills the aggregated roles.
func (c *run) keepDefaultRoles(ctx context.Context, client *kube.Client) {
	file := c.defaultRolesFile()
	if file == "" {
		return
	}
	err := cache.Fill(ctx, []string{file}, func() error {
		roles := defaultRoles{}
		for _, resource := range []string{"clusterroles", "clusterrolebindings"} {
			list, err := client.Dynamic.Resource(rbac(resource)).List(ctx, metav1.ListOptions{LabelSelector: "kubernetes.io/bootstrapping=rbac-defaults"})
			if err != nil {
				return err
			}
			for _, item := range list.Items {
				item.Object["metadata"] = map[string]any{"name": item.GetName(), "labels": item.GetLabels(), "annotations": item.GetAnnotations()}
				roles[resource] = append(roles[resource], item.Object)
			}
		}
		return cache.Write(file, func(w io.Writer) error { return json.NewEncoder(w).Encode(roles) })
	})
	if err != nil {
		c.UI.Trace("default roles: " + err.Error())
	}
}
