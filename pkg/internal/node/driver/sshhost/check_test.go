package sshhost

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const fitHost = `system Linux x86_64
systemd
cgroups
disk 9000000
client 192.168.1.2
server 192.168.1.20
port 0016
address 10.0.2.15/24
address 192.168.1.20/24
route default
route 10.0.0.0/8
`

func TestJudge(t *testing.T) {
	six := layout.RangesOf(layout.DefaultServices.Of(layout.IPv6))
	for _, tc := range []struct {
		name, facts, had, controlPlane string
		ip                             string
		services                       layout.Ranges
		problems                       []string
	}{
		{name: "the address that was reached", facts: fitHost, ip: "192.168.1.20"},
		{name: "the address that it had", facts: fitHost, had: "10.0.2.15", ip: "10.0.2.15"},
		{name: "an address that it has lost", facts: fitHost, had: "192.168.1.9", ip: "192.168.1.20"},
		{name: "reached over IPv6", facts: fitHost + "server fd00::1\n", ip: "10.0.2.15"},
		{name: "a worker on the control plane's link", facts: fitHost + "port 20FB\n", controlPlane: "10.0.2.4", ip: "10.0.2.15"},
		{name: "a worker elsewhere", facts: fitHost, controlPlane: "172.16.0.1", problems: []string{"same network"}},
		{name: "our own running node", facts: fitHost + "owner id box\nrunning\nport 20FB\nobstacle kubelet.service\nroute 10.96.0.0/12\ndisk 1\n", ip: "192.168.1.20"},
		{name: "our own stopped node", facts: fitHost + "owner id box\nport 20FB\n", problems: []string{"8443"}},
		{name: "a namesake's node", facts: fitHost + "owner other box\nrunning\n", problems: []string{"already the dozekube node box"}},
		{name: "dual stack", facts: fitHost + "address fd00::20/64\n", services: layout.DefaultServices, ip: "192.168.1.20 fd00::20"},
		{name: "an IPv6 worker with a lease", facts: fitHost + "address fd01::20/64\naddress fd00::20/128\n", services: six, controlPlane: "fd00::4", ip: "fd00::20"},
		{name: "IPv4 needs nothing of IPv6", facts: fitHost + "no-ipv6\nmissing6 ip6tables\nroute fd00:10:244::/64\n", ip: "192.168.1.20"},
		{
			name: "no IPv6", facts: fitHost + "no-ipv6\nmissing6 ip6tables\nroute fd00:10:244::/64\n", services: six,
			problems: []string{"IPv6 turned off", "ip6tables", "fd00:10:244::/64", "no IPv6 address"},
		},
		{
			name:     "everything at once",
			facts:    "system Linux riscv64\nmissing tar\nmissing iptables\nobstacle k3s.service\ndisk 2048\nroute 10.244.3.0/24\nport 094B\nport 280A\n",
			problems: []string{"riscv64", "systemd", "cgroup", "tar, iptables", "k3s.service", "2 MiB", "10.244.3.0/24", "2379, 10250", "no IPv4 address"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := &profile.Node{Role: profile.ControlPlane, IP: tc.had}
			if tc.controlPlane != "" {
				node.Role = profile.Worker
			}
			p := &profile.Profile{ServiceCIDR: tc.services}
			ips, problems := parseFacts(tc.facts).judge(node, "id box", profile.Node{IP: tc.controlPlane}, p.Network())
			p.SetAddresses(node, ips[layout.IPv4], ips[layout.IPv6])
			if ip := strings.Join(p.Addresses(*node), " "); len(problems) != len(tc.problems) || tc.ip != "" && ip != tc.ip {
				t.Fatalf("got %s, %q", ip, problems)
			}
			for i, want := range tc.problems {
				if !strings.Contains(problems[i], want) {
					t.Errorf("want %q in %q", want, problems[i])
				}
			}
		})
	}
}
