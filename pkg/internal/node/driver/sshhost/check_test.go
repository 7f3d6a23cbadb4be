package sshhost

import (
	"net/netip"
	"strings"
	"testing"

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
	for _, tc := range []struct {
		name, facts, had, controlPlane string
		ip                             string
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
		{
			name:     "everything at once",
			facts:    "system Linux riscv64\nmissing tar\nmissing iptables\nobstacle k3s.service\ndisk 2048\nroute 10.244.3.0/24\nport 094B\nport 280A\n",
			problems: []string{"riscv64", "systemd", "cgroup", "tar, iptables", "k3s.service", "2 MiB", "10.244.3.0/24", "2379, 10250", "no IPv4 address"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			node := &profile.Node{Role: profile.ControlPlane, IP: tc.had}
			controlPlane, err := netip.ParseAddr(tc.controlPlane)
			if err == nil {
				node.Role = profile.Worker
			}
			ip, problems := parseFacts(tc.facts).judge(node, "id box", controlPlane, new(profile.Profile).Network())
			if len(problems) != len(tc.problems) || tc.ip != "" && ip.String() != tc.ip {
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
