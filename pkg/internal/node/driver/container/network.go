package container

import (
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// A profile's network is 192.168.N.0/24, with N from a range that home routers,
// minikube and the desktop engines' own machines do not use by default.
const (
	firstSubnet = 180
	subnetCount = 70
)

func gateway(subnet netip.Prefix) netip.Addr { return subnet.Addr().Next() }

// nodeAddress stays below .254, where a node's entry point puts Docker's resolver, for any cluster that the CLI allows.
func nodeAddress(subnet netip.Prefix, index int) netip.Addr {
	address := subnet.Addr().As4()
	address[3] = byte(2 + index)
	return netip.AddrFrom4(address)
}

// createNetwork returns the new network's subnet. The engine refuses a subnet that
// it has given out, which settles a race between two starts: the loser goes on
// to its next candidate.
func (d *containerDriver) createNetwork(ctx context.Context, info engine.Info) (netip.Prefix, error) {
	args := append([]string{"network", "create", "--driver", "bridge"}, d.labels()...)
	mtuOption := "com.docker.network.driver.mtu"
	if d.engine.Name == profile.Podman {
		// Nodes know each other by address, and without Podman's resolver they get the host's servers.
		args, mtuOption = append(args, "--disable-dns"), "mtu"
	}
	if mtu := uplinkMTU(); !info.InVM && mtu > 0 && mtu < 1500 {
		args = append(args, "--opt", fmt.Sprintf("%s=%d", mtuOption, mtu))
	}
	for _, subnet := range candidateSubnets(d.Profile, hostNetworks()) {
		_, err := d.engine.Output(ctx, slices.Concat(args,
			[]string{"--subnet", subnet.String(), "--gateway", gateway(subnet).String(), d.networkName()})...)
		// The engine may have finished making it for a command that was killed.
		if engine.Said(err, "already exists") {
			if made, err := d.networkSubnet(ctx); made.IsValid() || err != nil {
				return made, err
			}
		}
		if !engine.Said(err, "overlap", "already used", "being used") {
			return subnet, err
		}
	}
	return netip.Prefix{}, fault.Driver.New("no subnet of 192.168.0.0/16 is free for the cluster's network").
		Next("Delete a cluster, or remove unused networks from the container engine.")
}

// networkSubnet is not valid if the profile has no network.
func (d *containerDriver) networkSubnet(ctx context.Context) (netip.Prefix, error) {
	format := "{{range .IPAM.Config}}{{.Subnet}} {{end}}"
	if d.engine.Name == profile.Podman {
		format = "{{range .Subnets}}{{.Subnet}} {{end}}"
	}
	out, err := d.engine.Output(ctx, "network", "inspect", "--format", format, d.networkName())
	if engine.IsNotFound(err) {
		return netip.Prefix{}, nil
	}
	if err != nil {
		return netip.Prefix{}, err
	}
	for field := range strings.FieldsSeq(string(out)) {
		if subnet, err := netip.ParsePrefix(field); err == nil && subnet.Addr().Is4() {
			return subnet, nil
		}
	}
	return netip.Prefix{}, fault.Driver.Wrap(fmt.Errorf("%q", out), "%s failed", string(d.engine.Name)+" network inspect")
}

// candidateSubnets starts with the subnet that the profile had, then at a place
// that its ID picks, so that profiles seldom try the same one. It leaves out
// what would hide a network that the host is on.
func candidateSubnets(p *profile.Profile, avoid []netip.Prefix) []netip.Prefix {
	var subnets []netip.Prefix
	if saved, err := netip.ParsePrefix(p.Subnet); err == nil && saved.Addr().Is4() && saved.Bits() == 24 {
		subnets = append(subnets, saved.Masked())
	}
	start := int(crc32.ChecksumIEEE([]byte(p.ID)) % subnetCount)
	for i := range subnetCount {
		third := byte(firstSubnet + (start+i)%subnetCount)
		subnets = append(subnets, netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, third, 0}), 24))
	}
	return slices.DeleteFunc(subnets, func(subnet netip.Prefix) bool { return slices.ContainsFunc(avoid, subnet.Overlaps) })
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
