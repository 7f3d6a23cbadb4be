package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Our own ports lie below Kubernetes' node ports, which people publish one to
// one, and below the ports that systems hand to outgoing connections. So they
// are likely to be still free when a stopped cluster starts again.
const (
	firstPort = 20000
	portCount = 10000
)

func single(host, node int) spec.Port {
	return spec.Port{Address: spec.Loopback, Host: host, Node: node, Count: 1, Protocol: "tcp"}
}

// mappings publish one of dozekube's own ports. Only the API server, which asks for
// credentials, goes beyond loopback, and it stays there too for the kubeconfig.
func mappings(p *profile.Profile, host, node int) []spec.Port {
	loopback, chosen := single(host, node), single(host, node)
	chosen.Address = p.Tuning.ListenAddress
	switch {
	case node != p.Network().APIPort || !chosen.Address.IsValid():
		return []spec.Port{loopback}
	case chosen.Address == netip.IPv4Unspecified():
		return []spec.Port{chosen}
	}
	return []spec.Port{loopback, chosen}
}

// assignPorts gives a node that is to get a container free ports, and keeps those that it had where it can. The
// cluster's own containers will give up those that they hold. Only a new container takes on additions to Publish.
func (d *containerDriver) assignPorts(node *profile.Node, isNew bool, held []spec.Port) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.Profile
	if err := checkPorts(p, node, held); err != nil {
		return err
	}
	reserved, err := usersPorts(p, p.Nodes)
	if err != nil {
		return err
	}
	reserved = append(reserved, ownPorts(p)...)
	renew := func(port spec.Port) (int, error) {
		err := fs.ErrInvalid
		if port.Host != 0 {
			err = bindable(port, held)
		}
		for try := 0; err != nil && port.Count <= portCount && try < portCount; try++ {
			if port.Host = firstPort + rand.IntN(portCount-port.Count+1); !slices.ContainsFunc(reserved, port.Overlaps) {
				err = bindable(port, nil)
			}
		}
		if errors.Is(err, fs.ErrInvalid) {
			err = fault.PortTaken.New("no ports from %d to %d are free for %s", firstPort, firstPort+portCount-1, port.NodeSide())
		}
		reserved = append(reserved, port)
		return port.Host, err
	}

	asked, _ := spec.Mappings(p, node.Index) // They have been read above.
	for _, m := range asked {
		if m.Pick == "" {
			continue
		}
		had := m.Host
		if m.Host, err = renew(m.Port); err != nil {
			return err
		} else if had != 0 && m.Host != had {
			d.UI.Warn("port %d is in use, so %s of node %s moves to %s", had, m.NodeSide(), node.Name, m.HostSide())
		}
		if p.Picked == nil {
			p.Picked = map[string]int{}
		}
		p.Picked[m.Pick] = m.Host
	}
	node.SSH.Address, node.SSH.User = spec.Loopback.String(), "root"
	if node.SSH.Port, err = renew(single(node.SSH.Port, 22)); err != nil || node.Index != 0 {
		return err
	}
	wanted := append(slices.Collect(maps.Keys(p.Published)), p.Network().APIPort)
	if isNew {
		wanted = append(wanted, d.Publish()...)
	}
	published := map[int]int{}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		if host := p.Tuning.APIHostPort; host != 0 && port == p.Network().APIPort {
			published[port] = host
		} else if published[port], err = renew(single(p.Published[port], port)); err != nil {
			return err
		}
	}
	p.Published = published
	return nil
}

// usersPorts are those that the user has asked these nodes to publish.
func usersPorts(p *profile.Profile, nodes []profile.Node) (ports []spec.Port, err error) {
	for _, node := range nodes {
		asked, err := spec.Mappings(p, node.Index)
		if err != nil {
			return nil, err
		}
		for _, m := range asked {
			ports = append(ports, m.Port)
		}
	}
	return ports, nil
}

