package tunnel

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/forward"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/session"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const sshPort = 22

// ReachesContainers reports whether this machine reaches the container nodes at their own addresses. It does
// not if the engine runs in a virtual machine, or a VPN or a firewall cuts the route. It wakes no cluster.
func ReachesContainers(ctx context.Context, p *profile.Profile) bool {
	subnet := p.Subnets().Of(p.Network().Families()[0])
	if !subnet.IsValid() {
		return false
	}
	addresses, _ := net.InterfaceAddrs()
	gateway := netip.PrefixFrom(subnet.Addr().Next(), subnet.Bits()).String()
	// Elsewhere, the address may be another machine's.
	onNetwork := slices.ContainsFunc(addresses, func(a net.Addr) bool { return a.String() == gateway })
	return onNetwork && answers(ctx, address(p.Nodes[0].IP, sshPort))
}

// direct is the address at which this machine reaches a port of the first node with no help, if it does.
func direct(ctx context.Context, c *session.Session, family layout.Family, port int) string {
	own := c.ControlPlane().Address(family)
	if c.Profile.Driver.Can().OwnMachines {
		if ReachesContainers(ctx, c.Profile) {
			return address(own, port)
		}
		return ""
	}
	if c.Profile.Published[c.Profile.Network().APIPort] != 0 { // Even kubectl needs a tunnel.
		return ""
	}
	// A firewall may pass some ports and not others.
	host, _, _ := net.SplitHostPort(c.Driver.APIAddress())
	if answers(ctx, address(host, port)) {
		return address(host, port)
	}
	// The host's name may lead only to its address of the other family.
	if c.Profile.Network().Family() != layout.IPv4 && answers(ctx, address(own, port)) {
		return address(own, port)
	}
	return ""
}

func answers(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// Relay forwards each connection on l to a port of the first node's loopback
// address, until ctx ends, the cluster stops or the connection is lost. It prints nothing.
func Relay(ctx context.Context, c *session.Session, l net.Listener, port int) error {
	conn, err := c.ControlPlane().Conn(ctx)
	if err != nil {
		return err
	}
	return whileConnected(ctx, conn, func(ctx context.Context) error {
		return forward.Serve(ctx, l, func(ctx context.Context) (net.Conn, error) { return conn.Dial(ctx, "tcp", address(loopback, port)) }, func(error) {})
	}, func(ctx context.Context) error {
		// An SSH host keeps its connections when the cluster stops.
		err := conn.Run(ctx, remote.Cmd{Script: "while systemctl is-active " + layout.Target + "; do sleep 5; done", Stdout: io.Discard})
		return cmp.Or[error](err, fault.NotRunning.New("node %s is not running", c.ControlPlane().Name))
	})
}
