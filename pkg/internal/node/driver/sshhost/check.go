package sshhost

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/firewall"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/ssh"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Ports that a node's programs listen on: the kubelet and kube-proxy everywhere,
// and on the control plane etcd, auto-pause, the controller manager and the scheduler.
var (
	nodePorts         = []int{10248, 10249, kubeletPort, 10256}
	controlPlanePorts = []int{2379, 2380, autoPausePort, layout.ControllerManagerPort, layout.SchedulerPort}
)

// neededDiskMiB holds the programs, the images that come with them, and etcd's data.
const neededDiskMiB = 2048

// facts are what inspect.sh reports of a host.
type facts struct {
	system, machine, owner string
	systemd, cgroups       bool
	// running is true while dozekube's own programs hold their ports.
	running     bool
	freeDiskMiB int
	// missing are programs, and obstacles are the units, processes and folders of another Kubernetes or containerd.
	missing, obstacles []string
	// missingForIPv6 are the programs that only a cluster with IPv6 needs. noIPv6 says that a new interface would have none.
	missingForIPv6    []string
	noIPv6            bool
	ports             []int
	addresses, routes []netip.Prefix
	// macs holds the hardware address behind each of the addresses that has one.
	macs map[string]string
	// client and server are the two ends of the SSH connection, as the host sees them.
	client, server netip.Addr

	firewall     firewall.Rules
	sudo         error
	noForwarding bool
}

// inspect looks at a host as the login user, so that it can report the rest even when sudo fails.
func inspect(ctx context.Context, client *ssh.Client) (facts, error) {
	sudo, forwarding := make(chan error, 1), make(chan bool, 1)
	var rules firewall.Rules
	go func() {
		var err error
		rules, err = readFirewall(ctx, client)
		sudo <- err
	}()
	go func() { forwarding <- forwards(ctx, client) }()
	var out strings.Builder
	if err := client.RunAsUser(ctx, remote.Cmd{Script: commonScript + inspectScript, Stdout: &out}); err != nil {
		return facts{}, err
	}
	f := parseFacts(out.String())
	f.sudo, f.noForwarding = <-sudo, !<-forwarding
	f.firewall = rules
	if f.sudo != nil && !fault.Is(f.sudo, fault.SSHSudo) {
		return facts{}, f.sudo
	}
	return f, nil
}

// forwards reports whether sshd would open a connection to the API server for us. It need not be running.
func forwards(ctx context.Context, client *ssh.Client) bool {
	conn, err := client.Dial(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(layout.APIPort)))
	if err == nil {
		_ = conn.Close()
	}
	refusal, ok := errors.AsType[*gossh.OpenChannelError](err)
	// With forwarding off, some versions of sshd give the reason of a failed connection, but not its text.
	return !ok || refusal.Reason != gossh.Prohibited && refusal.Message != "open failed"
}

func parseFacts(text string) facts {
	f := facts{freeDiskMiB: neededDiskMiB, macs: map[string]string{}}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch key {
		case "system":
			f.system, f.machine, _ = strings.Cut(value, " ")
		case "owner":
			f.owner = value
		case "systemd":
			f.systemd = true
		case "cgroups":
			f.cgroups = true
		case "running":
			f.running = true
		case "disk":
			if kib, err := strconv.Atoi(value); err == nil {
				f.freeDiskMiB = min(f.freeDiskMiB, kib>>10)
			}
		case "missing":
			f.missing = append(f.missing, value)
		case "missing6":
			f.missingForIPv6 = append(f.missingForIPv6, value)
		case "no-ipv6":
			f.noIPv6 = true
		case "obstacle":
			f.obstacles = append(f.obstacles, value)
		case "port":
			port, _ := strconv.ParseUint(value, 16, 16)
			f.ports = append(f.ports, int(port))
		case "address":
			f.addresses = appendPrefix(f.addresses, value)
		case "mac":
			ip, text, _ := strings.Cut(value, " ")
			if mac, err := net.ParseMAC(text); err == nil && len(mac) == 6 {
				f.macs[ip] = mac.String()
			}
		case "route":
			f.routes = appendPrefix(f.routes, value)
		case "client":
			f.client, _ = netip.ParseAddr(value)
		case "server":
			f.server, _ = netip.ParseAddr(value)
		}
	}
	return f
}

func appendPrefix(list []netip.Prefix, text string) []netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return append(list, netip.PrefixFrom(address, address.BitLen()))
	}
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return append(list, prefix)
	}
	return list
}

