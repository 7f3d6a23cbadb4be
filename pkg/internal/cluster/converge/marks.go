package converge

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// marksAnnotation holds the marks that dozekube has given a node, so that it takes off no others.
const marksAnnotation = "dozekube.io/marks"

// marks are labels and taints of a node.
type marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

func (m marks) isEmpty() bool { return len(m.Labels)+len(m.Taints) == 0 }

// markNodes gives their marks to the nodes that are to have some, or else takes them off those that are not.
func (c *run) markNodes(ctx context.Context, marked bool) error {
	return c.await(ctx, setup.Units, func(ctx context.Context, client *kube.Client) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, n := range c.Nodes {
			settings := c.Profile.ByNode[n.Index]
			taints, err := spec.ParseTaints(settings.Taints)
			if want := (marks{settings.Labels, taints}); err != nil {
				return err
			} else if want.isEmpty() != marked {
				group.Go(func() error { return c.markNode(ctx, client, n.Name, want) })
			}
		}
		return group.Wait()
	})
}

func (c *run) markNode(ctx context.Context, client *kube.Client, name string, want marks) error {
	// Others write to a new node often, so the patch is for the version that it was made from.
	err := kube.Retry(ctx, func(ctx context.Context) error {
		var node *corev1.Node
		err := kube.Until(ctx, client, kube.Nodes, "", named(name), func(all []*corev1.Node) (bool, error) {
			if len(all) > 0 {
				node = all[0]
			}
			return node != nil, nil
		})
		if err != nil {
			return err
		}
		patch, putBack := want.patchFor(node)
		if patch == nil {
			return nil
		}
		if _, err := client.Dynamic.Resource(kube.Nodes).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		for _, mark := range putBack {
			c.UI.Info("Node %s has %s again, as its cluster file says.", name, mark)
		}
		return nil
	})
	if err != nil {
		return fault.Node.Wrap(err, "node %s did not become ready", name)
	}
	return nil
}

// patchFor is nil if the node is as it should be. putBack are the marks that someone else had changed or taken off.
func (m marks) patchFor(node *corev1.Node) (patch []byte, putBack []string) {
	var given marks
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &given) // Without a record, none is known to be ours.

	labels := map[string]any{}
	for key, value := range given.Labels {
		if _, wanted := m.Labels[key]; !wanted && node.Labels[key] == value {
			labels[key] = nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if value, has := node.Labels[key]; !has || value != m.Labels[key] {
			labels[key] = m.Labels[key]
			if was, ours := given.Labels[key]; ours && was == m.Labels[key] {
				putBack = append(putBack, key+"="+was)
			}
		}
	}

	holds := func(taints []corev1.Taint, taint corev1.Taint) bool {
		return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.ToString() == taint.ToString() })
	}
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		replaced := slices.ContainsFunc(m.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		return !holds(m.Taints, taint) && (replaced || holds(given.Taints, taint))
	})
	for _, taint := range m.Taints {
		if !holds(taints, taint) {
			if taints = append(taints, taint); holds(given.Taints, taint) {
				putBack = append(putBack, taint.ToString())
			}
		}
	}

	var record *string
	if text, _ := json.Marshal(m); !m.isEmpty() {
		record = new(string(text))
	}
	had, recorded := node.Annotations[marksAnnotation]
	if len(labels) == 0 && reflect.DeepEqual(taints, node.Spec.Taints) && (record == nil && !recorded || record != nil && *record == had) {
		return nil, nil
	}
	patch, _ = json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "labels": labels, "annotations": map[string]any{marksAnnotation: record}},
		"spec":     map[string]any{"taints": taints},
	})
	return patch, putBack
}
