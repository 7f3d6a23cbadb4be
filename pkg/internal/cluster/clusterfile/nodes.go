package clusterfile

import (
	"maps"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Nodes is the key nodes: a number, or a list with an entry for each node.
type Nodes struct {
	count Text
	// list is for a file that is written, and node is the value in one that is read.
	list []Node
	node *yaml.Node
}

// Node is one entry of nodes.
type Node struct {
	Labels map[string]Text `yaml:"labels,omitempty" doc:"Labels for the node."`
	Taints []Text          `yaml:"taints,omitempty" doc:"Taints for the node, as KEY=VALUE:EFFECT or KEY:EFFECT."`
	Ports  []Text          `yaml:"ports,omitempty" doc:"Ports of this node to publish, as HOST:NODE. A HOST of 0 picks a free port."`
	Mounts []Text          `yaml:"mounts,omitempty" doc:"Folders to share with this node alone, as HOST:NODE."`
}

// String is what --nodes takes.
func (n Nodes) String() string { return string(n.count) }

// IsZero leaves the key out of a file that is written.
func (n Nodes) IsZero() bool { return n.count == "" && n.list == nil }

// UnmarshalYAML leaves the value to readNodes.
func (n *Nodes) UnmarshalYAML(node *yaml.Node) error {
	n.node = node
	return nil
}

// MarshalYAML writes the list if there is one.
func (n Nodes) MarshalYAML() (any, error) {
	if n.list != nil {
		return n.list, nil
	}
	return n.count.MarshalYAML()
}

// ByNode is what the file asks of each node. f may be nil.
func (f *File) ByNode() spec.Given[[]profile.NodeSettings] {
	if f == nil || f.byNode == nil {
		return spec.Given[[]profile.NodeSettings]{Name: "nodes"}
	}
	return spec.Given[[]profile.NodeSettings]{Value: f.byNode, Name: f.Setting("nodes").Label, Source: spec.FromFile}
}

func (f *File) readNodes() error {
	value := f.Nodes.node
	switch f.Nodes.node = nil; {
	case value == nil:
		return nil
	case value.Kind == yaml.ScalarNode:
		f.Nodes.count = Text(value.Value)
		return nil
	case value.Kind != yaml.SequenceNode:
		return f.at(fault.BadFile.New("expected a number, or a list with an entry for each node"), "nodes")
	}
	f.Nodes.count = Text(strconv.Itoa(len(value.Content)))
	for _, item := range value.Content {
		var entry Node
		if err := textfile.UnmarshalNode(f.name, item, &entry); err != nil {
			return err
		}
		settings, keys, err := f.readNode(entry)
		if err != nil {
			return textfile.At(f.name, lineIn(item, keys...), err)
		}
		f.byNode = append(f.byNode, settings)
	}
	return nil
}

// readNode also returns the keys that lead to a fault.
func (f *File) readNode(entry Node) (s profile.NodeSettings, keys []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(entry.Labels)) {
		if err := spec.CheckLabel(key, string(entry.Labels[key])); err != nil {
			return s, []string{"labels", key}, err
		}
	}
	s.Labels = convertValues[string](entry.Labels)
	taints, err := spec.ParseTaints(convert[string](entry.Taints))
	if err != nil {
		return s, []string{"taints"}, err
	}
	for _, taint := range taints {
		s.Taints = append(s.Taints, taint.ToString())
	}
	for _, text := range entry.Ports {
		port, err := spec.ParseAskedPort(string(text))
		if err != nil {
			return s, []string{"ports"}, err
		}
		s.Ports = append(s.Ports, port.String())
	}
	for _, text := range entry.Mounts {
		mount, err := spec.ParseMount(f.resolve(string(text)))
		if err != nil {
			return s, []string{"mounts"}, err
		}
		s.Mounts = append(s.Mounts, mount.String())
	}
	for _, list := range [][]string{s.Taints, s.Ports, s.Mounts} {
		slices.Sort(list)
	}
	return s, nil, nil
}

// nodes is a list only if some node has settings of its own.
func (e *Exporter) nodes() (nodes Nodes) {
	p, count := e.Profile, len(e.Profile.Nodes)
	if p.Driver.Can().OwnMachines {
		nodes.count = unlessZero(count)
	}
	indexes := spec.NodeIndexes(p, count)
	if !slices.ContainsFunc(indexes, func(index int) bool { return !p.ByNode[index].IsZero() }) {
		return nodes
	}
	for _, index := range indexes {
		s := p.ByNode[index]
		nodes.list = append(nodes.list, Node{convertValues[Text](s.Labels), convert[Text](s.Taints), convert[Text](s.Ports), e.mounts(s.Mounts)})
	}
	return nodes
}

// nodeFacts go by the nodes' names, which the user knows better than their places in the list.
func (e *Exporter) nodeFacts(facts map[string]fact) {
	for index, s := range e.Profile.ByNode {
		name := e.Profile.NodeName(index)
		if at := slices.IndexFunc(e.Profile.Nodes, func(n profile.Node) bool { return n.Index == index }); at >= 0 {
			name = e.Profile.Nodes[at].Name
		}
		prefix := "nodes." + name + "."
		for key, value := range s.Labels {
			facts[prefix+"labels."+key] = quoted(value)
		}
		facts[prefix+"taints"], facts[prefix+"ports"], facts[prefix+"mounts"] = joined(s.Taints), joined(s.Ports), joined(s.Mounts)
	}
}

func convert[To, From ~string](items []From) (converted []To) {
	for _, item := range items {
		converted = append(converted, To(item))
	}
	return converted
}

func convertValues[To, From ~string](values map[string]From) map[string]To {
	converted := make(map[string]To, len(values))
	for key, value := range values {
		converted[key] = To(value)
	}
	return converted
}
