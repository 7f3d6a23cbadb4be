package container

import (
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

// assignPorts gives a node that holds no ports free ones, and keeps those that it
// had where it can. Only a new container takes on additions to Publish.
func (d *containerDriver) assignPorts(node *profile.Node, isNew bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.Profile
	reserved, err := parsePorts(p.Ports)
	if err != nil {
		return err
	}
	if node.Index == 0 {
		for _, port := range reserved {
			if err := bindable(port); err != nil {
				return err
			}
		}
	}
	for i := range p.Nodes {
		reserved = append(reserved, single(p.Nodes[i].SSH.Port, 0))
	}
	for _, host := range p.Published {
		reserved = append(reserved, single(host, 0))
	}
	renew := func(host int) (int, error) {
		err := fs.ErrInvalid
		if host != 0 {
			err = bindable(single(host, 0))
		}
		for try := 0; err != nil && try < portCount; try++ {
			host = firstPort + rand.IntN(portCount)
			if port := single(host, 0); !slices.ContainsFunc(reserved, port.Overlaps) {
				err = bindable(port)
			}
		}
		reserved = append(reserved, single(host, 0))
		return host, err
	}

	node.SSH.Address, node.SSH.User = spec.Loopback.String(), "root"
	if node.SSH.Port, err = renew(node.SSH.Port); err != nil || node.Index != 0 {
		return err
	}
	wanted := append(slices.Collect(maps.Keys(p.Published)), p.Network().APIPort)
	if isNew {
		wanted = append(wanted, d.Publish()...)
	}
	published := map[int]int{}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		if published[port], err = renew(p.Published[port]); err != nil {
			return err
		}
	}
	p.Published = published
	return nil
}

func parsePorts(texts []string) ([]spec.Port, error) {
	var ports []spec.Port
	for _, text := range texts {
		port, err := spec.ParsePort(text)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(ports, port.Overlaps) {
			return nil, fault.BadValue.New("%s is given twice", netip.AddrPortFrom(port.Address, uint16(port.Host)))
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// bindable fails if the engine could not take the host's side of a mapping. A
// port that only root may bind passes, since the engine is root.
func bindable(port spec.Port) error {
	for number := port.Host; number < port.Host+port.Count; number++ {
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
