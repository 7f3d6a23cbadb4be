package addon

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestBuiltInAddonsFollowTheClustersFamilies(t *testing.T) {
	const own = "192.0.2.0/24,2001:db8::/64"
	for _, c := range []struct {
		services, subnet string
		want             []string
	}{
		{layout.ServiceCIDR, own, []string{
			"--node-ip \"192.0.2.2\" \\\n  --range 192.0.2.128/25 \\\n  --kubeconfig", "--service-range=10.96.0.0/12 --release", "forward . /etc/resolv.conf ",
			"use cluster DNS.\nserver = \"http://10.96.0.11\"",
		}},
		{layout.ServiceCIDR, "", []string{"\n  --share-node-ip --range 10.244.255.0/24 \\\n  --kubeconfig"}},
		{"fd02::/112", own, []string{
			"--range 2001:db8::1:100/120", "--pod-range=fd00:10:244::/56", "forward . [2001:db8::2]:10253 ", `"http://[fd02::b]"`,
		}},
		{"fd02::/112", "", []string{"--share-node-ip --range fd00:10:244:ff::/64", "forward . /etc/resolv.conf "}},
		{"10.96.0.0/16,fd02::/112", own, []string{
			"--range 192.0.2.128/25 \\\n  --range 2001:db8::1:100/120", "--member=dozekube=192.0.2.2,2001:db8::2", "RequireDualStack", `"10.244.0.0/24,fd00:10:244::/64"`,
		}},
	} {
		var all strings.Builder
		for _, a := range builtIns(t) {
			p := a.sampleProfile()
			if p.Subnet = c.subnet; c.subnet == "" {
				p.Driver = profile.SSH
			}
			_ = p.ServiceCIDR.UnmarshalText([]byte(c.services))
			p.SetAddresses(&p.Nodes[0], netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("2001:db8::2"))
			objects, err := a.RenderManifests(p)
			files, nodeErr := a.RenderNode(p, p.Nodes[0])
			if err != nil || nodeErr != nil {
				t.Fatal(a.Name, err, nodeErr)
			}
			for _, o := range objects {
				fmt.Fprint(&all, o.Object)
			}
			for _, f := range files.Files {
				all.Write(f.Data)
			}
		}
		for _, want := range c.want {
			if !strings.Contains(all.String(), want) {
				t.Errorf("with %s on %q, nothing has %q", c.services, c.subnet, want)
			}
		}
	}
}
