package container

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestCandidateSubnets(t *testing.T) {
	lan := netip.MustParsePrefix("192.168.192.0/20")
	subnets := candidateSubnets(&profile.Profile{ID: "a", Subnet: "192.168.77.0/24"}, []netip.Prefix{lan})
	if subnets[0].String() != "192.168.77.0/24" || len(subnets) != 1+len(subnetBases)*subnetCount-16 ||
		slices.ContainsFunc(subnets, func(s layout.Ranges) bool { return lan.Overlaps(s[0]) }) {
		t.Errorf("got %v", subnets)
	}
	if a, b := candidateSubnets(&profile.Profile{ID: "a"}, nil), candidateSubnets(&profile.Profile{ID: "b"}, nil); a[0] == b[0] {
		t.Errorf("two profiles both start at %v", a[0])
	}
}

func TestTheNodesNetworkKeepsOutOfThePodsRange(t *testing.T) {
	p := &profile.Profile{Subnet: "192.168.77.0/24", PodCIDR: layout.RangesOf(netip.MustParsePrefix("192.168.0.0/16")), ServiceCIDR: layout.DefaultServices}
	if got := candidateSubnets(p, nil)[0].String(); got != "10.213.180.0/24,fd64:6f7a:ad5:b4::/64" {
		t.Errorf("got %s", got)
	}
}

func TestAMachineWithoutIPv6IsRefused(t *testing.T) {
	kernel := func(disabled string) fstest.MapFS {
		files := fstest.MapFS{"proc/sys/net/ipv4/ip_forward": {}}
		if disabled != "" {
			files["proc/sys/net/ipv6/conf/default/disable_ipv6"] = &fstest.MapFile{Data: []byte(disabled + "\n")}
		}
		return files
	}
	dual := &profile.Profile{Driver: profile.Podman, ServiceCIDR: layout.DefaultServices}
	for name, c := range map[string]struct {
		profile  *profile.Profile
		info     engine.Info
		disabled string
		want     string
	}{
		"it has IPv6":            {dual, engine.Info{}, "0", ""},
		"turned off":             {dual, engine.Info{}, "1", "turned off"},
		"not in the kernel":      {dual, engine.Info{}, "", "has no IPv6"},
		"another kernel":         {dual, engine.Info{InVM: true}, "", ""},
		"a namespace of its own": {dual, engine.Info{Rootless: true}, "1", ""},
	} {
		if err := checkIPv6(c.profile.Driver, c.info, kernel(c.disabled)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAnEngineWithAProxyPublishesOnIPv6Loopback(t *testing.T) {
	t.Setenv("DOCKER_HOST", "")
	for driver, refused := range map[profile.Driver]bool{profile.Podman: true, profile.Docker: false} {
		p := &profile.Profile{Name: "six", Driver: driver, ServiceCIDR: layout.DefaultServices, Ports: []string{"[::1]:80:80"}, Nodes: []profile.Node{{}}}
		err := CheckEngine(p, engine.Info{OS: "linux", Arch: "amd64"})
		if fault.Is(err, fault.NoEngine) {
			t.Skip(err)
		}
		if fault.Is(err, fault.BadValue) != refused {
			t.Errorf("%s: got %v", driver, err)
		}
	}
}
