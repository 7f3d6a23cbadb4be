package container

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Prepare costs one round of calls to the engine when every node has its container.
func (d *containerDriver) Prepare(ctx context.Context) error {
	nodes := d.Profile.Nodes
	subnet, err := d.survey(ctx)
	if err != nil {
		return err
	}
	// Docker's prune removes the network of stopped containers.
	creating := subnet.String() != d.Profile.Subnet
	held := d.heldBy(d.seen)
	for i := range nodes {
		node := &nodes[i]
		c := d.seen[node.MachineName()]
		if c != nil && !d.owns(c) {
			return nameTaken(node)
		}
		if !c.live() || !d.fits(c, node) {
			if err := checkMounts(d.Profile, node); err != nil {
				return err
			}
			if err := d.assignPorts(node, c == nil, held); err != nil {
				return err
			}
		}
		creating = creating || !d.fits(c, node)
	}
	if !creating {
		return nil
	}
	d.givers = d.findGivers()

	info, err := d.engineInfo(ctx)
	if err != nil {
		return err
	}
	if err := CheckEngine(d.Profile, info); err != nil {
		return err
	}
	if _, err := d.nodeImage(ctx); err != nil {
		return err
	}
	if info.InVM {
		if err := d.checkShared(ctx); err != nil {
			return err
		}
	}
	if !subnet[0].IsValid() {
		if subnet, err = d.createNetwork(ctx, info); err != nil {
			return err
		}
	}
	if d.Profile.SharedNetwork != "" {
		if err := checkSharedNetwork(d.Profile, subnet); err != nil {
			return err
		}
	}
	d.Profile.Subnet = subnet.String()
	for i := range nodes {
		d.giveAddresses(&nodes[i], info, false)
		nodes[i].Arch = info.Arch
	}
	return nil
}

// survey fills seen, and returns the network's subnets, which are empty if there
// is none. The engine's description is slow to get, so it is asked for at the
// same time if a new node is sure to need it.
func (d *containerDriver) survey(ctx context.Context) (subnet layout.Ranges, err error) {
	names := d.machineNames()
	var group errgroup.Group
	if slices.ContainsFunc(d.Profile.Nodes, func(n profile.Node) bool { return n.IP == "" }) {
		group.Go(func() error {
			info, err := d.engineInfo(ctx)
			if err != nil {
				return err
			}
			return CheckEngine(d.Profile, info)
		})
	}
	group.Go(func() (err error) {
		subnet, err = d.networkSubnet(ctx)
		return err
	})
	found, err := d.inspect(ctx, names...)
	err = cmp.Or(group.Wait(), err)
	d.seen = map[string]*instance{}
	for _, name := range names {
		d.seen[name] = found[name]
	}
	return subnet, err
}

// CheckEngine refuses an engine on which the profile's nodes cannot run.
func CheckEngine(p *profile.Profile, info engine.Info) error {
	if err := checkIPv6(p.Driver, info, os.DirFS("/")); err != nil && needsIPv6(p) {
		return err
	}
	name := p.Driver
	switch {
	case info.OS != "linux" || (info.Arch != "amd64" && info.Arch != "arm64"):
		return fault.NoEngine.New("%s runs containers for %s, and nodes need Linux on amd64 or arm64", name, info.OS+"/"+info.Arch)
	case name == profile.Docker && isElsewhere(os.Getenv("DOCKER_HOST")):
		return fault.NoEngine.New("DOCKER_HOST names another machine, whose loopback ports cannot be reached from here").
			Next("Unset DOCKER_HOST, or use that machine with --driver=ssh.")
	case name == profile.Docker && len(p.Name) < 2:
		return fault.BadValue.New("with Docker, a profile's name needs at least two characters")
	case name == profile.Podman && !info.Rootless && !info.InVM && needsIPv6(p) && publishesOnIPv6Loopback(p): // Connections would hang.
		return fault.BadValue.New("Podman as root cannot publish a port on ::1").Next("Publish it on 127.0.0.1, or use the node's own address.")
	case p.CPUs > info.CPUs:
		return fault.BadValue.New("--cpus is %d, but %s has only %d", p.CPUs, name, info.CPUs).Next("Ask for less, or add --force to take what there is.")
	case p.MemoryMiB > info.MemoryMiB:
		return fault.BadValue.New("--memory is %d MiB, but %s has only %d MiB", p.MemoryMiB, name, info.MemoryMiB).Next("Ask for less, or add --force to take what there is.")
	case info.Rootless:
		return checkRootless(p, info, firstUnprivilegedPort(info))
	}
	return nil
}

func isElsewhere(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "tcp" && u.Scheme != "ssh") {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	if err != nil {
		return u.Hostname() != "localhost" && u.Hostname() != ""
	}
	return !address.IsLoopback() && !address.IsUnspecified()
}

// checkMounts keeps Docker from making a missing path anew, empty and owned by root.
func checkMounts(p *profile.Profile, node *profile.Node) error {
	for _, text := range p.MountsOf(node.Index) {
		if _, err := spec.ParseMount(text); err != nil {
			return fault.From(err).Next("Bring the folder back, or leave it out of the mounts. An empty --mount-string clears them.")
		}
	}
	return nil
}

// CheckSharing changes nothing. It refuses the profile's ports if the nodes could not have them once they had given up those that they hold.
func CheckSharing(ctx context.Context, p *profile.Profile) error {
	d := &containerDriver{Options: Options{Profile: p}, engine: engine.For(p.Driver)}
	found, err := d.inspect(ctx, d.machineNames()...)
	held := d.heldBy(found)
	for i := 0; i < len(p.Nodes) && err == nil; i++ {
		err = checkPorts(p, &p.Nodes[i], held)
	}
	return err
}

func (d *containerDriver) machineNames() (names []string) {
	for _, node := range d.Profile.Nodes {
		names = append(names, node.MachineName())
	}
	return names
}

// heldBy are the ports that the cluster's own among these containers hold.
func (d *containerDriver) heldBy(containers map[string]*instance) (held []spec.Port) {
	for _, c := range containers {
		if c != nil && d.owns(c) {
			held = append(held, c.held()...)
		}
	}
	return held
}
