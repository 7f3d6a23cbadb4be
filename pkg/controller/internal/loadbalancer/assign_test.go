package loadbalancer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// given describes a Service. has is the address in its status, and ours says that this controller put it there.
type given struct {
	port              int
	has, wants, class string
	ours              bool
}

func (g given) service(t *testing.T) *service {
	var ingress, mark string
	if g.has != "" {
		ingress = fmt.Sprintf(`{"ip": %q}`, g.has)
	}
	if g.ours {
		mark = g.has
	}
	s := &service{}
	err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}, "status": {"loadBalancer": {"ingress": [%s]}},
		"spec": {"ipFamilies": ["IPv4"], "loadBalancerIP": %q, "loadBalancerClass": %q, "ports": [{"protocol": "TCP", "port": %d}]}}`,
		ownAnnotation, mark, ingress, g.wants, g.class, cmp.Or(g.port, 80)), s)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAssign(t *testing.T) {
	four := pool{own: netip.MustParsePrefix("192.0.2.8/30"), reserved: []netip.Addr{netip.MustParseAddr("192.0.2.9")}}
	host := pool{own: netip.MustParsePrefix("10.244.255.0/24"), shared: netip.MustParseAddr("192.0.2.1")}
	for name, c := range map[string]struct {
		pool     pool
		services []given
		// want has an address or - for each managed Service, with ! for a warning.
		want string
	}{
		"each gets its own until none is left": {four, []given{{}, {}, {}, {}}, "192.0.2.8 192.0.2.10 192.0.2.11 -!"},
		"a younger Service keeps what it has":  {four, []given{{}, {has: "192.0.2.8"}}, "192.0.2.10 192.0.2.8"},
		"a duplicate moves":                    {four, []given{{has: "192.0.2.11"}, {has: "192.0.2.11"}}, "192.0.2.11 192.0.2.8"},
		"a request comes first":                {four, []given{{}, {wants: "192.0.2.8"}}, "192.0.2.10 192.0.2.8"},
		"a request takes nothing away":         {four, []given{{wants: "192.0.2.8"}, {has: "192.0.2.8"}}, "-! 192.0.2.8"},
		"a changed request is followed":        {four, []given{{has: "192.0.2.8", wants: "192.0.2.11"}}, "192.0.2.11"},
		"a bad request gets nothing":           {four, []given{{wants: "192.0.2.9"}, {wants: "198.51.100.1"}, {wants: "::1"}, {wants: "x"}}, "-! -! -! -!"},
		"an address of an old range moves":     {four, []given{{has: "198.51.100.1", ours: true}}, "192.0.2.8"},
		"another controller's are left alone":  {four, []given{{has: "198.51.100.1"}, {class: "example.test/other"}}, ""},
		"the node's address is shared by port": {host, []given{{}, {port: 443}, {}}, "192.0.2.1 192.0.2.1 10.244.255.1!"},
		"sshd keeps its port":                  {host, []given{{port: 22}, {port: 22, has: "192.0.2.1", ours: true}}, "10.244.255.1! 10.244.255.2!"},
	} {
		t.Run(name, func(t *testing.T) {
			var services []*service
			for _, g := range c.services {
				services = append(services, g.service(t))
			}
			var got []string
			for _, a := range c.pool.assign(services, func(p port) bool { return p.Port == 22 }) {
				text := "-"
				if a.addr.IsValid() {
					text = a.addr.String()
				}
				if a.warning != "" {
					text += "!"
				}
				got = append(got, text)
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAServiceGetsAnAddressOfEachOfItsFamilies(t *testing.T) {
	pools := []pool{{own: netip.MustParsePrefix("192.0.2.128/25")}, {own: netip.MustParsePrefix("2001:db8::100/120")}}
	for asked, want := range map[string]string{
		"IPv6":                      "2001:db8::101",
		"IPv6,IPv4":                 "2001:db8::101,192.0.2.128",
		"IPv4,IPv6 192.0.2.200":     "192.0.2.200,2001:db8::101",
		"IPv4,IPv6 2001:DB8:0::1ab": "192.0.2.128,2001:db8::1ab",
		"IPv6 192.0.2.200":          "",
	} {
		families, ip, _ := strings.Cut(asked, " ")
		s := given{wants: ip}.service(t)
		s.Spec.IPFamilies = strings.Split(families, ",")
		var all []assignment
		for _, p := range pools {
			all = append(all, p.assign([]*service{s}, nil)...)
		}
		if got := mark(gather(all)[s]); got != want {
			t.Errorf("%s: got %q, want %q", asked, got, want)
		}
	}
}

func TestThePoolLeavesOutTheEndsOfANetwork(t *testing.T) {
	all := slices.Collect(pool{own: netip.MustParsePrefix("192.0.2.77/24")}.all())
	if len(all) != 253 || all[0].String() != "192.0.2.1" || all[252].String() != "192.0.2.253" {
		t.Errorf("got %v", all)
	}
}
