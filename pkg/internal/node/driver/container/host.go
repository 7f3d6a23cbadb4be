package container

import (
	"net"
	"os"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/node/engine"
)

// uplinkMTU is the smallest MTU of the host's ways out, or 0 if that is not known.
// With larger packets than that, downloads in a node stall behind many VPNs.
func uplinkMTU() int {
	mtu := 0
	for _, link := range uplinkInterfaces() {
		if mtu == 0 || link.MTU < mtu {
			mtu = link.MTU
		}
	}
	return mtu
}

func uplinkInterfaces() (links []*net.Interface) {
	routes, _ := os.ReadFile("/proc/net/route") // Only Linux has it.
	for _, name := range uplinks(string(routes)) {
		if link, err := net.InterfaceByName(name); err == nil {
			links = append(links, link)
		}
	}
	return links
}

// uplinks are the interfaces with a route to 0.0.0.0/0, or to the 0.0.0.0/1 by which VPNs override it.
func uplinks(routes string) []string {
	var names []string
	for line := range strings.Lines(routes) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "00000000" {
			names = append(names, fields[0])
		}
	}
	return names
}

// hasModules reports whether the engine's machine has /lib/modules, which a kernel without modules lacks.
func hasModules(info engine.Info) bool {
	_, err := os.Stat("/lib/modules")
	return info.InVM || err == nil
}
