package spec

import (
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// FixedPorts are those of a profile's ports for which the user has named the port of this machine.
func FixedPorts(p *profile.Profile) []string {
	ports, _ := p.Sharing().All()
	if host := p.Tuning.APIHostPort; host != 0 {
		ports = append(ports, Port{Address: Loopback, Host: host, Node: p.Network().APIPort, Count: 1, Protocol: "tcp"}.String())
	}
	return slices.DeleteFunc(ports, func(text string) bool {
		port, _ := ParsePort(text)
		return port.Host == 0
	})
}
