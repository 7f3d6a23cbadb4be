package container

import (
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/node/kernel"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// The commands that give a rootless engine what it lacks. Each lasts beyond a reboot.
const (
	delegateControllers = `sudo mkdir -p /etc/systemd/system/user@.service.d && ` +
		`printf '[Service]\nDelegate=cpu cpuset io memory pids\n' | sudo tee /etc/systemd/system/user@.service.d/delegate.conf && sudo systemctl daemon-reload`
	loadModules = `printf '%s\n' ` + natModules + ` | sudo tee /etc/modules-load.d/dozekube.conf && sudo modprobe -a ` + natModules
	// natModules serve both kinds of iptables.
	natModules = "ip_tables iptable_nat nf_tables nft_compat nft_chain_nat"
)

// checkRootless refuses a rootless engine whose machine lacks what only root can give it.
func checkRootless(p *profile.Profile, info engine.Info, firstPort int) error {
	switch {
	case !info.CgroupV2:
		return fault.RootlessEngine.New("%s runs rootless, which takes cgroup v2", p.Driver).
			Next("Add %s to the kernel's command line, and reboot.", "systemd.unified_cgroup_hierarchy=1")
	case !info.CanLimit && !info.UsesSystemd:
		return fault.RootlessEngine.New("%s runs rootless, and does not get its cgroups from your systemd session", p.Driver).
			Next("Log in to the engine's machine without su or sudo, and set no other cgroup manager than systemd. Debian and Ubuntu need the package dbus-user-session.")
	case !info.CanLimit:
		return fault.RootlessEngine.New("%s runs rootless, and has not been given the cpu, memory and pids controllers", p.Driver).
			Next("Run this on the engine's machine, then reboot it:\n  %s", delegateControllers)
	}
	ports, err := usersPorts(p, p.Nodes)
	for _, port := range ports {
		if port.Host != 0 && port.Host < firstPort {
			setting := kernel.Setting{Key: "net.ipv4.ip_unprivileged_port_start", Value: port.Host}
			return fault.RootlessEngine.New("%s runs rootless, and may not publish port %d", p.Driver, port.Host).
				Next("Choose a port from %d up, or run:\n  %s", firstPort, setting.Command())
		}
	}
	return err
}

// firstUnprivilegedPort is 0 where the kernel that binds the ports is not this program's.
func firstUnprivilegedPort(info engine.Info) int {
	if info.InVM {
		return 0
	}
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	port, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return port
}

// withModuleAdvice recognises an engine or a node that could not set up address translation.
// Only root can load the modules for it, and a kernel may not load them by itself.
func withModuleAdvice(info engine.Info, err error) error {
	if err == nil || !info.Rootless || !strings.Contains(err.Error(), "iptables") && !strings.Contains(err.Error(), "nftables") {
		return err
	}
	return fault.RootlessEngine.Wrap(err, "the kernel's modules for iptables are not loaded").WithKind(fault.RootlessEngine).
		Next("Run this on the engine's machine:\n  %s", loadModules)
}

// hostName is the name or address by which a node reaches the user's machine, if that is not
// its gateway. In a virtual machine and under a rootless engine, the gateway is the engine's own.
func (d *containerDriver) hostName(info engine.Info) string {
	switch {
	case info.InVM, info.Rootless && d.engine.Name == profile.Podman:
		return d.engine.HostName()
	case info.Rootless:
		return uplinkAddress()
	}
	return ""
}

// uplinkAddress is this machine's IPv4 address on its way out, if it has one.
func uplinkAddress() string {
	for _, link := range uplinkInterfaces() {
		addresses, _ := link.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
				return prefix.Addr().String()
			}
		}
	}
	return ""
}
