package netpolicy

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// The chains are in the mangle table. It sees a packet after kube-proxy has chosen
// its pod and before it is masqueraded, and whatever the filter table accepts.
const (
	mainChain    = "DOZEKUBE-POLICY"
	ingressChain = "DOZEKUBE-INGRESS"
	egressChain  = "DOZEKUBE-EGRESS"
	// emptyChains starts the input of iptables-restore.
	emptyChains = "*mangle\n:" + mainChain + " - [0:0]\n:" + ingressChain + " - [0:0]\n:" + egressChain + " - [0:0]\n"
)

type direction struct {
	policyType, chain string
	// own and other are iptables' flags for the selected pod's address and its peer's.
	own, other string
}

var (
	ingress = direction{"Ingress", ingressChain, "-d", "-s"}
	egress  = direction{"Egress", egressChain, "-s", "-d"}
)

// cluster is all that one node's rules depend on. They are for the family of podRange.
type cluster struct {
	node     string
	podRange netip.Prefix
	// pods leaves out those that have finished or are on a node's network.
	pods     []*pod
	policies []*policy
	// namespaces maps each name to its labels.
	namespaces map[string]map[string]string
}

func (c *cluster) family() layout.Family { return layout.FamilyOf(c.podRange.Addr()) }

// address is not valid until the pod has reported it.
func (c *cluster) address(p *pod) netip.Addr {
	for _, reported := range p.Status.PodIPs {
		if layout.FamilyOf(reported.IP) == c.family() {
			return reported.IP
		}
	}
	return netip.Addr{}
}

func alone(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

// rules is the input of iptables-restore for the pods of this node.
func (c *cluster) rules() string {
	var out strings.Builder
	out.WriteString(emptyChains)
	fmt.Fprintf(&out, "-A %s -m conntrack --ctstate ESTABLISHED,RELATED -j RETURN\n", mainChain)
	for _, d := range []direction{egress, ingress} {
		fmt.Fprintf(&out, "-A %s %s %s -j %s\n", mainChain, d.own, c.podRange, d.chain)
		c.writeChain(&out, d)
	}
	out.WriteString("COMMIT\n")
	return out.String()
}

func (c *cluster) writeChain(out *strings.Builder, d direction) {
	var (
		open     []netip.Addr
		starting bool
	)
	for _, p := range c.pods {
		if p.Spec.NodeName != c.node {
			continue
		}
		allowed, isolated := c.allowed(p, d)
		switch ip := c.address(p); {
		case !ip.IsValid():
			starting = starting || isolated
		case !isolated:
			open = append(open, ip)
		default:
			// A pod that reaches itself through a Service passes here too.
			for _, match := range append(allowed, d.other+" "+ip.String()) {
				fmt.Fprintf(out, "-A %s %s %s %s -j RETURN\n", d.chain, d.own, ip, match)
			}
			fmt.Fprintf(out, "-A %s %s %s -j DROP\n", d.chain, d.own, ip)
		}
	}
	// A pod runs before its address is reported. Until then, any unknown address may be the isolated pod's.
	if starting {
		for _, ip := range open {
			fmt.Fprintf(out, "-A %s %s %s -j RETURN\n", d.chain, d.own, ip)
		}
		fmt.Fprintf(out, "-A %s -j DROP\n", d.chain)
	}
}

// allowed lists, as iptables matches, what the policies that select a pod let through.
func (c *cluster) allowed(p *pod, d direction) (matches []string, isolated bool) {
	for _, policy := range c.policies {
		spec, namespace := policy.Spec, policy.Metadata.Namespace
		if namespace != p.Metadata.Namespace || !slices.Contains(spec.PolicyTypes, d.policyType) || !spec.PodSelector.matches(p.Metadata.Labels) {
			continue
		}
		isolated = true
		rules := spec.Ingress
		if d == egress {
			rules = spec.Egress
		}
		for _, r := range rules {
			for _, block := range c.blocks(slices.Concat(r.From, r.To), namespace) {
				matches = append(matches, c.matches(p, d, block, r.Ports)...)
			}
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches), isolated
}

func (c *cluster) matches(p *pod, d direction, block netip.Prefix, ports []policyPort) (matches []string) {
	if len(ports) == 0 {
		return []string{d.other + " " + block.String()}
	}
	add := func(block netip.Prefix, protocol string, first, last int) {
		if first != 0 {
			matches = append(matches, fmt.Sprintf("%s %s -p %s --dport %d:%d", d.other, block, strings.ToLower(protocol), first, max(first, last)))
		}
	}
	for _, port := range ports {
		protocol := cmp.Or(port.Protocol, "TCP")
		// A name is looked up in the pod that receives the connection.
		switch name := port.Port.name; {
		case name != "" && d == ingress:
			add(block, protocol, p.namedPort(name, protocol), 0)
		case name != "":
			for _, other := range c.pods {
				if block.Contains(c.address(other)) {
					add(alone(c.address(other)), protocol, other.namedPort(name, protocol), 0)
				}
			}
		case port.Port.number != 0:
			add(block, protocol, port.Port.number, port.EndPort)
		default:
			matches = append(matches, fmt.Sprintf("%s %s -p %s", d.other, block, strings.ToLower(protocol)))
		}
	}
	return matches
}

// blocks lists the addresses of the peers of a policy in a namespace.
func (c *cluster) blocks(peers []peer, namespace string) (blocks []netip.Prefix) {
	if len(peers) == 0 {
		return []netip.Prefix{netip.PrefixFrom(c.podRange.Addr(), 0).Masked()}
	}
	for _, peer := range peers {
		if peer.IPBlock != nil {
			if block, err := netip.ParsePrefix(peer.IPBlock.CIDR); err == nil && layout.FamilyOf(block.Addr()) == c.family() {
				blocks = append(blocks, without(block.Masked(), peer.IPBlock.Except)...)
			}
			continue
		}
		for _, p := range c.pods {
			inNamespace := p.Metadata.Namespace == namespace
			if peer.NamespaceSelector != nil {
				labels, known := c.namespaces[p.Metadata.Namespace]
				inNamespace = known && peer.NamespaceSelector.matches(labels)
			}
			if inNamespace && c.address(p).IsValid() && (peer.PodSelector == nil || peer.PodSelector.matches(p.Metadata.Labels)) {
				blocks = append(blocks, alone(c.address(p)))
			}
		}
	}
	return blocks
}

// without halves a block until no part overlaps an exception. Another rule may
// still allow what this one excepts, so an exception cannot be a DROP.
func without(block netip.Prefix, exceptions []string) []netip.Prefix {
	for _, text := range exceptions {
		exception, err := netip.ParsePrefix(text)
		if err == nil && !exception.Overlaps(block) {
			continue
		}
		if err != nil || exception.Bits() <= block.Bits() {
			return nil
		}
		return append(without(layout.Block(block, block.Bits()+1, 0), exceptions), without(layout.Block(block, block.Bits()+1, 1), exceptions)...)
	}
	return []netip.Prefix{block}
}
