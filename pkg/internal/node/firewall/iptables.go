package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// table is the filter table of one family, which is where ufw has its rules too.
type table map[string]*chain

type chain struct {
	policy string
	rules  [][]string
}

func readTable(text string) table {
	t := table{}
	for line := range strings.Lines(regexp.MustCompile(`"(\\.|[^"\\\n])*"`).ReplaceAllString(text, "text")) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0][0] == ':':
			t[words[0][1:]] = &chain{policy: words[1]}
		case words[0] == "-A" && t[words[1]] != nil:
			t[words[1]].rules = append(t[words[1]].rules, words[2:])
		}
	}
	return t
}

// way is a built-in chain.
type way string

const (
	input   way = "INPUT"
	forward way = "FORWARD"
	output  way = "OUTPUT"
)

// packet is the first of a TCP connection.
type packet struct {
	way      way
	from, to netip.Addr
	// link is the interface through which it comes, or goes if it is the host's own.
	link string
	port int
}

// stops is true only if the packet is sure to be dropped.
func (t table) stops(p packet) bool {
	accepted, returned := t.walk(string(p.way), p)
	if returned {
		// A node adds a last rule that forwards its pods' packets, so that chain's policy does not matter.
		return p.way != forward && t[string(p.way)] != nil && t[string(p.way)].policy == "DROP"
	}
	return !accepted
}

// walk says what may become of a packet in a chain. A target that is no chain, such as LOG, lets it return.
func (t table) walk(name string, p packet) (accepted, returned bool) {
	switch {
	case name == "ACCEPT":
		return true, false
	case name == "DROP" || name == "REJECT":
		return false, false
	case t[name] == nil:
		return false, true
	}
	for _, rule := range t[name].rules {
		jump := slices.IndexFunc(rule, func(word string) bool { return word == "-j" || word == "-g" })
		if jump < 0 || jump+1 == len(rule) {
			continue
		}
		matches, sure := p.matches(rule[:jump])
		if !matches {
			continue
		}
		accepted, goesOn := t.walk(rule[jump+1], p)
		if accepted {
			return true, false
		}
		if goesOn && (rule[jump] == "-g" || rule[jump+1] == "RETURN") {
			returned, goesOn = true, false
		}
		if sure && !goesOn {
			return false, returned
		}
	}
	return false, true
}

// matches is not sure of a rule with a condition that it does not know.
func (p packet) matches(words []string) (matches, sure bool) {
	sure = true
	for i, option := range words {
		if !strings.HasPrefix(option, "-") {
			continue
		}
		var holds bool
		switch value := strings.Join(words[i+1:min(i+2, len(words))], ""); option {
		case "-m", "--comment":
			continue
		case "-s":
			holds = parseRange(value).Contains(p.from)
		case "-d":
			holds = parseRange(value).Contains(p.to)
		case "-i":
			holds = isLink(value, p.link)
		case "-o":
			holds = isLink(value, p.link)
			if p.way == forward {
				holds = isLink(value, podLink)
			}
		case "-p":
			holds = value == "tcp"
		case "--dport", "--dports":
			holds = hasPort(value, p.port)
		case "--ctstate", "--state":
			holds = strings.Contains(value, "NEW")
		case "--dst-type":
			holds = p.way == input && strings.Contains(value, "LOCAL")
		case "--mark": // It is on a Service's packets only.
		default:
			sure = false
			continue
		}
		if negated := i > 0 && words[i-1] == "!"; holds == negated {
			return false, true
		}
	}
	return true, sure
}

func isLink(pattern, link string) bool {
	start, wild := strings.CutSuffix(pattern, "+")
	return link == pattern || wild && strings.HasPrefix(link, start)
}

// hasPort reads a list such as 22,8000:9000.
func hasPort(list string, port int) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(span string) bool {
		ends := strings.Split(span, ":")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		return first <= port && port <= last
	})
}

func programFor(s Source) string {
	if s.Range.Addr().Is4() {
		return "iptables"
	}
	return "ip6tables"
}

// stops reports whether the host would drop some of a source's calls, or of its own calls to that source.
func (r Rules) stops(t Traffic, s Source, w way) bool {
	for _, sample := range s.Samples {
		p := packet{way: w, from: sample, to: ofFamily(t.Own, sample), link: r.link(t, s)}
		switch w {
		case forward:
			p.to = ofFamily(t.Pods, sample)
		case output:
			p.from, p.to = p.to, p.from
		}
		for _, p.port = range s.Ports {
			if r.tables[programFor(s)].stops(p) {
				return true
			}
		}
	}
	return false
}

// hasUFW goes by a chain that ufw leaves empty when it is switched off.
func (r Rules) hasUFW(program, chain string) bool {
	return r.tables[program][chain] != nil && len(r.tables[program][chain].rules) > 0
}

func (r Rules) iptables(t Traffic) Obstacle {
	// These are the rules of firewalld's other backend, which its zones have told of.
	if r.zones != nil && r.tables["iptables"]["INPUT_ZONES"] != nil {
		return Obstacle{}
	}
	o := Obstacle{Name: "iptables"}
	if r.hasUFW("iptables", "ufw-before-input") {
		o.Name = "ufw"
	}
	lacksIPv6 := o.Name == "ufw" && !r.hasUFW("ip6tables", "ufw6-before-input")
	allow := func(s Source, w way, forUFW, forIptables string) {
		switch {
		case !r.stops(t, s, w):
		case o.Name != "ufw":
			o.Commands = append(o.Commands, fmt.Sprintf("sudo %s -I %s "+forIptables+" -j ACCEPT", programFor(s), w, s))
		default:
			if lacksIPv6 && s.Range.Addr().Is6() {
				o.Commands, lacksIPv6 = append(o.Commands, "sudo sed -i 's/^IPV6=.*/IPV6=yes/' /etc/default/ufw", "sudo ufw reload"), false
			}
			o.Commands = append(o.Commands, fmt.Sprintf("sudo ufw "+forUFW+" comment dozekube", s))
		}
	}
	for _, s := range t.Sources {
		allow(s, input, "prepend allow from %s", "-s %s")
		allow(s, forward, "route prepend allow from %s", "-s %s")
		allow(s, output, "prepend allow out to %s", "-d %s")
	}
	for _, pods := range t.routed() {
		// This stands for whatever address a bridge has given a node's packets.
		stranger := Source{Range: pods.Range, Samples: []netip.Addr{ofFamily([]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}, pods.Range.Addr())}, Ports: pods.Ports}
		allow(stranger, forward, "route prepend allow to %s", "-d %s")
	}
	if client, calls := t.client(); calls && o.Commands != nil {
		port := strconv.Itoa(t.APIPort)
		allow(client, input, "prepend allow from %s to any port "+port+" proto tcp", "-s %s -p tcp --dport "+port)
	}
	return o
}
