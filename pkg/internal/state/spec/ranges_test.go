package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func rangesFlag(text string) (given Given[layout.Ranges]) {
	if text != "" {
		given.Source = FromFlag
		_ = given.Value.UnmarshalText([]byte(text))
	}
	return given
}

// networkRequest takes "FAMILY PODS SERVICES", with a dash for what is not given.
func networkRequest(words string) Start {
	given := strings.Split(strings.ReplaceAll(words, "-", ""), " ")
	s := Start{Driver: Given[profile.Driver]{Value: profile.Podman}, PodCIDR: rangesFlag(given[1]), ServiceCIDR: rangesFlag(given[2])}
	if given[0] != "" {
		s.IPFamily = Given[layout.Family]{layout.Family(given[0]), "ip-family", FromFlag}
	}
	return s
}

func TestANewClustersRangesAreCompleted(t *testing.T) {
	for asked, want := range map[string]string{
		"- - -":                                  "ipv4 10.244.0.0/16 10.96.0.0/12",
		"ipv6 - -":                               "ipv6 fd00:10:244::/56 fd00:10:96::/112",
		"dual - -":                               "dual 10.244.0.0/16,fd00:10:244::/56 10.96.0.0/12,fd00:10:96::/112",
		"- 192.168.0.0/16 10.244.8.0/24":         "ipv4 192.168.0.0/16 10.244.8.0/24",
		"- fd01::/64 -":                          "ipv6 fd01::/64 fd00:10:96::/112",
		"- fd01::/48,10.1.0.0/21 -":              "dual 10.1.0.0/21,fd01::/48 10.96.0.0/12,fd00:10:96::/112",
		"- fd01::/48 10.96.0.0/16":               "dual 10.244.0.0/16,fd01::/48 10.96.0.0/16,fd00:10:96::/112",
		"dual - fd02::/112,10.96.0.0/16":         "dual fd00:10:244::/56,10.244.0.0/16 fd02::/112,10.96.0.0/16",
		"ipv4 fd01::/48 -":                       "--ip-family is ipv4",
		"ipv6 - 10.96.0.0/16":                    "--ip-family is ipv6",
		"- 10.0.0.0/8 -":                         "10.96.0.0/12 overlaps",
		"dual fd00:10::/32 -":                    "fd00:10:96::/112 overlaps",
		"- 10.1.0.0/16,fd01::/48 10.1.200.0/24 ": "overlaps the pods' range 10.1.0.0/16",
	} {
		request := networkRequest(asked)
		p, err := request.NewProfile("one")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Network().Family(), " ", p.Network().PodCIDR, " ", p.Network().ServiceCIDR)
			if err := request.Update(p); err != nil {
				t.Errorf("%s is refused the second time: %v", asked, err)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", asked, got, want)
		}
	}
}

func TestASavedRangeOfAnotherFamilyIsForOtherClusters(t *testing.T) {
	request := networkRequest("ipv6 - 10.112.0.0/16")
	request.ServiceCIDR.Source = FromConfig
	if p, err := request.NewProfile("one"); err != nil || p.ServiceCIDR.String() != "fd00:10:96::/112" {
		t.Errorf("got %v, %v", p, err)
	}
}

func TestRangesAreFixed(t *testing.T) {
	p, _ := networkRequest("dual 10.1.0.0/16 -").NewProfile("one")
	for _, asked := range []string{"ipv4 - -", "ipv6 - -", "- 10.244.0.0/16 -", "- 10.1.0.0/16,fd01::/48 -", "- - fd00:10:96::/112,10.96.0.0/12"} {
		if err := networkRequest(asked).Update(p); err == nil || !strings.Contains(err.Error(), "cannot change") {
			t.Errorf("%s: got %v", asked, err)
		}
	}
}

func TestEachNodeHasItsOwnPartOfThePodsRange(t *testing.T) {
	for pods, want := range map[string]string{
		"10.244.0.0/16":     "10.244.1.0/24 10.244.255.0/24 255",
		"10.16.0.0/12":      "10.16.1.0/24 10.16.255.0/24 255",
		"10.1.8.0/21":       "10.1.9.0/24 10.1.15.0/24 7",
		"10.1.8.0/24":       "10.1.8.64/26 10.1.8.192/26 3",
		"fd00:10:244::/56":  "fd00:10:244:1::/64 fd00:10:244:ff::/64 255",
		"fd00:10:244::/64":  "fd00:10:244:0:100::/72 fd00:10:244:0:ff00::/72 255",
		"2001:db8::/32":     "2001:db8:1::/48 2001:db8:ff::/48 255",
		"fd00:10:244::/112": "fd00:10:244::100/120 fd00:10:244::ff00/120 255",
	} {
		request := networkRequest("- " + pods + " -")
		p, err := request.NewProfile("one")
		if err != nil {
			t.Fatal(err)
		}
		n := p.Network()
		if got := fmt.Sprint(n.NodeRanges(1), n.SpareRanges(), n.NodeRoom()); got != want {
			t.Errorf("%s: got %s, want %s", pods, got, want)
		}
		if gateway := n.NodeRanges(1)[0].Addr().Next(); !n.IsPodGateway(gateway) || n.IsPodGateway(gateway.Next()) {
			t.Errorf("%s: %s is not the one gateway", pods, gateway)
		}
		request.Nodes.Value = n.NodeRoom() + 1
		if _, err := request.NewProfile("one"); err == nil || !strings.Contains(err.Error(), "has room for") {
			t.Errorf("%s with too many nodes: got %v", pods, err)
		}
	}
}

func TestWhatIsNoRangeIsRefused(t *testing.T) {
	for _, text := range []string{"", ",", "10.1.0.0", "10.1.0.0/25", "0.0.0.0/8", "127.0.0.0/8", "fe80::/64", "fd00::/120", "::ffff:10.1.0.0/112", "10.1.0.0/16,10.2.0.0/16", "10.1.0.0/16,fd00::/56,fd01::/56"} {
		if got, err := ParsePodRange(text); err == nil {
			t.Errorf("%q: got %s", text, got)
		}
	}
	if got, err := ParseServiceRange(" FD00:0::7/112 , 10.96.3.1/16"); err != nil || got.String() != "fd00::/112,10.96.0.0/16" {
		t.Errorf("got %s, %v", got, err)
	}
}
