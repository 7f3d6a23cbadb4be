package doctor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// Proxy checks the proxy variables. sharedKernel says that nodes are containers on this very machine.
func Proxy(config *httpproxy.Config, sharedKernel bool) Finding {
	const check = "proxy"
	address := cmp.Or(config.HTTPSProxy, config.HTTPProxy)
	if address == "" {
		return fine(check, i18n.T("none"))
	}
	// The proxy's address is never shown whole, since it may hold a password.
	proxy, _ := config.ProxyFunc()(&url.URL{Scheme: "https", Host: "dl.k8s.io"})
	switch {
	case config.HTTPSProxy == "":
		return Finding{check, Warning, i18n.T("HTTP_PROXY is set, but all downloads use HTTPS"), i18n.M("Set HTTPS_PROXY too.")}
	case proxy == nil:
		return Finding{check, Warning, i18n.T("downloads bypass HTTPS_PROXY"), i18n.M("Check that it is a URL, and what NO_PROXY lists.")}
	case sharedKernel && (proxy.Hostname() == "localhost" || net.ParseIP(proxy.Hostname()).IsLoopback()):
		return Finding{check, Warning, i18n.T("the proxy is at %s, and nodes cannot reach this machine's loopback address", proxy.Host),
			i18n.M("Make sure that it also listens on the machine's other addresses.")}
	}
	return fine(check, proxy.Host)
}

// Route leads to a network through an interface.
type Route struct {
	To        netip.Prefix
	Interface string
}

// Routes returns this machine's networks: those of its addresses and, on Linux, those in its routing table.
func Routes() (routes []Route) {
	links, _ := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if to, err := netip.ParsePrefix(address.String()); err == nil {
				routes = append(routes, Route{to.Masked(), link.Name})
			}
		}
	}
	table, _ := os.ReadFile("/proc/net/route")
	return append(routes, parseRoutes(string(table))...)
}

// parseRoutes reads /proc/net/route, whose addresses are numbers in the machine's byte order.
func parseRoutes(table string) (routes []Route) {
	for line := range strings.Lines(table) {
		var (
			name, skipped string
			to, mask      uint32
		)
		if _, err := fmt.Sscanf(line, "%s %x %s %s %s %s %s %x", &name, &to, &skipped, &skipped, &skipped, &skipped, &skipped, &mask); err == nil {
			address := [4]byte(binary.NativeEndian.AppendUint32(nil, to))
			routes = append(routes, Route{netip.PrefixFrom(netip.AddrFrom4(address), bits.OnesCount32(mask)), name})
		}
	}
	return routes
}

// Subnets looks for a network, such as a VPN's, that pods could not reach because the cluster has the same
// addresses. own is the nodes' own network, to which the engine's bridge leads.
func Subnets(routes []Route, own layout.Ranges, inside ...netip.Prefix) Finding {
	const check = "network"
	for _, route := range routes {
		// The two halves of all addresses are how a VPN overrides the default route.
		if route.To.Bits() <= 1 || slices.Contains(own.All(), route.To) {
			continue
		}
		for _, used := range append(inside, own.All()...) {
			if used.Overlaps(route.To) {
				return Finding{check, Warning, i18n.T("%s leads to %s, which overlaps the cluster's %s", route.Interface, route.To, used),
					i18n.M("Pods cannot reach the addresses that both have. Reach such a server by another address, or through a proxy.")}
			}
		}
	}
	return fine(check, i18n.T("no overlap with this machine's networks"))
}
