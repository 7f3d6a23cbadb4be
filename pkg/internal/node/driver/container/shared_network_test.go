package container

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestNodesTakeAddressesThatASharedNetworkSeldomGivesOut(t *testing.T) {
	for subnet, within := range map[string][2]string{
		"10.89.0.0/24":  {"10.89.0.32", "10.89.0.127"},
		"172.18.0.0/16": {"172.18.32.2", "172.18.127.253"},
		"10.1.1.64/26":  {"10.1.1.72", "10.1.1.95"},
	} {
		for id := range 200 {
			p := &profile.Profile{ID: fmt.Sprint(id), SharedNetwork: "kind", Subnet: subnet, Nodes: make([]profile.Node, 12)}
			d := &containerDriver{Options: Options{Profile: p}, engine: engine.For(profile.Podman)}
			seen := map[string]bool{}
			for i := range p.Nodes {
				d.giveAddresses(&p.Nodes[i], engine.Info{}, false)
				address := netip.MustParseAddr(p.Nodes[i].IP)
				if last := address.As4()[3]; seen[address.String()] || address.Less(netip.MustParseAddr(within[0])) || netip.MustParseAddr(within[1]).Less(address) || last < 2 || last > 253 {
					t.Fatalf("in %s, node %d of profile %d has %s", subnet, i, id, address)
				}
				seen[address.String()] = true
			}
			node := &p.Nodes[0]
			had := node.IP
			if d.giveAddresses(node, engine.Info{}, false); node.IP != had {
				t.Fatalf("%s has moved to %s for no reason", had, node.IP)
			}
			if d.giveAddresses(node, engine.Info{}, true); seen[node.IP] {
				t.Fatalf("%s was taken, and has moved to %s", had, node.IP)
			}
		}
	}
}

func TestASharedNetworkThatDoesNotSuitIsRefused(t *testing.T) {
	for subnets, want := range map[string]string{
		"172.18.0.0/16,fc00:1::/64":      "<nil>",
		"172.18.0.0/16":                  "has no IPv6",
		"172.18.0.0/28,fc00:1::/64":      "too small",
		"10.96.4.0/24,fc00:1::/64":       "overlaps the cluster's range 10.96.0.0/12",
		"172.18.0.0/16,fd00:10:244::/64": "overlaps the cluster's range fd00:10:244::/56",
	} {
		p := &profile.Profile{SharedNetwork: "kind", Subnet: subnets, ServiceCIDR: layout.DefaultServices, Nodes: make([]profile.Node, 1)}
		if got := fmt.Sprint(checkSharedNetwork(p, p.Subnets())); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", subnets, got, want)
		}
	}
}
