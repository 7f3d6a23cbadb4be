package spec

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Loopback is where a port is published unless the user names an address.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Port is a value of --ports: Count ports of the host that lead to as many of a node.
type Port struct {
	// Address is not valid in a request that leaves it to the cluster.
	Address netip.Addr
	// Host is 0 for any ports that are free.
	Host, Node, Count int
	// Protocol is tcp or udp.
	Protocol string
}

// ParsePort reads [ADDRESS:]HOST:NODE[/PROTOCOL], where both ports may be ranges
// of one length, and HOST may be 0. A lone port stands for both. The address defaults to loopback.
func ParsePort(text string) (Port, error) { return parsePortOn(Loopback, text) }

// ParseAskedPort is ParsePort for a request. It leaves a missing address to the cluster's listen address.
func ParseAskedPort(text string) (Port, error) { return parsePortOn(netip.Addr{}, text) }

// ParseHostPort reads one port of this machine, or 0 for a free one.
func ParseHostPort(text string) (int, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0, fault.BadValue.New("%q is not a port", text)
	}
	return int(port), nil
}

// onListenAddress completes the ports of a request. It leaves what is wrong with one for Mappings to say.
func onListenAddress(p *profile.Profile, asked []string) (ports []string) {
	for _, text := range asked {
		if port, ok := parsePort(cmp.Or(p.Tuning.ListenAddress, Loopback), text); ok {
			text = port.String()
		}
		ports = append(ports, text)
	}
	slices.Sort(ports)
	return ports
}

// Mapping is one of the ports that the user has asked a node to publish.
type Mapping struct {
	// Port has the host's port that was picked, and 0 until there is one.
	Port
	// Pick is its key in the profile's Picked. It is empty if the user has named the host's port.
	Pick string
}

// Mappings are the ports of the node with this index.
func Mappings(p *profile.Profile, index int) (mappings []Mapping, err error) {
	for _, text := range p.PortsOf(index) {
		var m Mapping
		if m.Port, err = ParsePort(text); err != nil {
			return nil, err
		}
		if m.Host == 0 {
			m.Pick = fmt.Sprintf("%d/%s", index, m.Port)
			m.Host = p.Picked[m.Pick]
		}
		mappings = append(mappings, m)
	}
	return mappings, nil
}

func parsePortOn(address netip.Addr, text string) (Port, error) {
	port, ok := parsePort(address, text)
	if !ok {
		return Port{}, fault.BadValue.New("%q is not a port mapping", text).
			Next("Write HOST:NODE with ports from 1 to 65535, such as 8080:80 or 0.0.0.0:5353:53/udp.")
	}
	return port, nil
}

func parsePort(address netip.Addr, text string) (Port, bool) {
	port := Port{Address: address, Protocol: "tcp"}
	if rest, protocol, found := strings.Cut(text, "/"); found {
		text, port.Protocol = rest, strings.ToLower(protocol)
	}
	host, node := text, text
	if i := strings.LastIndex(text, ":"); i >= 0 {
		host, node = text[:i], text[i+1:]
	}
	if strings.Contains(host, ":") {
		address, number, err := net.SplitHostPort(host)
		if err != nil {
			return Port{}, false
		}
		if port.Address, err = netip.ParseAddr(address); err != nil || port.Address.Zone() != "" {
			return Port{}, false
		}
		host = number
	}
	var nodeCount int
	port.Host, port.Count = parseRange(host)
	if port.Node, nodeCount = parseRange(node); host == "0" {
		port.Count = nodeCount
	}
	return port, port.Count > 0 && port.Count == nodeCount && (port.Protocol == "tcp" || port.Protocol == "udp")
}

// parseRange reads FIRST or FIRST-LAST. The count is not positive for anything else.
func parseRange(text string) (first, count int) {
	low, high, found := strings.Cut(text, "-")
	if !found {
		high = low
	}
	from, errFrom := strconv.ParseUint(low, 10, 16)
	to, errTo := strconv.ParseUint(high, 10, 16)
	if errFrom != nil || errTo != nil || from == 0 {
		return 0, 0
	}
	return int(from), int(to) - int(from) + 1
}

// String is the canonical spelling, which both ParsePort and the engines read.
func (p Port) String() string { return p.HostSide() + ":" + p.NodeSide() }

// HostSide is the address and the ports of the host.
func (p Port) HostSide() string {
	if !p.Address.IsValid() {
		return p.span(p.Host)
	}
	return net.JoinHostPort(p.Address.String(), p.span(p.Host))
}

// NodeSide is the ports of the node, and their protocol.
func (p Port) NodeSide() string { return p.span(p.Node) + "/" + p.Protocol }

func (p Port) span(first int) string {
	if p.Count == 1 || first == 0 {
		return strconv.Itoa(first)
	}
	return fmt.Sprintf("%d-%d", first, first+p.Count-1)
}

// Overlaps reports whether the two mappings need the same port of the host.
func (p Port) Overlaps(other Port) bool {
	return p.Host != 0 && other.Host != 0 && p.Protocol == other.Protocol && p.Host < other.Host+other.Count && other.Host < p.Host+p.Count &&
		(p.Address == other.Address || p.Address.IsUnspecified() || other.Address.IsUnspecified())
}
