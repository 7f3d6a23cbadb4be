package spec

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
)

// nodePorts are those of sshd, etcd, the registry addon, auto-pause, the bridge between the families, and the other components of Kubernetes.
var nodePorts = []int{22, 2379, 2380, 5000, 8444, 10248, 10249, 10250, layout.BridgedDNSPort, 10256, layout.ControllerManagerPort, layout.SchedulerPort}

// ParseAPIPort reads the port on which the API server listens on its node.
func ParseAPIPort(text string) (int, error) {
	port, err := value.ParseInt(text)
	switch {
	case err != nil:
		return 0, err
	case port < 1 || port > 65535:
		return 0, fault.BadValue.New("%q is not a port", text)
	case slices.Contains(nodePorts, port):
		return 0, fault.BadValue.New("the node needs port %d for something else", port).Next("Use another, such as 6443.")
	}
	return port, nil
}

// ParseDomain reads a DNS name, in any case and with or without its last dot.
func ParseDomain(text string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".")
	if !isDomain(name) {
		return "", fault.BadValue.New("%q is not a DNS name", text)
	}
	return name, nil
}

// NoSearch is the search domain that stands for none at all, as for Docker.
const NoSearch = "."

// ParseSearchDomain is ParseDomain that also takes NoSearch.
func ParseSearchDomain(text string) (string, error) {
	if strings.TrimSpace(text) == NoSearch {
		return NoSearch, nil
	}
	return ParseDomain(text)
}

func isDomain(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// ParseCertificateName reads a name that a certificate can hold: a DNS name, a wildcard or an address.
func ParseCertificateName(text string) (string, error) {
	if address, err := ParseAddress(text); err == nil {
		return address.String(), nil
	}
	rest, wildcard := strings.CutPrefix(strings.TrimSpace(text), "*.")
	name, err := ParseDomain(rest)
	if wildcard {
		name = "*." + name
	}
	return name, err
}

// ParseAddress reads an IP address.
func ParseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, fault.BadValue.New("%q is not an IP address", text)
	}
	return address.Unmap(), nil
}

// ParseListenAddress is ParseAddress, but gives no address for loopback or for nothing, which are the default.
func ParseListenAddress(text string) (netip.Addr, error) {
	address, err := ParseAddress(text)
	if text == "" || address == Loopback {
		return netip.Addr{}, nil
	}
	return address, err
}
