// Package patches translates what a file of kind asks of kubeadm, of Kubernetes' components and of containerd into the settings of start.
package patches

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// translation is one file's.
type translation struct {
	cluster *v1alpha4.Cluster
	start   *spec.Start
	// nodes has the control plane first.
	nodes []*node
	// shared is for all components but the kubelets.
	shared settings
	// noProxy is set once anything has turned kube-proxy off.
	noProxy bool
	notes   []i18n.Message
}

type node struct {
	v1alpha4.Node
	// place is the start of the places of its keys.
	place   string
	kubelet settings
	asked   *profile.NodeSettings
}

// Apply adds to start what the cluster's featureGates, runtimeConfig, kubeProxyMode, dnsSearch and patches ask for.
// The cluster has its defaults. start.ByNode has an entry for the control plane, and then for each worker in the
// file's order. An error names the place in the file, but not the file. The notes name the patches that have no effect on kind either.
func Apply(cluster *v1alpha4.Cluster, start *spec.Start) (notes []i18n.Message, err error) {
	t := &translation{cluster: cluster, start: start}
	for i, n := range cluster.Nodes {
		at := len(t.nodes)
		if n.Role == v1alpha4.ControlPlaneRole {
			at = 0
		}
		t.nodes = slices.Insert(t.nodes, at, &node{Node: n, place: fmt.Sprintf("nodes[%d].", i)})
	}
	if len(start.ByNode.Value) == 0 {
		start.ByNode = given("nodes", make([]profile.NodeSettings, len(t.nodes)))
	}
	for i, n := range t.nodes {
		n.asked = &start.ByNode.Value[i]
	}
	for _, step := range []func() error{t.featureGates, t.proxyMode, t.dnsSearch, t.mountedKeys, t.kubeadm, t.runtimeConfig, t.containerd, t.markNodes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	extend(&start.Tuning.ExtraConfig, "kubeadmConfigPatches", slices.Concat(t.shared.texts(), t.kubeletTexts())...)
	return slices.CompactFunc(t.notes, func(a, b i18n.Message) bool { return a.String() == b.String() }), nil
}

func given[T any](place string, v T) spec.Given[T] {
	return spec.Given[T]{Value: v, Name: place, Source: spec.FromFile}
}

func extend(list *spec.Given[[]string], place string, items ...string) {
	if len(items) > 0 {
		*list = given(place, slices.Concat(list.Value, items))
	}
}

// at puts a place in front of an error, if there is one.
func at(place string, err error) error {
	if err == nil {
		return nil
	}
	return fault.BadFile.Wrap(err, "%s", place)
}

func (t *translation) noEffect(place string) {
	t.notes = append(t.notes, i18n.M("%s has no effect, here or with kind", place))
}

func (t *translation) featureGates() error {
	for _, name := range slices.Sorted(maps.Keys(t.cluster.FeatureGates)) {
		gate, err := spec.ParseFeatureGate(fmt.Sprintf("%s=%t", name, t.cluster.FeatureGates[name]))
		if err != nil {
			return at("featureGates", err)
		}
		extend(&t.start.Tuning.FeatureGates, "featureGates", gate)
	}
	return nil
}

// runtimeConfig goes before the flag of a patch, which adds to it.
func (t *translation) runtimeConfig() error {
	var pairs []string
	for _, api := range slices.Sorted(maps.Keys(t.cluster.RuntimeConfig)) {
		pairs = append(pairs, api+"="+t.cluster.RuntimeConfig[api])
	}
	if pairs == nil {
		return nil
	}
	var first settings
	err := first.set(origin{place: "runtimeConfig"}, spec.Extra{Component: spec.APIServer, Key: "runtime-config", Value: strings.Join(pairs, ",")})
	t.shared = append(first, t.shared...)
	return at("runtimeConfig", err)
}

func (t *translation) proxyMode() error {
	const place = "networking.kubeProxyMode"
	return at(place, t.setProxyMode(origin{place: place}, string(t.cluster.Networking.KubeProxyMode)))
}

func (t *translation) setProxyMode(from origin, mode string) error {
	e := spec.Extra{Component: spec.KubeProxy, Key: "mode", Value: mode}
	switch t.noProxy = mode == spec.ProxyNone; mode {
	case spec.ProxyIPTables, "":
		t.shared.take(e.Name())
		return nil
	case spec.ProxyNFTables, spec.ProxyNone:
		return t.shared.set(from, e)
	case spec.ProxyIPVS:
		return fault.BadFile.New("a container node lacks the program ipset, which the mode ipvs needs").Next("Use %s instead.", spec.ProxyNFTables)
	}
	return fault.BadFile.New("%q is not valid", mode).Next("Use one of: %s", "iptables, nftables, none")
}

func (t *translation) dnsSearch() error {
	const place = "networking.dnsSearch"
	list := t.cluster.Networking.DNSSearch
	if list == nil {
		return nil
	}
	domains := strings.Fields(strings.Join(*list, " "))
	if len(domains) == 0 {
		domains = []string{spec.NoSearch}
	}
	for _, text := range domains {
		domain, err := spec.ParseSearchDomain(text)
		if err != nil {
			return at(place, err)
		}
		extend(&t.start.Tuning.DNSSearch, place, domain)
	}
	return nil
}

// kubeletTexts name a node only in what the nodes do not all have.
func (t *translation) kubeletTexts() (texts []string) {
	holders := map[string]int{}
	for _, n := range t.nodes {
		for _, s := range n.kubelet {
			holders[fmt.Sprint(s.extras)]++
		}
	}
	for i, n := range t.nodes {
		for _, s := range n.kubelet {
			everywhere := holders[fmt.Sprint(s.extras)] == len(t.nodes)
			for _, e := range s.extras {
				if !everywhere {
					e.Node = i + 1
				}
				if !everywhere || i == 0 {
					texts = append(texts, e.String())
				}
			}
		}
	}
	return texts
}
