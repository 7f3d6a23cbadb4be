// Package firewall reads the rules of a host's firewall, and spells the commands that let a cluster's own traffic
// through. It changes nothing: what a firewall lets in is for the host's owner to say.
package firewall

import (
	"net/netip"
	"slices"
	"strings"
)

// Script prints what Read takes. It needs root.
const Script = `export LC_ALL=C
echo '== addresses'; ip -o address
if systemctl -q is-active firewalld; then
  echo '== firewalld'
  # Each call takes a while. The oldest versions have no policies.
  { fallback=$(firewall-cmd --get-default-zone); echo "default $fallback"; } &
  { policies=$(firewall-cmd --get-policies 2>/dev/null) && echo "policies $policies"; } &
  zones=$(firewall-cmd --list-all-zones); wait; printf 'zones\n%s\n' "$zones"
fi
for program in iptables ip6tables; do echo "== $program"; $program-save | sed -n '/^\*filter/,/^COMMIT/p'; done 2>/dev/null
:`

// podLink stands for the interface of a pod.
const podLink = "veth0"

// Source is the pods' range or another node. A host must take its packets, and pass them on.
type Source struct {
	Range netip.Prefix
	// Samples are addresses in the range that the cluster uses.
	Samples []netip.Addr
	// Ports are those of the host that the cluster cannot do without.
	Ports []int
	// Pods come in through interfaces of their own.
	Pods bool
}

func (s Source) String() string {
	if s.Range.IsSingleIP() {
		return s.Range.Addr().String()
	}
	return s.Range.String()
}

// Traffic is what a cluster sends to one host.
type Traffic struct {
	// Own are the host's addresses as a node, and Pods are addresses of its pods. Each has one of each family.
	Own, Pods []netip.Addr
	Sources   []Source
	// Client is the user's machine. It could use a tunnel, so it is let in only along with others.
	Client  netip.Addr
	APIPort int
}

// Obstacle is a firewall that stops some of the traffic.
type Obstacle struct {
	Name string
	// Commands let all of it through. They last, unless Name is "iptables".
	Commands []string
}

// Rules are those of one host.
type Rules struct {
	// links has the interface of each address.
	links  map[netip.Addr]string
	zones  *zones
	tables map[string]table
}

// Read takes the output of Script.
func Read(text string) Rules {
	r := Rules{links: map[netip.Addr]string{}, tables: map[string]table{}}
	for section := range strings.SplitSeq("\n"+text, "\n== ") {
		switch name, body, _ := strings.Cut(section, "\n"); name {
		case "addresses":
			for line := range strings.Lines(body) {
				if words := strings.Fields(line); len(words) > 3 {
					r.links[parseRange(words[3]).Addr()] = words[1]
				}
			}
		case "firewalld":
			r.zones = readZones(body)
		case "iptables", "ip6tables":
			r.tables[name] = readTable(body)
		}
	}
	return r
}

// Obstacles lists the firewalls that would stop the traffic.
func (r Rules) Obstacles(t Traffic) []Obstacle {
	return slices.DeleteFunc([]Obstacle{r.firewalld(t), r.iptables(t)}, func(o Obstacle) bool { return len(o.Commands) == 0 })
}

// link is the interface through which a source's packets come.
func (r Rules) link(t Traffic, s Source) string {
	if s.Pods {
		return podLink
	}
	return r.links[ofFamily(t.Own, s.Range.Addr())]
}

// routed lists the pods' ranges if other nodes send packets there. A hypervisor's bridge may give those any source address.
func (t Traffic) routed() (pods []Source) {
	if slices.ContainsFunc(t.Sources, func(s Source) bool { return !s.Pods }) {
		pods = slices.DeleteFunc(slices.Clone(t.Sources), func(s Source) bool { return !s.Pods })
	}
	return pods
}

// client is the source that stands for kubectl, if it calls from outside.
func (t Traffic) client() (Source, bool) {
	return Source{Range: netip.PrefixFrom(t.Client, t.Client.BitLen()), Samples: []netip.Addr{t.Client}, Ports: []int{t.APIPort}},
		t.Client.IsGlobalUnicast() && !slices.Contains(t.Own, t.Client)
}

func ofFamily(addresses []netip.Addr, like netip.Addr) netip.Addr {
	for _, address := range addresses {
		if address.Is4() == like.Is4() {
			return address
		}
	}
	return netip.Addr{}
}

// parseRange also takes a lone address. For anything else it gives a range that holds nothing.
func parseRange(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}
