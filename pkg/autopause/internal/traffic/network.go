package traffic

import (
	"net/netip"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Network is a cluster's addresses.
type Network struct {
	Pods, Services layout.Ranges
	APIService     netip.AddrPort
	APIPort        uint16
}

// NetworkOf completes what the user has chosen.
func NetworkOf(n layout.Network) Network {
	n = n.OrDefaults()
	return Network{
		Pods: n.PodCIDR, Services: n.ServiceCIDR,
		APIService: netip.AddrPortFrom(n.APIService(), 443), APIPort: uint16(n.APIPort),
	}
}

// IsPod reports whether an address is a pod's own. A node has the first one of its range.
func (n Network) IsPod(addr netip.Addr) bool {
	return n.Pods.Contains(addr) && !layout.Network{PodCIDR: n.Pods}.IsPodGateway(addr)
}
