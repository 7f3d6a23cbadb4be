package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// networkScripts are the files that the template "network" gives, one for each family.
var networkScripts = map[layout.Family]string{layout.IPv4: "network", layout.IPv6: "network6"}

// only is the data as it would be if the cluster had just this one of its families.
func (d templateData) only(family layout.Family) templateData {
	d.PodCIDR, d.ServiceCIDR = layout.RangesOf(d.PodCIDR.Of(family)), layout.RangesOf(d.ServiceCIDR.Of(family))
	d.Node.IP, d.Peers = d.Node.Address(family), slices.Clone(d.Peers)
	for i := range d.Peers {
		d.Peers[i].IP = d.Peers[i].Address(family)
	}
	return d
}

// NetworkScripts names the node's.
func (d templateData) NetworkScripts() (names []string) {
	for _, family := range d.Families() {
		names = append(names, networkScripts[family])
	}
	return names
}

// NodeIPs is the node's addresses as the kubelet takes them.
func (d templateData) NodeIPs() string { return strings.Join(d.Profile.Addresses(d.Node), ",") }

// NodeMasks are the controller manager's flags for each range whose nodes do not get its default of a /24 or a /64.
func (d templateData) NodeMasks() (flags []string) {
	for _, pods := range d.PodCIDR.All() {
		family := layout.FamilyOf(pods.Addr())
		if bits := layout.NodeBits(pods); bits != layout.NodeBits(layout.DefaultPods.Of(family)) {
			flags = append(flags, fmt.Sprintf("node-cidr-mask-size-%s=%d", family, bits))
		}
	}
	return flags
}

// isBridged reports whether the nodes run the bridge between IPv4 and IPv6.
func isBridged(p *profile.Profile) bool {
	return p.Driver.Can().OwnMachines && p.Network().Families()[0] == layout.IPv6
}

// BridgedPorts are those that the engine publishes for the node, but for sshd's and the API server's, which have IPv4.
func (d templateData) BridgedPorts() (ports []string, err error) {
	asked, err := spec.Mappings(d.Profile, d.Node.Index)
	for _, m := range asked {
		ports = append(ports, m.NodeSide())
	}
	for port := range maps.Keys(d.Profile.Published) {
		if d.Node.Index == 0 {
			ports = append(ports, fmt.Sprint(port, "/tcp"))
		}
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port string) bool { return port == "22/tcp" || port == fmt.Sprint(d.APIPort, "/tcp") }), err
}

// names are those by which a certificate knows the node.
func (n Node) names(more ...string) []string {
	return slices.DeleteFunc(append([]string{n.Name, n.IP, n.OtherIP}, more...), func(name string) bool { return name == "" })
}
