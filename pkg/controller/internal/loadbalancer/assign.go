package loadbalancer

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
)

// ownAnnotation holds the address that this controller gave a Service, which
// tells it from another controller's when the range has changed since.
const ownAnnotation = "dozekube.io/load-balancer-address"

type port struct {
	Protocol string
	Port     int
}

type service struct {
	loop.Object
	Spec struct {
		LoadBalancerClass, LoadBalancerIP string
		IPFamilies                        []string
		Ports                             []port
	}
	Status struct {
		LoadBalancer struct{ Ingress []struct{ IP string } }
	}
}

// address is the one in the Service's status, if there is any.
func (s *service) address() netip.Addr {
	if ingress := s.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		addr, _ := netip.ParseAddr(ingress[0].IP)
		return addr
	}
	return netip.Addr{}
}

func (s *service) markedOwn() bool {
	return s.Metadata.Annotations[ownAnnotation] == s.address().String()
}

// pool is the addresses to give out.
type pool struct {
	// own addresses go to one Service each, but for those in reserved.
	own      netip.Prefix
	reserved []netip.Addr
	// shared is the node's address. If valid it is tried first, and goes to any Services whose ports differ.
	shared netip.Addr
}

// has leaves out the ends of each /24, which a network may keep for itself, its broadcast and its resolver.
func (p pool) has(addr netip.Addr) bool {
	if !p.own.Contains(addr) {
		return false
	}
	last := addr.As4()[3]
	return last != 0 && last < 254 && addr != p.shared && !slices.Contains(p.reserved, addr)
}

func (p pool) all() iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		if p.shared.IsValid() && !yield(p.shared) {
			return
		}
		for addr := p.own.Masked().Addr(); p.own.Contains(addr); addr = addr.Next() {
			if p.has(addr) && !yield(addr) {
				return
			}
		}
	}
}

func (p pool) manages(s *service) bool {
	if s.Spec.LoadBalancerClass != "" || !slices.Contains(s.Spec.IPFamilies, "IPv4") {
		return false
	}
	return len(s.Status.LoadBalancer.Ingress) == 0 || s.markedOwn() || p.has(s.address())
}

// assignment is a Service's address, which is not valid if it gets none, and anything that its owner should know.
type assignment struct {
	*service
	addr    netip.Addr
	warning string
}

// assign lets each Service keep its address if it can, and then serves the rest,
// in order. nodeUses tells the ports that something else serves on the shared address.
func (p pool) assign(services []*service, nodeUses func(port) bool) []assignment {
	taken, sharedPorts := map[netip.Addr]bool{}, map[port]bool{}
	take := func(a *assignment, addr netip.Addr) bool {
		switch {
		case !addr.IsValid(), a.Spec.LoadBalancerIP != "" && a.Spec.LoadBalancerIP != addr.String():
			return false
		case addr == p.shared:
			if slices.ContainsFunc(a.Spec.Ports, func(want port) bool { return sharedPorts[want] || nodeUses(want) }) {
				return false
			}
			for _, want := range a.Spec.Ports {
				sharedPorts[want] = true
			}
		case taken[addr] || !p.has(addr):
			return false
		}
		a.addr, taken[addr] = addr, true
		return true
	}

	var all []assignment
	for _, s := range services {
		if p.manages(s) {
			a := assignment{service: s}
			take(&a, s.address())
			all = append(all, a)
		}
	}
	// Those that ask for an address come before those that take any.
	for i := range all {
		if wanted, err := netip.ParseAddr(all[i].Spec.LoadBalancerIP); err == nil && !all[i].addr.IsValid() {
			take(&all[i], wanted)
		}
	}
	for i := range all {
		a := &all[i]
		for addr := range p.all() {
			if a.addr.IsValid() || a.Spec.LoadBalancerIP != "" || take(a, addr) {
				break
			}
		}
		a.warning = p.warning(a)
	}
	return all
}

func (p pool) warning(a *assignment) string {
	const remedy = "Choose a range with: dozekube addons configure load-balancer --set range=CIDR"
	switch {
	case !a.addr.IsValid() && a.Spec.LoadBalancerIP != "":
		return fmt.Sprintf("loadBalancerIP %s is not a free address of %s. %s", a.Spec.LoadBalancerIP, p.own, remedy)
	case !a.addr.IsValid():
		return fmt.Sprintf("No address of %s is free. %s", p.own, remedy)
	case p.shared.IsValid() && a.addr != p.shared:
		return fmt.Sprintf("A port of this Service is taken on the node's address, so it has %s, which only the cluster and dozekube tunnel reach. %s", a.addr, remedy)
	}
	return ""
}
