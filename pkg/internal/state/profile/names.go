package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Names are those that the user has chosen in place of the ones that follow from the profile's name.
type Names struct {
	// Context is the cluster's name in the kubeconfig.
	Context string `json:",omitempty"`
	// NodePrefix has the nodes named by their roles, as PREFIX-control-plane, PREFIX-worker and PREFIX-worker2.
	NodePrefix string `json:",omitempty"`
}

// ContextName is the cluster's name in the kubeconfig.
func (p *Profile) ContextName() string { return cmp.Or(p.Names.Context, p.Name) }

// NodeName is the name of the node with the given index.
func (p *Profile) NodeName(index int) string {
	switch prefix := p.Names.NodePrefix; {
	case prefix == "" && index == 0:
		return p.Name
	case prefix == "":
		return fmt.Sprintf("%s-m%02d", p.Name, index+1)
	case index == 0:
		return prefix + "-" + string(ControlPlane)
	case index == 1:
		return prefix + "-" + string(Worker)
	default:
		return fmt.Sprintf("%s-%s%d", prefix, Worker, index)
	}
}

// isDomain reports whether a name is labels with dots between them.
func isDomain(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return !isLabel(part) })
}
