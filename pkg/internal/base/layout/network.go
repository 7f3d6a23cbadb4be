package layout

import (
	"cmp"
	"net/netip"
)

// MinikubeHostAlias is HostAlias as manifests written for minikube spell it.
const MinikubeHostAlias = "host.minikube.internal"

// The secure ports of the controller manager and the scheduler.
const (
	ControllerManagerPort = 10257
	SchedulerPort         = 10259
)

// BridgedDNSPort is where a container node that has IPv6 first passes lookups on to its own name servers.
const BridgedDNSPort = 10253

// The ranges of a cluster that has chosen none.
var (
	DefaultPods     = Ranges{netip.MustParsePrefix(PodCIDR), netip.MustParsePrefix("fd00:10:244::/56")}
	DefaultServices = Ranges{netip.MustParsePrefix(ServiceCIDR), netip.MustParsePrefix("fd00:10:96::/112")}
)

// Network is the part of a cluster's network that the user may choose.
type Network struct {
	APIPort int
	// ServiceCIDR decides which families the cluster has, and which of two comes first. PodCIDR follows it.
	PodCIDR, ServiceCIDR Ranges
	DNSDomain            string
}

// OrDefaults fills in what is not chosen.
func (n Network) OrDefaults() Network {
	filled := Network{
		APIPort:     cmp.Or(n.APIPort, APIPort),
		ServiceCIDR: cmp.Or(n.ServiceCIDR, RangesOf(DefaultServices.Of(IPv4))),
		DNSDomain:   cmp.Or(n.DNSDomain, DNSDomain),
	}
	for i, family := range filled.Families() {
		filled.PodCIDR[i] = cmp.Or(n.PodCIDR.Of(family), DefaultPods.Of(family))
	}
	return filled
}

// Family is the value of --ip-family.
func (n Network) Family() Family { return n.ServiceCIDR.Family() }

// Families lists IPv4, IPv6 or both. Nodes, pods and Services have an address of the first before any other.
func (n Network) Families() (families []Family) {
	for _, services := range n.ServiceCIDR.All() {
		families = append(families, FamilyOf(services.Addr()))
	}
	return families
}

// Inside lists the ranges of pods and of Services, which no network of a node may use.
func (n Network) Inside() []netip.Prefix { return append(n.PodCIDR.All(), n.ServiceCIDR.All()...) }

// APIService is the address of the kubernetes Service.
func (n Network) APIService() netip.Addr { return Nth(n.ServiceCIDR[0], 1) }

// DNSService is the address of the cluster's name server.
func (n Network) DNSService() netip.Addr { return Nth(n.ServiceCIDR[0], 10) }

// NodeBits is the length of one node's part of a range of pods: 24 or 64, unless the range is too small for several
// of those. The controller manager divides an IPv6 range by no more than 16 bits.
func NodeBits(pods netip.Prefix) int {
	if pods.Addr().Is4() {
		return max(24, pods.Bits()+2)
	}
	return min(max(64, pods.Bits()+8), pods.Bits()+16)
}

// NodeRanges are those from which the pods of the node with this index get their addresses.
func (n Network) NodeRanges(index int) (ranges Ranges) {
	for i, pods := range n.PodCIDR.All() {
		ranges[i] = Block(pods, NodeBits(pods), index)
	}
	return ranges
}

// NodeRoom is how many nodes have a part of the pods' ranges. The part with this index is the spare one.
func (n Network) NodeRoom() int {
	bits := 8
	for _, pods := range n.PodCIDR.All() {
		bits = min(bits, NodeBits(pods)-pods.Bits())
	}
	return 1<<bits - 1
}

// SpareRanges are the part of the pods' ranges that no node gets.
func (n Network) SpareRanges() Ranges { return n.NodeRanges(n.NodeRoom()) }

// IsPodGateway reports whether an address is the first of a node's part, which the node itself has.
func (n Network) IsPodGateway(address netip.Addr) bool {
	pods := n.PodCIDR.Of(FamilyOf(address))
	return pods.Contains(address) && address == netip.PrefixFrom(address, NodeBits(pods)).Masked().Addr().Next()
}
