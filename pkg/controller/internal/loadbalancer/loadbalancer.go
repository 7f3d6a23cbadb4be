// Package loadbalancer gives each LoadBalancer Service an address, and has the
// node answer for it. kube-proxy carries the traffic, so it flows while this is frozen.
package loadbalancer

import (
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
	pool
	node   string
	nodeIP netip.Addr
	// routed is nil until the node's routes have been replaced once.
	routed map[netip.Addr]bool
}

// Command is the controller.
func Command(flags *flag.FlagSet) loop.Command {
	c := &controller{}
	flags.StringVar(&c.node, "node", "", "this node's name")
	flags.TextVar(&c.nodeIP, "node-ip", netip.Addr{}, "this node's address")
	flags.TextVar(&c.own, "range", netip.Prefix{}, "the addresses to give out")
	share := flags.Bool("share-node-ip", false, "give out the node's address first, to Services whose ports are free on it")
	flags.Func("reserve", "an address never to give out", func(text string) error {
		addr, err := netip.ParseAddr(text)
		c.reserved = append(c.reserved, addr)
		return err
	})
	return func(ctx context.Context, l *loop.Loop) error {
		if !c.own.Addr().Is4() || !c.nodeIP.Is4() {
			return errors.New("--range and --node-ip are required, and must be IPv4")
		}
		if c.Loop, c.reserved = l, append(c.reserved, c.nodeIP); *share {
			c.shared = c.nodeIP
		}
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
	all := c.assign(services, func(p port) bool { return slices.Contains(hostPorts(), p) || listening(c.shared, p) })
	if lookupErr != nil {
		return status{}, lookupErr
	}
	// The node answers for an address before anyone is told of it.
	if err := c.route(ctx, all); err != nil {
		return status{}, err
	}
	result := status{Range: c.own.String()}
	var errs []error
	for _, a := range all {
		if a.addr.IsValid() {
			result.Assigned++
		} else {
			result.Pending++
		}
		if a.addr != a.address() {
			errs = append(errs, setAddress(ctx, c.Loop, a.service, a.addr))
		}
		if a.warning != "" {
			c.Record(ctx, loop.Kind{APIVersion: "v1", Name: "Service"}, a.Object, loop.Event{Warning: true, Reason: "NoReachableAddress", Message: a.warning})
		}
	}
	return result, errors.Join(errs...)
}

// route makes the addresses local, so that the node answers ARP for them. Unlike
// addresses on its interface, nothing takes such routes for the node's own address.
func (c *controller) route(ctx context.Context, all []assignment) error {
	var batch strings.Builder
	if c.routed == nil {
		batch.WriteString("route flush " + ownRoutes + "\n")
	}
	wanted := map[netip.Addr]bool{}
	for _, a := range all {
		if !c.has(a.addr) {
			continue
		}
		if wanted[a.addr] = true; !c.routed[a.addr] {
			fmt.Fprintf(&batch, "route replace local %s dev lo src %s %s\n", a.addr, c.nodeIP, ownRoutes)
		}
	}
	for addr := range c.routed {
		if !wanted[addr] {
			fmt.Fprintf(&batch, "route del local %s dev lo %s\n", addr, ownRoutes)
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
		conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(at))
		return err != nil || conn.Close() != nil
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(at))
	return err != nil || listener.Close() != nil
}

// setAddress clears the status if addr is not valid. It fails if the Service has changed since it was read.
func setAddress(ctx context.Context, l *loop.Loop, s *service, addr netip.Addr) error {
	var mark, ingress any
	if addr.IsValid() {
		mark, ingress = addr, []loop.Fields{{"ip": addr, "ipMode": "VIP"}}
	}
	return l.API.Patch(ctx, s.Path("services")+"/status", loop.Fields{
		"metadata": loop.Fields{"resourceVersion": s.Metadata.ResourceVersion, "annotations": loop.Fields{ownAnnotation: mark}},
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
				errs = append(errs, setAddress(ctx, l, s, netip.Addr{}))
			}
		}
		return errors.Join(errs...)
	}
}
