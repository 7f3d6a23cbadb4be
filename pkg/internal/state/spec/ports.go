package spec

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// Loopback is where a port is published unless the user names an address.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Port is a value of --ports: Count ports of the host that lead to as many of the first node.
type Port struct {
	Address           netip.Addr
	Host, Node, Count int
	// Protocol is tcp or udp.
	Protocol string
}

// ParsePort reads [ADDRESS:]HOST:NODE[/PROTOCOL], where both ports may be ranges
// of one length. A lone port stands for both. The address defaults to loopback.
func ParsePort(text string) (Port, error) { return ParsePortOn(Loopback, text) }

// ParsePortOn is ParsePort with another default address.
func ParsePortOn(address netip.Addr, text string) (Port, error) {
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
	port.Node, nodeCount = parseRange(node)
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
func (p Port) String() string {
	span := func(first int) string {
		if p.Count == 1 {
			return strconv.Itoa(first)
		}
		return fmt.Sprintf("%d-%d", first, first+p.Count-1)
	}
	return net.JoinHostPort(p.Address.String(), span(p.Host)) + ":" + span(p.Node) + "/" + p.Protocol
}

// Overlaps reports whether the two mappings need the same port of the host.
func (p Port) Overlaps(other Port) bool {
	return p.Protocol == other.Protocol && p.Host < other.Host+other.Count && other.Host < p.Host+p.Count &&
		(p.Address == other.Address || p.Address.IsUnspecified() || other.Address.IsUnspecified())
}
