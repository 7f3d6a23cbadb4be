package firewall

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const (
	trustedZone = "trusted"
	// ownZone comes before a zone of the user's that has a wider range, since firewalld goes by the zones' names.
	ownZone = "00-dozekube"
	// ownPolicy passes packets on to pods. The node's own rules keep out those of strangers.
	ownPolicy = "dozekube"
)

// zones are firewalld's, sorted by name.
type zones struct {
	all      []zone
	fallback string
	// lacksPolicy is set if firewalld knows policies, and ownPolicy is not among them.
	lacksPolicy bool
}

type zone struct {
	name                string
	accepts             bool
	interfaces, sources []string
	// text is all that firewalld has said of it.
	text string
}

func readZones(text string) *zones {
	head, list, _ := strings.Cut(text, "zones\n")
	z := &zones{}
	for line := range strings.Lines(head) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "default":
			z.fallback = value
		case "policies":
			z.lacksPolicy = !slices.Contains(strings.Fields(value), ownPolicy)
		}
	}
	for line := range strings.Lines(list) {
		words := strings.Fields(line)
		if len(words) > 0 && strings.HasPrefix(line, words[0]) {
			z.all = append(z.all, zone{name: words[0]})
		}
		if len(words) < 2 || len(z.all) == 0 {
			continue
		}
		last := &z.all[len(z.all)-1]
		switch last.text += line; words[0] {
		case "target:":
			last.accepts = words[1] == "ACCEPT"
		case "interfaces:":
			last.interfaces = words[1:]
		case "sources:":
			last.sources = words[1:]
		}
	}
	if len(z.all) == 0 {
		return nil
	}
	slices.SortFunc(z.all, func(a, b zone) int { return strings.Compare(a.name, b.name) })
	return z
}

// of is the zone that takes a packet, and bySource says that its address has decided.
func (z *zones) of(from netip.Addr, link string) (_ zone, bySource bool) {
	for i, takes := range []func(zone) bool{
		func(c zone) bool {
			return slices.ContainsFunc(c.sources, func(source string) bool { return parseRange(source).Contains(from) })
		},
		func(c zone) bool {
			return slices.ContainsFunc(c.interfaces, func(pattern string) bool { return isLink(pattern, link) })
		},
		func(c zone) bool { return c.name == z.fallback },
	} {
		if at := slices.IndexFunc(z.all, takes); at >= 0 {
			return z.all[at], i == 0
		}
	}
	return zone{name: z.fallback}, false
}

// firewalld wants each source in a zone that accepts all. An open port is not enough, since it passes nothing on to pods.
func (r Rules) firewalld(t Traffic) Obstacle {
	if r.zones == nil {
		return Obstacle{}
	}
	var flags []string
	target := trustedZone
	for _, s := range t.Sources {
		stopped := false
		for _, from := range s.Samples {
			if z, bySource := r.zones.of(from, r.link(t, s)); !z.accepts {
				if stopped = true; bySource && z.name < trustedZone {
					target = ownZone
				}
			}
		}
		if stopped {
			flags = append(flags, "--change-source="+s.String())
		}
	}
	if flags == nil {
		return Obstacle{}
	}
	var additions, changes []string
	if !slices.ContainsFunc(r.zones.all, func(z zone) bool { return z.name == target }) {
		additions = []string{"--new-zone=" + target, "--zone=" + target + " --set-target=ACCEPT"}
	}
	if routed := t.routed(); routed != nil && r.zones.lacksPolicy {
		const policy = "--policy=" + ownPolicy
		additions = append(additions, "--new-policy="+ownPolicy, policy+" --add-ingress-zone=ANY", policy+" --add-egress-zone=ANY")
		for _, pods := range routed {
			additions = append(additions, policy+richRule(pods, "destination address="+pods.String()))
		}
	}
	for _, flag := range flags {
		changes = append(changes, "--zone="+target+" "+flag)
	}
	if client, calls := t.client(); calls {
		z, _ := r.zones.of(t.Client, r.link(t, client))
		open := regexp.MustCompile(fmt.Sprintf(` %d/tcp|"%s" port port="%[1]d"`, t.APIPort, client))
		if !z.accepts && !open.MatchString(z.text) {
			changes = append(changes, "--zone="+z.name+richRule(client, fmt.Sprintf("source address=%s port port=%d protocol=tcp", client, t.APIPort)))
		}
	}
	return Obstacle{"firewalld", firewalldCommands(additions, changes)}
}

func richRule(s Source, match string) string {
	family := "ipv6"
	if s.Range.Addr().Is4() {
		family = "ipv4"
	}
	return fmt.Sprintf(" --add-rich-rule='rule family=%s %s accept'", family, match)
}

// firewalldCommands take effect now and for good. Only additions take a reload, which drops what the user has not made permanent.
func firewalldCommands(additions, changes []string) (commands []string) {
	const program = "sudo firewall-cmd "
	for _, flags := range slices.Concat(additions, changes) {
		if additions == nil {
			commands = append(commands, program+flags)
		}
		commands = append(commands, program+"--permanent "+flags)
	}
	if additions != nil {
		commands = append(commands, program+"--reload")
	}
	return commands
}
