package netpolicy

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, format string, args ...any) *T {
	t.Helper()
	o := new(T)
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), o); err != nil {
		t.Fatal(err)
	}
	return o
}

// passes follows the first packet of a TCP connection through a chain, as the kernel would.
func passes(rules, chain string, from, to netip.Addr, port int) bool {
	for line := range strings.Lines(rules) {
		words := strings.Fields(line)
		if words[0] != "-A" || words[1] != chain {
			continue
		}
		matches := true
		for pair := range slices.Chunk(words[2:], 2) {
			switch value := pair[1]; pair[0] {
			case "-s", "-d":
				if !strings.Contains(value, "/") {
					value = alone(netip.MustParseAddr(value)).String()
				}
				matches = matches && netip.MustParsePrefix(value).Contains(map[string]netip.Addr{"-s": from, "-d": to}[pair[0]])
			case "-p":
				matches = matches && value == "tcp"
			case "--dport":
				first, last, _ := strings.Cut(value, ":")
				low, _ := strconv.Atoi(first)
				high, _ := strconv.Atoi(last)
				matches = matches && low <= port && port <= high
			case "--ctstate":
				matches = false
			case "-j":
				if matches && value == "RETURN" {
					return true
				}
				if matches && (value == "DROP" || !passes(rules, value, from, to, port)) {
					return false
				}
			}
		}
	}
	return true
}

func TestRules(t *testing.T) {
	addresses := map[string]string{"db": "10.244.0.2", "web": "10.244.0.3", "far": "10.244.1.2", "guest": "10.244.1.3", "unknown": "10.244.0.9", "outside": "192.0.2.7"}
	const db = "podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress], "
	for name, c := range map[string]struct {
		specs []string
		// allowed and denied list connections as FROM>TO:PORT.
		allowed, denied string
	}{
		"no policy":                {nil, "web>db:80 outside>db:80 db>outside:80", ""},
		"deny all":                 {[]string{"policyTypes: [Ingress]"}, "db>outside:80 db>db:80", "web>db:80 far>web:80 outside>db:80"},
		"an empty rule admits all": {[]string{db + "ingress: [{}]"}, "outside>db:80 guest>db:1", ""},
		"a pod selector keeps to its namespace": {
			[]string{db + "ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]"}, "web>db:80 far>db:80 guest>web:80", "guest>db:80 outside>db:80",
		},
		"a namespace selector": {
			[]string{db + "ingress: [{from: [{namespaceSelector: {matchExpressions: [{key: team, operator: In, values: [b]}]}}]}]"}, "guest>db:80", "web>db:80",
		},
		"both selectors must match": {
			[]string{db + "ingress: [{from: [{namespaceSelector: {}, podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}}]}]"}, "", "guest>db:80 web>db:80",
		},
		"ports by number, range, name and protocol": {
			[]string{db + "ingress: [{ports: [{port: 80}, {port: 90, endPort: 92}, {port: sql}, {port: none}, {protocol: UDP}]}]"},
			"web>db:80 web>db:92 web>db:5432", "web>db:81 web>db:93",
		},
		"policies add up, over an exception too": {
			[]string{db + "ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.244.0.0/16]}}]}]", db + "ingress: [{from: [{ipBlock: {cidr: 10.244.1.2/32}}]}]"},
			"outside>db:80 far>db:80", "web>db:80 guest>db:80",
		},
		"egress, with the receiver's port name": {
			[]string{"podSelector: {matchLabels: {app: web}}, policyTypes: [Egress], egress: [{ports: [{port: sql}]}]"},
			"web>db:5432 db>web:80", "web>db:80 web>outside:5432",
		},
		"both ends must agree": {[]string{db, "policyTypes: [Egress], egress: [{}]"}, "db>web:80", "web>db:80"},
		"an isolated pod whose address is not reported yet": {
			[]string{"podSelector: {matchLabels: {app: starting}}, policyTypes: [Ingress, Egress]"}, "web>db:80 far>web:80", "web>unknown:80 unknown>outside:80",
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := cluster{node: "here", podRange: netip.MustParsePrefix("10.244.0.0/24"), namespaces: map[string]map[string]string{"a": nil, "b": {"team": "b"}}}
			for _, p := range [][4]string{{"db", "a", "db", "here"}, {"web", "a", "web", "here"}, {"far", "a", "web", "there"}, {"guest", "b", "web", "there"}, {"starting", "a", "starting", "here"}} {
				state.pods = append(state.pods, parse[pod](t, `{metadata: {namespace: %s, labels: {app: %s}}, status: {podIPs: [{ip: %q}]},
  spec: {nodeName: %s, containers: [{ports: [{name: sql, protocol: TCP, containerPort: 5432}]}]}}`, p[1], p[2], addresses[p[0]], p[3]))
			}
			for _, spec := range c.specs {
				state.policies = append(state.policies, parse[policy](t, "{metadata: {namespace: a}, spec: {%s}}", spec))
			}
			rules := state.rules()
			for want, connections := range map[bool]string{true: c.allowed, false: c.denied} {
				for connection := range strings.FieldsSeq(connections) {
					parts := strings.FieldsFunc(connection, func(r rune) bool { return r == '>' || r == ':' })
					port, _ := strconv.Atoi(parts[2])
					if passes(rules, mainChain, netip.MustParseAddr(addresses[parts[0]]), netip.MustParseAddr(addresses[parts[1]]), port) != want {
						t.Errorf("want %t for %s from:\n%s", want, connection, rules)
					}
				}
			}
		})
	}
}

