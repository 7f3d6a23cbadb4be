package profile

import (
	"maps"
	"slices"
)

// NodeSettings are what the user asks of one node. Each is in its canonical spelling.
type NodeSettings struct {
	Labels map[string]string `json:",omitempty"`
	// Taints are spelt as for kubectl taint.
	Taints []string `json:",omitempty"`
	// Ports and Mounts come on top of the profile's own.
	Ports  []string `json:",omitempty"`
	Mounts []string `json:",omitempty"`
}

// IsZero reports whether nothing is asked of the node.
func (s NodeSettings) IsZero() bool {
	return len(s.Labels)+len(s.Taints)+len(s.Ports)+len(s.Mounts) == 0
}

func (s NodeSettings) clone() NodeSettings {
	return NodeSettings{maps.Clone(s.Labels), slices.Clone(s.Taints), slices.Clone(s.Ports), slices.Clone(s.Mounts)}
}

// SetNode gives the node with this index its settings, whether or not there is such a node yet.
func (p *Profile) SetNode(index int, s NodeSettings) { p.ByNode = withNode(p.ByNode, index, s) }

// withNode keeps no entry that is empty, and no map without entries.
func withNode(all map[int]NodeSettings, index int, s NodeSettings) map[int]NodeSettings {
	if all == nil {
		all = map[int]NodeSettings{}
	}
	if all[index] = s.clone(); s.IsZero() {
		delete(all, index)
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// PortsOf are all that the user has asked the node with this index to publish.
func (p *Profile) PortsOf(index int) []string {
	if index != 0 {
		return p.ByNode[index].Ports
	}
	return slices.Concat(p.Ports, p.ByNode[0].Ports)
}

// MountsOf are all that the user shares with the node with this index.
func (p *Profile) MountsOf(index int) []string {
	return slices.Concat(p.Mounts, p.ByNode[index].Mounts)
}

// Sharing is the ports and folders of this machine that a cluster's nodes have. It belongs to
// the machine and not to what is in the cluster, and a node takes a new container when it changes.
type Sharing struct {
	Ports  []string `json:",omitempty"`
	Mounts []string `json:",omitempty"`
	// ByNode has no labels and no taints.
	ByNode map[int]NodeSettings `json:",omitempty"`
	Picked map[string]int       `json:",omitempty"`
}

// Sharing returns a copy.
func (p *Profile) Sharing() Sharing {
	s := Sharing{Ports: slices.Clone(p.Ports), Mounts: slices.Clone(p.Mounts), Picked: maps.Clone(p.Picked)}
	for index, node := range p.ByNode {
		s.ByNode = withNode(s.ByNode, index, NodeSettings{Ports: node.Ports, Mounts: node.Mounts})
	}
	return s
}

// Share replaces all of the profile's ports and mounts.
func (p *Profile) Share(s Sharing) {
	p.Ports, p.Mounts, p.Picked = slices.Clone(s.Ports), slices.Clone(s.Mounts), maps.Clone(s.Picked)
	for _, index := range slices.AppendSeq(slices.Collect(maps.Keys(p.ByNode)), maps.Keys(s.ByNode)) {
		node := p.ByNode[index]
		node.Ports, node.Mounts = s.ByNode[index].Ports, s.ByNode[index].Mounts
		p.SetNode(index, node)
	}
}

// Equal reports whether both ask for the same, whichever free ports have been picked.
func (s Sharing) Equal(other Sharing) bool {
	return slices.Equal(s.Ports, other.Ports) && slices.Equal(s.Mounts, other.Mounts) &&
		maps.EqualFunc(s.ByNode, other.ByNode, func(a, b NodeSettings) bool {
			return slices.Equal(a.Ports, b.Ports) && slices.Equal(a.Mounts, b.Mounts)
		})
}

// All lists the ports and mounts of all nodes.
func (s Sharing) All() (ports, mounts []string) {
	ports, mounts = slices.Clone(s.Ports), slices.Clone(s.Mounts)
	for _, index := range slices.Sorted(maps.Keys(s.ByNode)) {
		ports, mounts = append(ports, s.ByNode[index].Ports...), append(mounts, s.ByNode[index].Mounts...)
	}
	return ports, mounts
}
