package container

import (
	"context"
	"crypto/sha256"
	"hash/crc32"
	"net/netip"
	"os"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// smallestShared is the longest prefix of a shared network that has addresses to spare.
const smallestShared = 26

// createSharedNetwork makes a network that belongs to no profile, and so is never removed. Containers
// on it know each other by name. It has IPv6 wherever it can, since a later cluster may need that.
func (d *containerDriver) createSharedNetwork(ctx context.Context, info engine.Info) (layout.Ranges, error) {
	create := func(flags ...string) error {
		_, err := d.engine.Output(ctx, slices.Concat([]string{"network", "create", "--driver", "bridge"}, flags, []string{d.networkName()})...)
		if engine.Said(err, "already exists") { // Another cluster is starting too.
			return nil
		}
		return err
	}
	// A unique local range, which the name makes unique.
	sum := sha256.Sum256([]byte(d.networkName()))
	six := netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, sum[0], sum[1], sum[2], sum[3], sum[4]}), 64)
	err := checkIPv6(d.Profile.Driver, info, os.DirFS("/"))
	if err == nil {
		err = withIPv6Advice(d.engine, create(append(d.mtuFlags(info, true), "--ipv6", "--subnet", six.String())...))
	}
	if err != nil && !needsIPv6(d.Profile) {
		err = create(d.mtuFlags(info, false)...)
	}
	// The loser of a race may have been told only that the range is taken.
	if subnets, inspectErr := d.networkSubnet(ctx); subnets[0].IsValid() || err == nil {
		return subnets, inspectErr
	}
	return layout.Ranges{}, err
}

// checkSharedNetwork refuses a network that someone else has made and that does not suit the cluster.
func checkSharedNetwork(p *profile.Profile, subnets layout.Ranges) error {
	unfit := func(err *fault.Error) error {
		return err.Next("Choose another network. Or, when no container needs this one, have it made anew after: %s", string(p.Driver)+" network rm "+p.SharedNetwork)
	}
	switch four := subnets.Of(layout.IPv4); {
	case four.Bits() > smallestShared || len(p.Nodes) > sharedPlaces(four)/2:
		return unfit(fault.BadValue.New("the network %s is too small for this cluster", p.SharedNetwork))
	case needsIPv6(p) && !subnets.Of(layout.IPv6).IsValid():
		return unfit(fault.BadValue.New("the network %s has no IPv6", p.SharedNetwork))
	}
	for _, inside := range p.Network().Inside() {
		if subnet := subnets.Of(layout.FamilyOf(inside.Addr())); subnet.Overlaps(inside) {
			return fault.BadValue.New("the network %s has %s, which overlaps the cluster's range %s", p.SharedNetwork, subnet, inside).
				Next("Choose another network, or other ranges for pods and Services.")
		}
	}
	return nil
}

// sharedPlaces is how many addresses nodes choose from: those of a subnet's lower half but for its first
// eighth. An engine gives other containers addresses from the start, and load balancers take theirs from the end.
func sharedPlaces(four netip.Prefix) int { return 3 << (32 - four.Bits()) / 8 }

// sharedPlace returns a node's offset in a shared network. It keeps the one that it has, unless that is
// taken: the engine refuses an address that is in use, which is all that settles a race between two clusters.
func sharedPlace(p *profile.Profile, node *profile.Node, four netip.Prefix, taken bool) int {
	first, count := 1<<(32-four.Bits())/8, sharedPlaces(four)
	had := node.Address(layout.IPv4)
	if address, err := netip.ParseAddr(had); err == nil && four.Contains(address) && !taken {
		return layout.Offset(four, address)
	}
	start := int(crc32.ChecksumIEEE([]byte(p.ID+had)) % uint32(count))
	for i := 0; ; i++ {
		offset := first + (start+i)%count
		address := layout.Block(four, 32, offset).Addr()
		// The last bytes that are left out look like a network's or a gateway's, or are for Docker's resolver.
		if last := address.As4()[3]; last > 1 && last < 254 && !slices.ContainsFunc(p.Nodes, func(n profile.Node) bool { return n.Address(layout.IPv4) == address.String() }) {
			return offset
		}
	}
}

// isAddressTaken recognises an engine's refusal of a node's address. Docker has the same words for a port.
func (d *containerDriver) isAddressTaken(err error) bool {
	return d.Profile.SharedNetwork != "" && engine.Said(err, "already allocated to container", "address already in use")
}

// neighbourFlags let an isolated node look up the containers on its shared network, and no other name.
func (d *containerDriver) neighbourFlags() []string {
	if !d.Profile.Isolated || d.Profile.SharedNetwork == "" {
		return nil
	}
	flags := []string{"--env", "DOZEKUBE_NEIGHBOURS=true"}
	if d.engine.Name == profile.Docker { // Its resolver passes other names on to this server, which the node lacks.
		flags = append(flags, "--dns", "127.0.0.1")
	}
	return flags
}