// ownPorts are those that dozekube publishes for itself and for addons.
func ownPorts(p *profile.Profile) (ports []spec.Port) {
	for i := range p.Nodes {
		ports = append(ports, single(p.Nodes[i].SSH.Port, 22))
	}
	for node, host := range p.Published {
		ports = append(ports, mappings(p, host, node)...)
	}
	return append(ports, namedAPIPorts(p)...)
}

// namedAPIPorts lead to the API server, if the user has named its port of the host.
func namedAPIPorts(p *profile.Profile) []spec.Port {
	if p.Tuning.APIHostPort == 0 {
		return nil
	}
	return mappings(p, p.Tuning.APIHostPort, p.Network().APIPort)
}

// checkPorts fails if the node could not have a port that the user has named.
func checkPorts(p *profile.Profile, node *profile.Node, held []spec.Port) error {
	if node.Index == 0 {
		for _, port := range namedAPIPorts(p) {
			if err := bindable(port, held); err != nil {
				return err
			}
		}
	}
	asked, err := spec.Mappings(p, node.Index)
	own := ownPorts(p)
	for _, m := range asked {
		if m.Pick != "" {
			continue
		}
		if at := slices.IndexFunc(own, m.Overlaps); at >= 0 {
			return fault.PortTaken.New("%s already leads to port %d of this cluster", own[at].HostSide(), own[at].Node).Next("Choose another port, or 0 for a free one.")
		}
		if err := bindable(m.Port, held); err != nil {
			return err
		}
	}
	return err
}

// held are the ports of the host that the container has now.
func (c *instance) held() (ports []spec.Port) {
	if !c.live() {
		return nil
	}
	for inside, bindings := range c.HostConfig.PortBindings {
		for _, b := range bindings {
			if port, err := spec.ParsePort(net.JoinHostPort(cmp.Or(b.HostIP, "0.0.0.0"), b.HostPort) + ":" + inside); err == nil {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// handOverPorts stops the containers that hold a port which is now another node's. All nodes wait for it.
func (d *containerDriver) handOverPorts(ctx context.Context) error {
	_, err := d.handedOver.get(func() (struct{}, error) {
		for len(d.givers) > 0 {
			if err := d.retire(ctx, d.givers[0]); err != nil {
				return struct{}{}, err
			}
			d.givers[0].State.Status, d.givers = "exited", d.givers[1:]
		}
		return struct{}{}, nil
	})
	return err
}

// findGivers returns the containers for handOverPorts.
func (d *containerDriver) findGivers() (givers []*instance) {
	for _, node := range d.Profile.Nodes {
		others := slices.DeleteFunc(slices.Clone(d.Profile.Nodes), func(n profile.Node) bool { return n.Index == node.Index })
		wanted, _ := usersPorts(d.Profile, others) // Prepare has read them.
		c := d.seen[node.MachineName()]
		if slices.ContainsFunc(c.held(), func(port spec.Port) bool { return slices.ContainsFunc(wanted, port.Overlaps) }) {
			givers = append(givers, c)
		}
	}
	return givers
}

// bindable fails if the engine could not take the host's side of a mapping. A
// port that only root may bind passes, since the engine is root. So does one of held.
func bindable(port spec.Port, held []spec.Port) error {
	for number := port.Host; number < port.Host+port.Count; number++ {
		if one := (spec.Port{Address: port.Address, Host: number, Count: 1, Protocol: port.Protocol}); slices.ContainsFunc(held, one.Overlaps) {
			continue
		}
		address := netip.AddrPortFrom(port.Address, uint16(number)).String()
		var socket io.Closer
		var err error
		if port.Protocol == "udp" {
			socket, err = net.ListenPacket("udp", address)
		} else {
			socket, err = net.Listen("tcp", address)
		}
		if err == nil {
			_ = socket.Close()
		} else if number >= 1024 || !errors.Is(err, fs.ErrPermission) {
			if op, ok := errors.AsType[*net.OpError](err); ok {
				err = op.Err
			}
			return fault.PortTaken.Wrap(err, "cannot publish a port on %s", address)
		}
	}
	return nil
}
