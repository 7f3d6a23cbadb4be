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

// Network is the part of a cluster's network that the user may choose.
type Network struct {
	APIPort     int
	ServiceCIDR netip.Prefix
	DNSDomain   string
}

// OrDefaults fills in what is not chosen.
func (n Network) OrDefaults() Network {
	return Network{
		APIPort:     cmp.Or(n.APIPort, APIPort),
		ServiceCIDR: cmp.Or(n.ServiceCIDR, netip.MustParsePrefix(ServiceCIDR)),
		DNSDomain:   cmp.Or(n.DNSDomain, DNSDomain),
	}
}

// APIService is the address of the kubernetes Service.
func (n Network) APIService() netip.Addr { return Nth(n.ServiceCIDR, 1) }

// DNSService is the address of the cluster's name server.
func (n Network) DNSService() netip.Addr { return Nth(n.ServiceCIDR, 10) }

// Nth is the address that lies n after the start of a range.
func Nth(within netip.Prefix, n uint8) netip.Addr {
	address := within.Masked().Addr()
	for range n {
		address = address.Next()
	}
	return address
}
