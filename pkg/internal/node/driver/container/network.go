package container

import (
	"context"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// A profile's network is 192.168.N.0/24, with N from a range that home routers,
// minikube and the desktop engines' own machines do not use by default.
const (
	firstSubnet = 180
	subnetCount = 70
	// leastIPv6MTU is that below which the kernel takes IPv6 off an interface.
	leastIPv6MTU = 1280
)

// subnetBases are the first two bytes of a network. The later ones are for a cluster whose pods or Services have the first.
var subnetBases = [][2]byte{{192, 168}, {10, 213}, {172, 29}}

func gateway(subnet netip.Prefix) netip.Addr { return layout.Nth(subnet, 1) }

func needsIPv6(p *profile.Profile) bool { return p.Network().Family().Includes(layout.IPv6) }

// giveAddresses gives a node its place in the network. A container has IPv4 in any cluster, for its published ports and its pulls.
// With taken, the engine has refused the place that it had.
func (d *containerDriver) giveAddresses(node *profile.Node, info engine.Info, taken bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	subnets := d.Profile.Subnets()
	had, four, six := node.IP, subnets.Of(layout.IPv4), subnets.Of(layout.IPv6)
	if !needsIPv6(d.Profile) {
		six = netip.Prefix{}
	}
	place := 2 + node.Index // It stays below .254, where a node's entry point puts Docker's resolver.
	if d.Profile.SharedNetwork != "" {
		place = sharedPlace(d.Profile, node, four, taken)
	}
	if d.Profile.SetAddresses(node, layout.Block(four, 32, place).Addr(), layout.Block(six, 128, place).Addr()); node.IP != had {
		node.HostIP, node.HostIPv6 = gateway(four).String(), ""
		if six.IsValid() && d.hostName(info) == "" { // Otherwise the gateway is not the user's machine.
			node.HostIPv6 = gateway(six).String()
		}
	}
}

// addressArgs ask the engine for the node's addresses.
func addressArgs(node *profile.Node) []string {
	args := []string{"--ip", node.Address(layout.IPv4)}
	if address := node.Address(layout.IPv6); address != "" {
		args = append(args, "--ip6", address)
	}
	return args
}

// checkIPv6 refuses an engine whose kernel is this machine's, at root, if that gives its bridges no IPv6.
func checkIPv6(driver profile.Driver, info engine.Info, root fs.FS) error {
	if _, noProc := fs.Stat(root, "proc/sys/net/ipv4"); info.InVM || noProc != nil {
		return nil
	}
	const setting = "net.ipv6.conf.default.disable_ipv6"
	switch off, err := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(setting, ".", "/")); {
	case err != nil:
		return fault.NoEngine.New("this machine's kernel has no IPv6").Next("Take ipv6.disable=1 off the kernel's command line and reboot, or use --ip-family=ipv4.")
	case driver == profile.Podman && !info.Rootless && strings.TrimSpace(string(off)) != "0": // Docker turns it on for its own.
		return fault.NoEngine.New("IPv6 is turned off on this machine").Next("Use --ip-family=ipv4, or run:\n  %s", "sudo sysctl "+setting+"=0")
	}
	return nil
}

// publishesOnIPv6Loopback reports whether the user has asked for a port on ::1.
func publishesOnIPv6Loopback(p *profile.Profile) bool {
	ports, _ := usersPorts(p, p.Nodes) // Assigning the ports reports one that is not valid.
	return slices.ContainsFunc(append(ports, ownPorts(p)...), func(port spec.Port) bool { return port.Address == netip.IPv6Loopback() })
}

// createNetwork returns the new network's subnets. The engine refuses a subnet that
// it has given out, which settles a race between two starts: the loser goes on
// to its next candidate.
func (d *containerDriver) createNetwork(ctx context.Context, info engine.Info) (layout.Ranges, error) {
	if d.Profile.SharedNetwork != "" {
		return d.createSharedNetwork(ctx, info)
	}
	args := slices.Concat([]string{"network", "create", "--driver", "bridge"}, d.labels(), d.mtuFlags(info, needsIPv6(d.Profile)))
	if d.engine.Name == profile.Podman {
		// Nodes know each other by address, and without Podman's resolver they get the host's servers.
		args = append(args, "--disable-dns")
	}
	if needsIPv6(d.Profile) {
		args = append(args, "--ipv6")
	}
	for _, subnets := range candidateSubnets(d.Profile, hostNetworks()) {
		create := slices.Clone(args)
		for _, subnet := range subnets.All() {
			create = append(create, "--subnet", subnet.String(), "--gateway", gateway(subnet).String())
		}
		_, err := d.engine.Output(ctx, append(create, d.networkName())...)
		// The engine may have finished making it for a command that was killed.
		if engine.Said(err, "already exists") {
			if made, err := d.networkSubnet(ctx); made[0].IsValid() || err != nil {
				return made, err
			}
		}
		if !engine.Said(err, "overlap", "already used", "being used") {
			if needsIPv6(d.Profile) {
				err = withIPv6Advice(d.engine, err)
			}
			return subnets, err
		}
	}
	return layout.Ranges{}, fault.Driver.New("no subnet is free for the cluster's network").
		Next("Delete a cluster, or remove unused networks from the container engine.")
}

