// Package loadbalancer gives each LoadBalancer Service an address, and has the
// node answer for it. kube-proxy carries the traffic, so it flows while this is frozen.
package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

const (
	servicesPath = "/api/v1/services"
	onlyBalanced = "spec.type=LoadBalancer"
	// ownRoutes picks this controller's routes by a protocol number that no routing daemon uses.
	ownRoutes = "table local proto 214"
)

type status struct {
	Range             string
	Assigned, Pending int
}

type controller struct {
	*loop.Loop
	pools   []pool
	node    string
	nodeIPs layout.Addresses
	// routed is nil until the node's routes have been replaced once.
	routed map[netip.Addr]bool
}

// Command is the controller.
func Command(flags *flag.FlagSet) loop.Command {
	c := &controller{}
	var reserved layout.Addresses
	flags.StringVar(&c.node, "node", "", "this node's name")
	flags.Var(&c.nodeIPs, "node-ip", "this node's address, or one of each family")
	share := flags.Bool("share-node-ip", false, "before the next --range, give out the node's address, to Services whose ports are free on it")
	flags.Func("range", "the addresses to give out; repeat it for the other family", func(text string) error {
		own, err := netip.ParsePrefix(text)
		p := pool{own: own}
		if *share {
			p.shared, *share = c.nodeIPs.Of(layout.FamilyOf(own.Addr())), false
		}
		c.pools = append(c.pools, p)
		return err
	})
	flags.Var(&reserved, "reserve", "an address never to give out")
	return func(ctx context.Context, l *loop.Loop) error {
		if len(c.pools) == 0 || len(c.pools) != len(c.nodeIPs) {
			return errors.New("--node-ip is required, and then a --range for each of its families")
		}
		for i := range c.pools {
			c.pools[i].reserved = slices.Concat(reserved, c.nodeIPs)
		}
		c.Loop = l
		services := loop.Watch[service](l, servicesPath, onlyBalanced)
		err := l.Run(ctx, func(ctx context.Context) (any, error) { return c.reconcile(ctx, services.All()) })
		return errors.Join(c.route(context.WithoutCancel(ctx), nil), ignoreCancel(err))
	}
}

func ignoreCancel(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c *controller) reconcile(ctx context.Context, services []*service) (status, error) {
	var lookupErr error
	hostPorts := sync.OnceValue(func() (ports []port) {
		ports, lookupErr = c.hostPorts(ctx)
		return ports
	})
	var all []assignment
	var ranges layout.Ranges
	for i, p := range c.pools {
		ranges[i] = p.own
		all = append(all, p.assign(services, func(want port) bool { return slices.Contains(hostPorts(), want) || listening(p.shared, want) })...)
	}
	if lookupErr != nil {
		return status{}, lookupErr
	}
	// The node answers for an address before anyone is told of it.
	if err := c.route(ctx, all); err != nil {
		return status{}, err
	}
	result := status{Range: ranges.String()}
	var errs []error
	for s, addrs := range gather(all) {
		if len(addrs) > 0 {
			result.Assigned++
		} else {
			result.Pending++
		}
		if !slices.Equal(addrs, s.addresses()) {
			errs = append(errs, setAddresses(ctx, c.Loop, s, addrs))
		}
	}
	for _, a := range all {
		if a.warning != "" {
			c.Record(ctx, loop.Kind{APIVersion: "v1", Name: "Service"}, a.Object, loop.Event{Warning: true, Reason: "NoReachableAddress", Message: a.warning})
		}
	}
	return result, errors.Join(errs...)
}

