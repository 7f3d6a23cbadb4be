package loadbalancer

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// ownAnnotation holds the addresses that this controller gave a Service, which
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

// addresses are those in the Service's status. An entry that has a host's name gives one that is not valid.
func (s *service) addresses() (addrs []netip.Addr) {
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		addr, _ := netip.ParseAddr(ingress.IP)
		addrs = append(addrs, addr)
	}
	return addrs
}

// mark is the value of ownAnnotation.
func mark(addrs []netip.Addr) string {
	var texts []string
	for _, addr := range addrs {
		texts = append(texts, addr.String())
	}
	return strings.Join(texts, ",")
}

func (s *service) markedOwn() bool {
	return len(s.addresses()) > 0 && s.Metadata.Annotations[ownAnnotation] == mark(s.addresses())
}

// place is that of an address's family among the Service's, or -1.
func (s *service) place(addr netip.Addr) int {
	return slices.IndexFunc(s.Spec.IPFamilies, func(name string) bool { return strings.EqualFold(name, string(layout.FamilyOf(addr))) })
}

// wants is the loadBalancerIP, unless that is for the Service's other family.
func (s *service) wants(p pool) string {
	if addr, err := netip.ParseAddr(s.Spec.LoadBalancerIP); err == nil {
		if at := s.place(addr); at >= 0 && at != s.place(p.own.Addr()) {
			return ""
		}
		return addr.String()
	}
	return s.Spec.LoadBalancerIP
}

// pool is the addresses of one family to give out.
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
	last := addr.As16()[15]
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
	if s.Spec.LoadBalancerClass != "" || s.place(p.own.Addr()) < 0 {
		return false
	}
	return len(s.Status.LoadBalancer.Ingress) == 0 || s.markedOwn() || slices.ContainsFunc(s.addresses(), p.has)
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
		case !addr.IsValid(), a.wants(p) != "" && a.wants(p) != addr.String():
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
			for _, had := range s.addresses() {
				if take(&a, had) {
					break
				}
			}
			all = append(all, a)
		}
	}
	// Those that ask for an address come before those that take any.
	for i := range all {
		if wanted, err := netip.ParseAddr(all[i].wants(p)); err == nil && !all[i].addr.IsValid() {
			take(&all[i], wanted)
		}
	}
	for i := range all {
		a := &all[i]
		for addr := range p.all() {
			if a.addr.IsValid() || a.wants(p) != "" || take(a, addr) {
				break
			}
		}
		a.warning = p.warning(a)
	}
	return all
}

func (p pool) warning(a *assignment) string {
	remedy := "Choose a range with: dozekube addons configure load-balancer --set range=CIDR"
	if p.own.Addr().Is6() {
		remedy = strings.Replace(remedy, "range=", "ipv6-range=", 1)
	}
	switch {
	case !a.addr.IsValid() && a.wants(p) != "":
		return fmt.Sprintf("loadBalancerIP %s is not a free address of %s. %s", a.Spec.LoadBalancerIP, p.own, remedy)
	case !a.addr.IsValid():
		return fmt.Sprintf("No address of %s is free. %s", p.own, remedy)
	case p.shared.IsValid() && a.addr != p.shared:
		return fmt.Sprintf("A port of this Service is taken on the node's address, so it has %s, which only the cluster and dozekube tunnel reach. %s", a.addr, remedy)
	}
	return ""
}

// gather gives each Service its addresses from all pools, in the order of its families.
func gather(all []assignment) map[*service][]netip.Addr {
	given := map[*service][]netip.Addr{}
	for _, a := range all {
		addrs := given[a.service]
		if a.addr.IsValid() {
			addrs = append(addrs, a.addr)
			slices.SortFunc(addrs, func(x, y netip.Addr) int { return a.place(x) - a.place(y) })
		}
		given[a.service] = addrs
	}
	return given
}
