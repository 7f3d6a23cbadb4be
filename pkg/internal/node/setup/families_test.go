package setup

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestEachFamilyHasItsOwnNetworkScript(t *testing.T) {
	p := &profile.Profile{
		Name: "a", Driver: profile.Podman, ServiceCIDR: layout.Ranges{layout.DefaultServices[1], layout.DefaultServices[0]},
		Ports: []string{"127.0.0.1:53-54:53-54/udp"}, Published: map[int]int{80: 20080, layout.APIPort: 28443},
		Nodes: []profile.Node{
			{Name: "a", Role: profile.ControlPlane, IP: "fd64::2", OtherIP: "192.168.60.2"},
			{Name: "b", Role: profile.Worker, Index: 1, IP: "fd64::3", OtherIP: "192.168.60.3"},
		},
	}
	files := profileFiles(t, p, 0, plainHost)
	for name, want := range map[string]string{
		"network":       "\nip route replace 10.244.1.0/24 via 192.168.60.3 src 192.168.60.2 ",
		"network6":      "\nip -6 route replace fd00:10:244:1::/64 via fd64::3 src fd64::2 ",
		network:         "\nExecStart=/bin/sh /etc/dozekube/network6 up\nExecStart=/bin/sh /etc/dozekube/network up\n",
		"pods.conflist": `[[{"subnet": "fd00:10:244::/64"}], [{"subnet": "10.244.0.0/24"}]]`,
		Kubelet:         "--node-ip=fd64::2,192.168.60.2",
		bridge:          " bridge 192.168.60.2 fd64::2 53-54/udp 80/tcp\n",
	} {
		if got := string(files[name].Data); !strings.Contains(got, want) {
			t.Errorf("want %q in %s:\n%s", want, name, got)
		}
	}
	for name, f := range filesOf(t, 0, plainHost) {
		if name == "network6" || name == bridge || name == "pod-ranges" || strings.Contains(string(f.Data), "ip6tables") {
			t.Errorf("a default cluster has IPv6 in %s", name)
		}
	}
}