// route has the node answer for the addresses. For IPv4 a local route does that, which nothing takes for the node's own address.
// Neighbours find an IPv6 address only on an interface. As a deprecated one, it is never the source of a connection.
func (c *controller) route(ctx context.Context, all []assignment) error {
	link, err := linkOf(c.nodeIPs.Of(layout.IPv6))
	if err != nil {
		return err
	}
	var batch strings.Builder
	if c.routed == nil {
		batch.WriteString("route flush " + ownRoutes + "\n")
	}
	wanted := map[netip.Addr]bool{}
	for _, a := range all {
		if !slices.ContainsFunc(c.pools, func(p pool) bool { return p.has(a.addr) }) {
			continue
		}
		switch wanted[a.addr] = true; {
		case c.routed[a.addr]:
		case a.addr.Is4():
			fmt.Fprintf(&batch, "route replace local %s dev lo src %s %s\n", a.addr, c.nodeIPs.Of(layout.IPv4), ownRoutes)
		default:
			fmt.Fprintf(&batch, "address replace %s dev %s nodad noprefixroute preferred_lft 0\n", a.addr, link)
		}
	}
	for addr := range c.routed {
		switch {
		case wanted[addr]:
		case addr.Is4():
			fmt.Fprintf(&batch, "route del local %s dev lo %s\n", addr, ownRoutes)
		default:
			fmt.Fprintf(&batch, "address del %s/128 dev %s\n", addr, link)
		}
	}
	if c.routed = nil; batch.Len() > 0 {
		if err := loop.Exec(ctx, batch.String(), "ip", "-batch", "-"); err != nil {
			return err
		}
	}
	c.routed = wanted
	return nil
}

// linkOf names the interface that has an address, if that is valid.
func linkOf(addr netip.Addr) (string, error) {
	if !addr.IsValid() {
		return "", nil
	}
	links, err := net.Interfaces()
	for _, link := range links {
		addrs, _ := link.Addrs() // It may have gone.
		if slices.ContainsFunc(addrs, func(a net.Addr) bool { return strings.HasPrefix(a.String(), addr.String()+"/") }) {
			return link.Name, nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("no interface has the address %s", addr))
}

// hostPorts lists the ports that pods have on this node. Nothing listens on those.
func (c *controller) hostPorts(ctx context.Context) ([]port, error) {
	var pods struct {
		Items []struct {
			Spec struct {
				Containers []struct {
					Ports []struct {
						Protocol string
						HostPort int
					}
				}
			}
		}
	}
	err := c.API.Get(ctx, "/api/v1/pods?fieldSelector="+url.QueryEscape("spec.nodeName="+c.node), &pods)
	var ports []port
	for _, pod := range pods.Items {
		for _, container := range pod.Spec.Containers {
			for _, p := range container.Ports {
				ports = append(ports, port{p.Protocol, p.HostPort})
			}
		}
	}
	return ports, err
}

// listening keeps a Service from taking over the port of sshd or the API server.
func listening(addr netip.Addr, p port) bool {
	at := netip.AddrPortFrom(addr, uint16(p.Port))
	if p.Protocol == "UDP" {
		conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
		return err != nil || conn.Close() != nil
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	return err != nil || listener.Close() != nil
}

// setAddresses clears the status if there are none. It fails if the Service has changed since it was read.
func setAddresses(ctx context.Context, l *loop.Loop, s *service, addrs []netip.Addr) error {
	var own any
	var ingress []loop.Fields
	for _, addr := range addrs {
		own, ingress = mark(addrs), append(ingress, loop.Fields{"ip": addr, "ipMode": "VIP"})
	}
	return l.API.Patch(ctx, s.Path("services")+"/status", loop.Fields{
		"metadata": loop.Fields{"resourceVersion": s.Metadata.ResourceVersion, "annotations": loop.Fields{ownAnnotation: own}},
		"status":   loop.Fields{"loadBalancer": loop.Fields{"ingress": ingress}},
	})
}

// ReleaseCommand takes back every address that the controller gave out, and ends.
func ReleaseCommand(*flag.FlagSet) loop.Command {
	return func(ctx context.Context, l *loop.Loop) error {
		if l.API == nil {
			return errors.New("--kubeconfig is required")
		}
		var list struct{ Items []*service }
		errs := []error{l.API.Get(ctx, servicesPath+"?fieldSelector="+url.QueryEscape(onlyBalanced), &list)}
		for _, s := range list.Items {
			if s.markedOwn() {
				errs = append(errs, setAddresses(ctx, l, s, nil))
			}
		}
		return errors.Join(errs...)
	}
}
