package firewall

import (
	"net/netip"
	"strings"
	"testing"
)

const addresses = "== addresses\n1: lo    inet 127.0.0.1/8 scope host lo\n2: eth0    inet 192.168.1.20/24 brd 192.168.1.255 scope global eth0\n"

func source(text, sample string, pods bool) Source {
	return Source{Range: parseRange(text), Samples: []netip.Addr{netip.MustParseAddr(sample)}, Ports: []int{8443, 10250}, Pods: pods}
}

func traffic(more ...Source) Traffic {
	return Traffic{
		Own: []netip.Addr{netip.MustParseAddr("192.168.1.20")}, Pods: []netip.Addr{netip.MustParseAddr("10.244.0.2")},
		Sources: append([]Source{source("10.244.0.0/16", "10.244.1.2", true), source("192.168.1.21", "192.168.1.21", false)}, more...),
		APIPort: 8443,
	}
}

// wantCommands compares each obstacle's name and commands.
func wantCommands(t *testing.T, name, rules string, traffic Traffic, want ...string) {
	t.Helper()
	var got []string
	for _, o := range Read(addresses + rules).Obstacles(traffic) {
		got = append(append(got, o.Name), o.Commands...)
	}
	if got, want := strings.ReplaceAll(strings.Join(got, "\n"), "sudo ", ""), strings.Join(want, "\n"); got != want {
		t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
	}
}

func TestFirewalld(t *testing.T) {
	zone := func(name, target, interfaces, sources string) string {
		return name + "\n  target: " + target + "\n  interfaces: " + interfaces + "\n  sources: " + sources + "\n  ports: 80/tcp\n  rich rules: \n\trule family=\"ipv4\" drop\n\n"
	}
	public := "== firewalld\ndefault public\npolicies allow-host-ipv6 dozekube\nzones\n" + zone("public (default, active)", "default", "eth0", "")
	both := func(change string) string { return "firewall-cmd " + change + "\nfirewall-cmd --permanent " + change }

	closed := public + zone("trusted", "ACCEPT", "", "")
	calling := traffic(source("fd00:10:244::/56", "fd00:10:244::2", true))
	calling.Client = netip.MustParseAddr("192.168.1.2")
	wantCommands(t, "as installed", closed, calling, "firewalld",
		both("--zone=trusted --change-source=10.244.0.0/16"), both("--zone=trusted --change-source=192.168.1.21"), both("--zone=trusted --change-source=fd00:10:244::/56"),
		both("--zone=public --add-rich-rule='rule family=ipv4 source address=192.168.1.2 port port=8443 protocol=tcp accept'"))
	wantCommands(t, "wider ranges", public+zone("trusted (active)", "ACCEPT", "", "10.0.0.0/8 192.168.1.0/24"), traffic())
	wantCommands(t, "trusted by default", "== firewalld\ndefault trusted\nzones\n"+zone("trusted", "ACCEPT", "", ""), traffic())
	wantCommands(t, "only the interface is trusted", "== firewalld\ndefault public\npolicies allow-host-ipv6 dozekube\nzones\n"+zone("public", "default", "", "")+zone("trusted", "ACCEPT", "eth0", ""), traffic(),
		"firewalld", both("--zone=trusted --change-source=10.244.0.0/16"))
	wantCommands(t, "an earlier zone has the network", public+zone("internal", "default", "", "192.168.0.0/16")+zone("trusted", "ACCEPT", "veth+", "192.168.1.21"), traffic(),
		"firewalld", "firewall-cmd --permanent --new-zone=00-dozekube", "firewall-cmd --permanent --zone=00-dozekube --set-target=ACCEPT",
		"firewall-cmd --permanent --zone=00-dozekube --change-source=192.168.1.21", "firewall-cmd --reload")
	const policy = "firewall-cmd --permanent --policy=dozekube "
	wantCommands(t, "a second node", strings.NewReplacer(" dozekube", "", "80/tcp", "8443/tcp").Replace(public)+zone("trusted", "ACCEPT", "", "10.244.0.0/16 fd00::/8"), calling,
		"firewalld", "firewall-cmd --permanent --new-policy=dozekube", policy+"--add-ingress-zone=ANY", policy+"--add-egress-zone=ANY",
		policy+"--add-rich-rule='rule family=ipv4 destination address=10.244.0.0/16 accept'", policy+"--add-rich-rule='rule family=ipv6 destination address=fd00:10:244::/56 accept'",
		"firewall-cmd --permanent --zone=trusted --change-source=192.168.1.21", "firewall-cmd --reload")
	wantCommands(t, "no answer", "== firewalld\n", traffic())
}

