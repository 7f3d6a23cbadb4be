package apply

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// An addon's inventory is a ConfigMap in kube-system that lists its objects. An
// object is entered before it is made and struck out after it is gone, so an
// interrupted command loses track of nothing.
const (
	inventoryLabel = "dozekube.io/inventory"
	inventoryKey   = "objects.json"
)

// inventories are read once for each command, in one request.
type inventories struct {
	mu sync.Mutex
	// byAddon holds each inventory's JSON.
	byAddon map[string]string
}

func inventoryRef(addon string) Ref {
	return Ref{APIVersion: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: "dozekube-addon-" + addon}
}

// Installed names the addons that have objects in the cluster.
func (c *Client) Installed(ctx context.Context) ([]string, error) {
	c.inventories.mu.Lock()
	defer c.inventories.mu.Unlock()
	if c.inventories.byAddon == nil {
		err := retryTransient(ctx, func(ctx context.Context) error {
			list, err := c.at(inventoryRef("")).List(ctx, metav1.ListOptions{LabelSelector: inventoryLabel})
			if err != nil {
				return err
			}
			c.inventories.byAddon = map[string]string{}
			for _, item := range list.Items {
				// A copy under another name is not an inventory.
				if addon := item.GetLabels()[inventoryLabel]; item.GetName() == inventoryRef(addon).Name {
					c.inventories.byAddon[addon] = text(item.Object, "data", inventoryKey)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.inventories.byAddon)), func(name string) bool { return name == Core }), nil
}

func (c *Client) inventory(ctx context.Context, addon string) ([]Ref, error) {
	if _, err := c.Installed(ctx); err != nil {
		return nil, err
	}
	c.inventories.mu.Lock()
	stored, ok := c.inventories.byAddon[addon]
	c.inventories.mu.Unlock()
	if !ok {
		return nil, nil
	}
	var refs []Ref
	if err := json.Unmarshal([]byte(stored), &refs); err != nil {
		ref := inventoryRef(addon)
		return nil, fault.AddonFailed.Wrap(err, "%s is damaged", ref).
			Next("Delete it, then enable the addon again to rebuild it.")
	}
	return refs, nil
}

// setInventory writes nothing if nothing changed, and deletes an empty inventory.
func (c *Client) setInventory(ctx context.Context, addon string, refs []Ref) error {
	content := ""
	if len(refs) > 0 {
		data, err := json.Marshal(refs)
		if err != nil {
			return err
		}
		content = string(data)
	}
	c.inventories.mu.Lock()
	stored := c.inventories.byAddon[addon]
	c.inventories.mu.Unlock()
	if stored == content {
		return nil
	}

	ref := inventoryRef(addon)
	err := retryTransient(ctx, func(ctx context.Context) error {
		if content == "" {
			return ignoreNotFound(c.at(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{}))
		}
		_, err := c.at(ref).Apply(ctx, ref.Name, &Object{Object: map[string]any{
			"apiVersion": ref.APIVersion,
			"kind":       ref.Kind,
			"metadata":   map[string]any{"name": ref.Name, "labels": map[string]any{inventoryLabel: addon}},
			"data":       map[string]any{inventoryKey: content},
		}}, applyOptions)
		if apierrors.IsNotFound(err) {
			return notYet{err} // A new API server makes kube-system just after it starts to answer.
		}
		return err
	})
	if err != nil {
		return err
	}
	c.inventories.mu.Lock()
	defer c.inventories.mu.Unlock()
	if content == "" {
		delete(c.inventories.byAddon, addon)
	} else {
		c.inventories.byAddon[addon] = content
	}
	return nil
}

// without returns the refs that are not among others.
func without(refs, others []Ref) []Ref {
	return slices.DeleteFunc(slices.Clone(refs), func(r Ref) bool { return slices.ContainsFunc(others, r.same) })
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
