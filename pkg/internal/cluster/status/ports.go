package status

import (
	"net/netip"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Port is Count ports of this machine, from HostPort on, that lead to as many of a node.
type Port struct {
	Node                      string
	Address                   netip.Addr
	HostPort, NodePort, Count int
	Protocol                  string
	// Picked says that the user has asked for any free port.
	Picked bool `json:",omitempty"`
}

func (p Port) String() string {
	port := spec.Port{Address: p.Address, Host: p.HostPort, Node: p.NodePort, Count: p.Count, Protocol: p.Protocol}
	return port.HostSide() + " -> " + p.Node + ":" + port.NodeSide()
}

// PortsOf lists the ports that the user has asked the nodes to publish.
func PortsOf(p *profile.Profile) (ports []Port) {
	for _, n := range p.Nodes {
		mappings, _ := spec.Mappings(p, n.Index) // A start says what is wrong with them.
		for _, m := range mappings {
			ports = append(ports, Port{n.Name, m.Address, m.Host, m.Node, m.Count, m.Protocol, m.Pick != ""})
		}
	}
	return ports
}