func (f facts) goArch() string {
	return map[string]string{"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}[f.machine]
}

// judge chooses the node's addresses and lists all that stands in the way.
// controlPlane is set for a worker, which must share a network with it.
func (f facts) judge(node *profile.Node, owner string, controlPlane profile.Node, network layout.Network) (ips map[layout.Family]netip.Addr, problems []string) {
	report := func(problem bool, text string) {
		if problem {
			problems = append(problems, text)
		}
	}
	if f.system != "Linux" || f.goArch() == "" {
		report(true, i18n.T("it runs %s on %s, and a node needs Linux on amd64 or arm64", f.system, f.machine))
	}
	report(!f.systemd, i18n.T("it was not booted with systemd"))
	report(!f.cgroups, i18n.T("it lacks cgroup v2 with a freezer, or the cpu, memory or pids controller"))
	if network.Family().Includes(layout.IPv6) {
		f.missing = slices.Concat(f.missing, f.missingForIPv6)
		report(f.noIPv6, i18n.T("it has IPv6 turned off"))
	}
	report(len(f.missing) > 0, i18n.T("these programs are not installed: %s", strings.Join(f.missing, ", ")))
	report(f.noForwarding, i18n.T("its sshd does not allow TCP forwarding"))

	switch _, name, _ := strings.Cut(f.owner, " "); f.owner {
	case owner:
	case "":
		report(len(f.obstacles) > 0, i18n.T("another Kubernetes or containerd is in the way: %s", strings.Join(f.obstacles, ", ")))
		report(f.freeDiskMiB < neededDiskMiB, i18n.T("it has %d MiB of disk free, and needs %d MiB", f.freeDiskMiB, neededDiskMiB))
		overlaps := f.overlaps(network)
		report(overlaps != "", i18n.T("its network %s overlaps the cluster's %s or %s", overlaps, network.PodCIDR, network.ServiceCIDR))
	default:
		report(true, i18n.T("it is already the dozekube node %s (if that profile is lost, run %s on the host)", name, layout.ConfigDir+"/uninstall"))
	}
	if busy := f.busyPorts(node.Role, network.APIPort); !f.running {
		report(busy != "", i18n.T("these ports are in use: %s", busy))
	}

	ips = map[layout.Family]netip.Addr{}
	for _, family := range network.Families() {
		peer, _ := netip.ParseAddr(controlPlane.Address(family))
		ips[family] = f.chooseAddress(family, network, node.Address(family), peer)
		switch name := strings.Replace(string(family), "ip", "IP", 1); {
		case ips[family].IsValid() || slices.Contains(f.missing, "ip"):
		case peer.IsValid():
			report(true, i18n.T("it has no %s address on the same network as the control plane, %s", name, peer))
		default:
			report(true, i18n.T("it has no %s address", name))
		}
	}
	return ips, problems
}

func (f facts) busyPorts(role profile.Role, apiPort int) string {
	wanted := nodePorts
	if role == profile.ControlPlane {
		wanted = slices.Sorted(slices.Values(slices.Concat(controlPlanePorts, nodePorts, []int{apiPort})))
	}
	var busy []string
	for _, port := range wanted {
		if slices.Contains(f.ports, port) {
			busy = append(busy, strconv.Itoa(port))
		}
	}
	return strings.Join(busy, ", ")
}

// overlaps names a network of the host's that lies inside the cluster's ranges.
// A wider one, such as a VPN's 10.0.0.0/8, only loses those ranges to a more exact route.
func (f facts) overlaps(network layout.Network) string {
	for _, cluster := range network.Inside() {
		for _, address := range f.addresses {
			if cluster.Contains(address.Addr()) {
				return address.String()
			}
		}
		for _, route := range f.routes {
			if cluster.Overlaps(route) && route.Bits() >= cluster.Bits() {
				return route.String()
			}
		}
	}
	return ""
}

// chooseAddress prefers the address that the node has had, then the one that we
// reached. Pod traffic is routed and not tunnelled, so a worker's must be on the control plane's link.
func (f facts) chooseAddress(family layout.Family, network layout.Network, current string, controlPlane netip.Addr) netip.Addr {
	var usable []netip.Addr
	for _, address := range f.addresses {
		isPodGateway := network.PodCIDR.Contains(address.Addr()) && address.IsSingleIP()
		if address.Bits() == 128 { // DHCPv6 gives an address without the length of its link.
			address = netip.PrefixFrom(address.Addr(), 64)
		}
		if layout.FamilyOf(address.Addr()) == family && !isPodGateway && (!controlPlane.IsValid() || address.Contains(controlPlane)) {
			usable = append(usable, address.Addr())
		}
	}
	had, _ := netip.ParseAddr(current)
	for _, ip := range slices.Concat([]netip.Addr{had, f.server}, usable) {
		if slices.Contains(usable, ip) {
			return ip
		}
	}
	return netip.Addr{}
}
