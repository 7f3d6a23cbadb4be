package profile

import (
	"net/netip"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Address is the machine's of IPv4 or of IPv6, or empty.
func (n Node) Address(family layout.Family) string {
	for _, text := range []string{n.IP, n.OtherIP} {
		if address, err := netip.ParseAddr(text); err == nil && layout.FamilyOf(address) == family {
			return text
		}
	}
	return ""
}

// Addresses are those that the node has in its cluster, IP first. It has none until its machine is there.
func (p *Profile) Addresses(n Node) (addresses []string) {
	for _, family := range p.Network().Families() {
		if address := n.Address(family); address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// SetAddresses gives a node its machine's addresses, of which one may be not valid.
func (p *Profile) SetAddresses(n *Node, ipv4, ipv6 netip.Addr) {
	first, other := ipv4, ipv6
	if p.Network().Families()[0] == layout.IPv6 {
		first, other = ipv6, ipv4
	}
	n.IP, n.OtherIP = first.String(), ""
	if other.IsValid() {
		n.OtherIP = other.String()
	}
}

// Subnets is Subnet, read.
func (p *Profile) Subnets() (subnets layout.Ranges) {
	_ = subnets.UnmarshalText([]byte(p.Subnet)) // Loading has checked it.
	return subnets
}

// FreeRanges has addresses of each family that no node and no pod gets. On a cluster's own network they are far from
// the first, which go to containers. No other network has any that are known to be free, so they are of the pods' range.
func (p *Profile) FreeRanges() (free layout.Ranges) {
	subnets := p.Subnets()
	if p.Subnet == "" || p.SharedNetwork != "" {
		return p.Network().SpareRanges()
	}
	for i, family := range p.Network().Families() {
		if free[i] = layout.Block(subnets.Of(family), 25, 1); family == layout.IPv6 {
			free[i] = layout.Block(subnets.Of(family), 120, 0x101)
		}
	}
	return free
}
