package nodes

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// refuseIfHoldsData names the volumes that would go with the node.
func (d *deletion) refuseIfHoldsData(ctx context.Context) error {
	if d.Force {
		return nil
	}
	client, err := d.Kube()
	if err != nil {
		return err
	}
	volumes, err := list[corev1.PersistentVolume](ctx, client, kube.PersistentVolumes, "")
	if err != nil {
		return err
	}
	nodes, err := list[corev1.Node](ctx, client, kube.Nodes, "")
	if err != nil {
		return err
	}
	pods, err := list[corev1.Pod](ctx, client, kube.Pods, "spec.nodeName="+d.node.Name)
	if err != nil {
		return err
	}
	// A folder that the user shares with the nodes is not theirs to lose.
	hasFiles := func(path string) bool {
		return !layout.Within(path, spec.MountPoints(d.Profile.MountsOf(d.node.Index))...) && d.mayHaveFiles(ctx, path)
	}
	held := volumesOn(d.node.Name, nodes, volumes, hasFiles)
	if d.Profile.Driver.Can().OwnMachines { // An SSH host keeps all but dozekube's own folders.
		held = append(held, hostPathsOf(pods, hasFiles)...)
	}
	if len(held) > 0 {
		return fault.NodeHoldsData.New("node %s holds the data of %s", d.Name, strings.Join(held, ", "))
	}
	return nil
}

// mayHaveFiles is false only if the node says that nothing is at the path.
func (d *deletion) mayHaveFiles(ctx context.Context, path string) bool {
	conn, err := d.node.Conn(ctx)
	return err != nil || conn.Run(ctx, remote.Cmd{Script: "[ -z \"$(ls -A -- " + remote.Quote(path) + " 2>/dev/null)\" ]"}) != nil
}

// volumesOn names the claims, or for lack of one the volumes, whose data is on one node and no other.
func volumesOn(name string, nodes []corev1.Node, volumes []corev1.PersistentVolume, hasFiles func(path string) bool) (held []string) {
	// A node that Kubernetes has forgotten still has its disk.
	own := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	if i := slices.IndexFunc(nodes, func(n corev1.Node) bool { return n.Name == name }); i >= 0 {
		own = nodes[i]
	}
	for _, v := range volumes {
		allows := func(n corev1.Node) bool {
			if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
				return true
			}
			matches, _ := nodeaffinity.NewLazyErrorNodeSelector(v.Spec.NodeAffinity.Required).Match(&n) // The API server has checked the terms.
			return matches
		}
		elsewhere := slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Name != name && allows(n) })
		// A path that any node may serve has a copy of its own on each that ever did.
		onDisk := v.Spec.HostPath != nil && hasFiles(v.Spec.HostPath.Path) || v.Spec.Local != nil && hasFiles(v.Spec.Local.Path)
		switch claim := v.Spec.ClaimRef; {
		case !allows(own) || elsewhere && !onDisk:
		case claim != nil && v.Status.Phase != corev1.VolumeReleased:
			held = append(held, "PersistentVolumeClaim "+claim.Namespace+"/"+claim.Name)
		case onDisk || claim != nil:
			held = append(held, "PersistentVolume "+v.Name)
		}
	}
	slices.Sort(held)
	return held
}

// hostPathsOf names the data that pods keep on their node without a claim. What a DaemonSet keeps is about the node, and ends with it.
func hostPathsOf(pods []corev1.Pod, hasFiles func(path string) bool) (held []string) {
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "DaemonSet" {
			continue
		}
		for _, v := range pod.Spec.Volumes {
			if v.HostPath != nil && layout.IsData(path.Clean(v.HostPath.Path)) && hasFiles(v.HostPath.Path) {
				held = append(held, fmt.Sprintf("Pod %s/%s (%s)", pod.Namespace, pod.Name, v.HostPath.Path))
			}
		}
	}
	return held
}

func list[T any](ctx context.Context, client *kube.Client, resource schema.GroupVersionResource, fields string) ([]T, error) {
	var typed struct {
		Items []T `json:"items"`
	}
	all, err := client.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{FieldSelector: fields})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(all.UnstructuredContent(), &typed)
	}
	if err != nil {
		return nil, fault.ControlPlane.Wrap(err, "cannot read %s", resource.Resource)
	}
	return typed.Items, nil
}