func TestIptables(t *testing.T) {
	const ufw = `== iptables
*filter
:INPUT DROP [0:0]
:FORWARD DROP [0:0]
:ufw-before-input - [0:0]
:ufw-not-local - [0:0]
:ufw-user-input - [0:0]
-A INPUT -j ufw-before-input
-A ufw-before-input -i lo -j ACCEPT
-A ufw-before-input -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A ufw-before-input -j ufw-not-local
-A ufw-before-input -j ufw-user-input
-A ufw-not-local -m addrtype --dst-type LOCAL -j RETURN
-A ufw-not-local -j DROP
-A ufw-user-input -m limit --limit 3/min -j LOG --log-prefix "[UFW -j ACCEPT] "
-A ufw-user-input -p tcp -m tcp --dport 22 -m comment --comment "a \"b\" -s c" -j ACCEPT
`
	const pods, peer = "ufw prepend allow from 10.244.0.0/16 comment dozekube", "ufw prepend allow from 192.168.1.21 comment dozekube"
	calling := traffic()
	calling.Client = netip.MustParseAddr("192.168.1.2")
	wantCommands(t, "ufw as installed", ufw, calling, "ufw", pods, peer, "ufw prepend allow from 192.168.1.2 to any port 8443 proto tcp comment dozekube")
	wantCommands(t, "only kubectl is kept out", ufw+"-A ufw-user-input ! -s 192.168.1.2/32 -j ACCEPT\n", calling)
	for name, c := range map[string]struct {
		rules string
		want  []string
	}{
		"no rules":                       {"== iptables\n== ip6tables\n", nil},
		"open ports":                     {ufw + "-A ufw-user-input -p tcp -m multiport --dports 8443,10000:11000 -j ACCEPT\n", nil},
		"one open port":                  {ufw + "-A ufw-user-input -p tcp -m tcp --dport 8443 -j ACCEPT\n", []string{"ufw", pods, peer}},
		"an open link":                   {ufw + "-A ufw-user-input -i eth0 -j ACCEPT\n", []string{"ufw", pods}},
		"an earlier deny":                {ufw + "-A ufw-user-input -s 10.0.0.0/8 -j DROP\n-A ufw-user-input -j ACCEPT\n", []string{"ufw", pods}},
		"an unknown match":               {ufw + "-A ufw-user-input -m recent --update -j DROP\n-A ufw-user-input -m set --match-set friends src -j ACCEPT\n", nil},
		"routing rejected":               {ufw + "-A ufw-user-input -j ACCEPT\n-A FORWARD -s 10.244.0.0/16 -j REJECT\n", []string{"ufw", "ufw route prepend allow from 10.244.0.0/16 comment dozekube"}},
		"routing rejected for strangers": {ufw + "-A ufw-user-input -j ACCEPT\n-A FORWARD -s 10.244.0.0/16 -j ACCEPT\n-A FORWARD -s 192.168.1.21/32 -j ACCEPT\n-A FORWARD -j REJECT\n", []string{"ufw", "ufw route prepend allow to 10.244.0.0/16 comment dozekube"}},
		"nothing goes out":               {ufw + ":OUTPUT DROP [0:0]\n-A OUTPUT -o lo -j ACCEPT\n-A OUTPUT -o eth0 -j ACCEPT\n-A ufw-user-input -j ACCEPT\n", []string{"ufw", "ufw prepend allow out to 10.244.0.0/16 comment dozekube"}},
		"ufw switched off":               {"== iptables\n:INPUT ACCEPT [0:0]\n:ufw-before-input - [0:0]\n-A INPUT -j ufw-before-input\n", nil},
		"a goto":                         {"== iptables\n:INPUT ACCEPT [0:0]\n:OWN - [0:0]\n-A INPUT -g OWN\n-A INPUT -j DROP\n", nil},
		"a last rule that rejects": {
			"== iptables\n:INPUT ACCEPT [0:0]\n-A INPUT -i eth0 -j ACCEPT\n-A INPUT -j REJECT --reject-with icmp-host-prohibited\n",
			[]string{"iptables", "iptables -I INPUT -s 10.244.0.0/16 -j ACCEPT"},
		},
	} {
		wantCommands(t, name, c.rules, traffic(), c.want...)
	}
	wantCommands(t, "ufw without IPv6", ufw+"-A ufw-user-input -j ACCEPT\n== ip6tables\n:INPUT DROP [0:0]\n", traffic(source("fd00:10:244::/56", "fd00:10:244::2", true)),
		"ufw", "sed -i 's/^IPV6=.*/IPV6=yes/' /etc/default/ufw", "ufw reload", "ufw prepend allow from fd00:10:244::/56 comment dozekube")
	wantCommands(t, "IPv6", "== ip6tables\n:INPUT DROP [0:0]\n", traffic(source("fd00:10:244::/56", "fd00:10:244::2", true)),
		"iptables", "ip6tables -I INPUT -s fd00:10:244::/56 -j ACCEPT")
}
