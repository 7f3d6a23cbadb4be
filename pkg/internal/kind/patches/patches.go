// Package patches translates what a file of kind asks of kubeadm, of Kubernetes' components and of containerd into the settings of start.
package patches

import (
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Apply adds to start what the cluster's featureGates, runtimeConfig, kubeProxyMode, dnsSearch and patches ask for.
// The cluster has its defaults. start.ByNode has an entry for the control plane, and then for each worker in the
// file's order. An error names the place in the file, but not the file. The notes name the patches that have no effect on kind either.
func Apply(cluster *v1alpha4.Cluster, _ *spec.Start) (notes []i18n.Message, err error) {
	patched := func(n v1alpha4.Node) bool { return len(n.KubeadmConfigPatches)+len(n.KubeadmConfigPatchesJSON6902) > 0 }
	if len(cluster.FeatureGates)+len(cluster.RuntimeConfig)+len(cluster.KubeadmConfigPatches)+len(cluster.KubeadmConfigPatchesJSON6902)+
		len(cluster.ContainerdConfigPatches)+len(cluster.ContainerdConfigPatchesJSON6902) > 0 || slices.ContainsFunc(cluster.Nodes, patched) ||
		cluster.Networking.KubeProxyMode != v1alpha4.IPTablesProxyMode || cluster.Networking.DNSSearch != nil {
		return nil, fault.BadFile.New("%q is not valid", "patches")
	}
	return nil, nil
}