func TestEachFamilyHasItsOwnRules(t *testing.T) {
	state := cluster{node: "here", policies: []*policy{parse[policy](t, `{spec: {podSelector: {matchLabels: {app: db}}, policyTypes: [Ingress], ingress: [{from: [
  {podSelector: {matchLabels: {app: web}}}, {ipBlock: {cidr: "2001:db8::/32", except: ["2001:db8:1::/48"]}}, {ipBlock: {cidr: 192.0.2.0/24}}]}]}}`)}}
	for i, app := range []string{"db", "web", "other"} {
		state.pods = append(state.pods, parse[pod](t, `{metadata: {labels: {app: %s}}, spec: {nodeName: here}, status: {podIPs: [{ip: 10.244.0.%d}, {ip: "fd00::%[2]d"}]}}`, app, i+2))
	}
	for db, callers := range map[string]map[string]bool{
		"10.244.0.2/24": {"10.244.0.3": true, "10.244.0.4": false, "192.0.2.1": true},
		"fd00::2/64":    {"fd00::3": true, "fd00::4": false, "2001:db8:2::1": true, "2001:db8:1::1": false},
	} {
		to := netip.MustParsePrefix(db)
		state.podRange = to.Masked()
		rules := state.rules()
		for from, want := range callers {
			if passes(rules, mainChain, netip.MustParseAddr(from), to.Addr(), 80) != want || strings.Contains(rules, "::") != to.Addr().Is6() {
				t.Errorf("want %t from %s in:\n%s", want, from, rules)
			}
		}
	}
}

func TestWithoutLeavesExactlyTheRest(t *testing.T) {
	addr := func(last int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(last)}) }
	prefixes := rapid.Custom(func(t *rapid.T) netip.Prefix {
		return netip.PrefixFrom(addr(rapid.IntRange(0, 255).Draw(t, "address")), rapid.IntRange(24, 32).Draw(t, "bits")).Masked()
	})
	rapid.Check(t, func(t *rapid.T) {
		block, exceptions := prefixes.Draw(t, "block"), rapid.SliceOfN(prefixes, 0, 4).Draw(t, "exceptions")
		var texts []string
		for _, e := range exceptions {
			texts = append(texts, e.String())
		}
		rest := without(block, texts)
		for last := range 256 {
			has := func(p netip.Prefix) bool { return p.Contains(addr(last)) }
			if slices.ContainsFunc(rest, has) != (has(block) && !slices.ContainsFunc(exceptions, has)) {
				t.Fatalf("%v is wrong about %s", rest, addr(last))
			}
		}
	})
}
