package apply

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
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
	// packedKey, under binaryData, takes the place of inventoryKey in an inventory of more than maxPlainBytes.
	packedKey     = inventoryKey + ".gz"
	maxPlainBytes = 256 << 10
	// maxUnpackedBytes is more than any inventory that fits its ConfigMap needs.
	maxUnpackedBytes = 64 << 20
)

// entry is one object of an inventory.
type entry struct {
	Ref
	// Completed is the digest with which a Job that deletes itself has completed.
	Completed string `json:"completed,omitempty"`
}

// stored is an inventory as its ConfigMap holds it. It is empty if there is none.
type stored struct {
	// plain is JSON, and packed is JSON in gzip and base64. One of them is empty.
	plain, packed string
}

func store(entries []entry) (stored, error) {
	if len(entries) == 0 {
		return stored{}, nil
	}
	data, err := json.Marshal(entries)
	if err != nil || len(data) <= maxPlainBytes {
		return stored{plain: string(data)}, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil {
		return stored{}, err
	}
	if err := w.Close(); err != nil {
		return stored{}, err
	}
	if packed.Len() > corev1.MaxSecretSize {
		return stored{}, fault.AddonFailed.New("the names of %d objects take more than 1 MiB when compressed", len(entries)).
			Next("Split the addon in two.")
	}
	return stored{packed: base64.StdEncoding.EncodeToString(packed.Bytes())}, nil
}

func (s stored) entries() (entries []entry, err error) {
	var content io.Reader = strings.NewReader(s.plain)
	if s.packed != "" {
		if content, err = gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(s.packed))); err != nil {
			return nil, err
		}
	}
	data, err := io.ReadAll(io.LimitReader(content, maxUnpackedBytes))
	if err == nil {
		err = json.Unmarshal(data, &entries)
	}
	return entries, err
}

// inventories are read once for each command, in one request.
type inventories struct {
	mu      sync.Mutex
	byAddon map[string]stored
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
			c.inventories.byAddon = map[string]stored{}
			for _, item := range list.Items {
				// A copy under another name is not an inventory.
				if addon := item.GetLabels()[inventoryLabel]; item.GetName() == inventoryRef(addon).Name {
					c.inventories.byAddon[addon] = stored{text(item.Object, "data", inventoryKey), text(item.Object, "binaryData", packedKey)}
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

func (c *Client) inventory(ctx context.Context, addon string) ([]entry, error) {
	if _, err := c.Installed(ctx); err != nil {
		return nil, err
	}
	c.inventories.mu.Lock()
	content, ok := c.inventories.byAddon[addon]
	c.inventories.mu.Unlock()
	if !ok {
		return nil, nil
	}
	entries, err := content.entries()
	if err != nil {
		return nil, fault.AddonFailed.Wrap(err, "%s is damaged", inventoryRef(addon)).
			Next("Delete it, then enable the addon again to rebuild it.")
	}
	return entries, nil
}

// setInventory writes nothing if nothing changed, and deletes an empty inventory.
func (s *Set) setInventory(ctx context.Context, entries []entry) error {
	c := s.client
	content, err := store(entries)
	if err != nil {
		return err
	}
	c.inventories.mu.Lock()
	old := c.inventories.byAddon[s.addon]
	c.inventories.mu.Unlock()
	if old == content {
		return nil
	}

	ref := inventoryRef(s.addon)
	configMap := &Object{Object: map[string]any{
		"apiVersion": ref.APIVersion,
		"kind":       ref.Kind,
		"metadata":   map[string]any{"name": ref.Name, "labels": map[string]any{inventoryLabel: s.addon}},
	}}
	if content.packed != "" {
		child(configMap.Object, "binaryData")[packedKey] = content.packed
	} else {
		child(configMap.Object, "data")[inventoryKey] = content.plain
	}
	err = s.write(ctx, false, func(ctx context.Context) error {
		if len(entries) == 0 {
			return ignoreNotFound(c.at(ref).Delete(ctx, ref.Name, metav1.DeleteOptions{}))
		}
		_, err := c.at(ref).Apply(ctx, ref.Name, configMap, applyOptions)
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
	if len(entries) == 0 {
		delete(c.inventories.byAddon, s.addon)
	} else {
		c.inventories.byAddon[s.addon] = content
	}
	return nil
}

// record makes the inventory the members and what is left of earlier renderings.
func (s *Set) record(ctx context.Context) error {
	entries := make([]entry, len(s.members))
	for i, m := range s.members {
		entries[i].Ref = m.Ref
		if m.completed {
			entries[i].Completed = m.digest()
		}
	}
	for _, m := range s.taken {
		entries = append(entries, entry{Ref: m.Ref})
	}
	return s.setInventory(ctx, append(entries, s.dropped...))
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