// mtuFlags fit a new network to the host's way out.
func (d *containerDriver) mtuFlags(info engine.Info, withIPv6 bool) []string {
	mtu, option := uplinkMTU(), "com.docker.network.driver.mtu"
	if info.InVM || mtu == 0 || mtu >= 1500 {
		return nil
	}
	if withIPv6 {
		mtu = max(mtu, leastIPv6MTU)
	}
	if d.engine.Name == profile.Podman {
		option = "mtu"
	}
	return []string{"--opt", fmt.Sprintf("%s=%d", option, mtu)}
}

func withIPv6Advice(e *engine.Engine, err error) error {
	if !engine.Said(err, "ipv6", "ip6tables") {
		return err
	}
	return fault.NoEngine.Wrap(err, "%s cannot make a network with IPv6", e.Name).Next("Turn IPv6 on in the engine, or use --ip-family=ipv4.")
}

// networkSubnet has IPv4 first. It is empty if the profile has no network.
func (d *containerDriver) networkSubnet(ctx context.Context) (layout.Ranges, error) {
	format := "{{range .IPAM.Config}}{{.Subnet}} {{end}}"
	if d.engine.Name == profile.Podman {
		format = "{{range .Subnets}}{{.Subnet}} {{end}}"
	}
	out, err := d.engine.Output(ctx, "network", "inspect", "--format", format, d.networkName())
	if engine.IsNotFound(err) {
		return layout.Ranges{}, nil
	}
	if err != nil {
		return layout.Ranges{}, err
	}
	found := map[layout.Family]netip.Prefix{}
	for _, field := range slices.Backward(strings.Fields(string(out))) {
		if subnet, err := netip.ParsePrefix(field); err == nil {
			found[layout.FamilyOf(subnet.Addr())] = subnet
		}
	}
	if found[layout.IPv4].IsValid() {
		return layout.RangesOf(found[layout.IPv4], found[layout.IPv6]), nil
	}
	return layout.Ranges{}, fault.Driver.Wrap(fmt.Errorf("%q", out), "%s failed", string(d.engine.Name)+" network inspect")
}

// candidateSubnets starts with the subnet that the profile had, then at a place
// that its ID picks, so that profiles seldom try the same one. It leaves out
// what would hide a network that the host is on, and the cluster's own ranges.
func candidateSubnets(p *profile.Profile, avoid []netip.Prefix) (candidates []layout.Ranges) {
	avoid = append(avoid, p.Network().Inside()...)
	offer := func(four netip.Prefix) {
		subnets := layout.Ranges{four}
		if b := four.Addr().As4(); needsIPv6(p) {
			// A unique local range that spells the IPv4 one, so that the two are free or taken together.
			subnets[1] = netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, 0x64, 0x6f, 0x7a, b[0], b[1], 0, b[2]}), 64)
		}
		if !slices.ContainsFunc(avoid, subnets[0].Overlaps) && !slices.ContainsFunc(avoid, subnets[1].Overlaps) {
			candidates = append(candidates, subnets)
		}
	}
	if saved := p.Subnets().Of(layout.IPv4); saved.Bits() == 24 {
		offer(saved)
	}
	start := int(crc32.ChecksumIEEE([]byte(p.ID)) % subnetCount)
	for _, base := range subnetBases {
		for i := range subnetCount {
			offer(netip.PrefixFrom(netip.AddrFrom4([4]byte{base[0], base[1], byte(firstSubnet + (start+i)%subnetCount), 0}), 24))
		}
	}
	return candidates
}

func hostNetworks() []netip.Prefix {
	// Without this list, the engine's own check for overlaps still applies.
	addresses, _ := net.InterfaceAddrs()
	var networks []netip.Prefix
	for _, address := range addresses {
		if network, err := netip.ParsePrefix(address.String()); err == nil {
			networks = append(networks, network.Masked())
		}
	}
	return networks
}
