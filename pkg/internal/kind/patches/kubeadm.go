package patches

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// The kinds of document that kind generates.
const (
	clusterKind = "ClusterConfiguration"
	initKind    = "InitConfiguration"
	joinKind    = "JoinConfiguration"
	kubeletKind = "KubeletConfiguration"
	proxyKind   = "KubeProxyConfiguration"
)

// kubeadm applies the cluster's patches, and then each node's.
func (t *translation) kubeadm() error {
	controlPlane, workers := t.nodes[:1], t.nodes[1:]
	documents, err := readDocuments("", t.cluster.KubeadmConfigPatches, t.cluster.KubeadmConfigPatchesJSON6902)
	if err == nil {
		err = t.applyDocuments(documents, map[string][]*node{
			clusterKind: t.nodes, proxyKind: t.nodes, kubeletKind: t.nodes, initKind: controlPlane, joinKind: workers,
		})
	}
	if err != nil {
		return err
	}
	for i, n := range t.nodes {
		documents, err := readDocuments(n.place, n.KubeadmConfigPatches, n.KubeadmConfigPatchesJSON6902)
		if err != nil {
			return err
		}
		// kubeadm hands the control plane's documents on to the whole cluster.
		self, own, other := []*node{n}, joinKind, initKind
		reach := map[string][]*node{kubeletKind: self}
		if i == 0 {
			reach, own, other = map[string][]*node{clusterKind: t.nodes, proxyKind: t.nodes, kubeletKind: t.nodes}, initKind, joinKind
		}
		// A node that is given only the other role's document can mean nothing but itself.
		if reach[own] = self; !slices.ContainsFunc(documents, func(d document) bool { return d.kind == own }) {
			reach[other] = self
		}
		if err := t.applyDocuments(documents, reach); err != nil {
			return err
		}
	}
	return nil
}

// generatedVersion is that of the documents which kind would give kubeadm.
func (t *translation) generatedVersion() string {
	if v, err := version.ParseGeneric(t.start.KubernetesVersion.Value); err == nil && v.Minor() < 36 {
		return "kubeadm.k8s.io/v1beta3"
	}
	return "kubeadm.k8s.io/v1beta4"
}

// applyDocuments takes the nodes that each kind of document reaches.
func (t *translation) applyDocuments(documents []document, reach map[string][]*node) (err error) {
	for _, d := range t.pickVersions(documents, t.generatedVersion()) {
		switch nodes, reaches := reach[d.kind]; {
		case !reaches || d.kind == proxyKind && t.noProxy:
			t.noEffect(strings.TrimSuffix(d.place+": "+d.kind, ": "))
		case d.kind == clusterKind:
			err = t.clusterFields(d.origin).read(d.fields)
		case d.kind == proxyKind:
			err = eachLeaf(d.fields, nil, func(path []string, v any) error {
				if mode, _ := v.(string); path[0] == "mode" {
					return t.setProxyMode(d.origin, mode)
				}
				return t.shared.set(d.origin, spec.FieldExtra(spec.KubeProxy, path, v))
			})
		default:
			for _, n := range nodes {
				if err == nil && d.kind == kubeletKind {
					err = eachLeaf(d.fields, nil, func(path []string, v any) error { return n.setKubeletField(d.origin, path, v) })
				} else if err == nil {
					err = t.nodeFields(d.origin, n).read(d.fields)
				}
			}
		}
		if err != nil {
			return at(d.place, err)
		}
	}
	return nil
}

func (n *node) setKubeletField(from origin, path []string, v any) error {
	e := spec.FieldExtra(spec.Kubelet, path, v)
	switch {
	case e.Key == "cgroupRoot" && v == "/kubelet", e.Key == "featureGates" && v == nil:
		return nil // The first is a detail of kind's own image.
	case path[0] == "featureGates" && len(path) == 2 && v != nil:
		// The cluster's gates are in the flag, which wins over the file.
		from.appends, e.Key, e.Value = true, "feature-gates", fmt.Sprint(path[1], "=", v)
	case e.Key != "address" && e.Key != "port":
		if err := spec.CheckKubeletField(path[0]); err != nil {
			return err
		}
	}
	return n.kubelet.set(from, e)
}
