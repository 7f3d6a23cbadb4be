package container

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func testDriver(p profile.Profile, publish ...int) *containerDriver {
	p.Nodes = []profile.Node{{Name: p.Name}, {Name: p.Name + "-m02", Index: 1}}
	return New(Options{Profile: &p, Publish: func() []int { return publish }}).(*containerDriver)
}

func occupy(t *testing.T, port int) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestOnlyATakenPortMoves(t *testing.T) {
	d := testDriver(profile.Profile{Name: "ports"}, 80)
	p := d.Profile
	for i := range p.Nodes {
		if err := d.assignPorts(&p.Nodes[i], true); err != nil {
			t.Fatal(err)
		}
	}
	before := []int{p.Nodes[0].SSH.Port, p.Nodes[1].SSH.Port, p.Published[80], p.Published[layout.APIPort]}
	if distinct := slices.Compact(slices.Sorted(slices.Values(before))); len(distinct) != 4 || distinct[0] < firstPort {
		t.Fatalf("ports are %v", before)
	}

	occupy(t, before[3])
	d.Publish = func() []int { return []int{80, 443} }
	if err := d.assignPorts(&p.Nodes[0], false); err != nil {
		t.Fatal(err)
	}
	if p.Nodes[0].SSH.Port != before[0] || p.Published[80] != before[2] || p.Published[layout.APIPort] == before[3] || len(p.Published) != 2 {
		t.Errorf("%v became %d and %v", before, p.Nodes[0].SSH.Port, p.Published)
	}
}

func TestTheUsersPortsAreChecked(t *testing.T) {
	for kind, ports := range map[fault.Kind][]string{
		fault.PortTaken: {strconv.Itoa(occupy(t, 0)) + ":80"},
		fault.BadValue:  {"8080-8082:80-82", "0.0.0.0:8081:90"},
	} {
		d := testDriver(profile.Profile{Name: "ports", Ports: ports})
		if err := d.assignPorts(&d.Profile.Nodes[0], true); !fault.Is(err, kind) || d.Profile.Published != nil {
			t.Errorf("%v: got %v and %v, want %s and no change", ports, err, d.Profile.Published, kind.ID)
		}
	}
}

func TestCandidateSubnets(t *testing.T) {
	lan := netip.MustParsePrefix("192.168.192.0/20")
	subnets := candidateSubnets(&profile.Profile{ID: "a", Subnet: "192.168.77.0/24"}, []netip.Prefix{lan})
	if subnets[0].String() != "192.168.77.0/24" || len(subnets) != 1+subnetCount-16 || slices.ContainsFunc(subnets, lan.Overlaps) {
		t.Errorf("got %v", subnets)
	}
	if a, b := candidateSubnets(&profile.Profile{ID: "a"}, nil), candidateSubnets(&profile.Profile{ID: "b"}, nil); a[0] == b[0] {
		t.Errorf("two profiles both start at %v", a[0])
	}
}

func TestUplinks(t *testing.T) {
	const routes = "Iface\tDestination\tGateway\ntun0\t00000000\t0100080A\neth0\t00000000\t010200C0\ndocker0\t000011AC\t00000000\n"
	if got := uplinks(routes); !slices.Equal(got, []string{"tun0", "eth0"}) {
		t.Errorf("got %v", got)
	}
}

func TestCheckEngine(t *testing.T) {
	for name, c := range map[string]struct {
		change     func(*profile.Profile, *engine.Info)
		dockerHost string
		want       fault.Kind
	}{
		"fine":                  {},
		"loopback TCP":          {dockerHost: "tcp://127.0.0.1:2375"},
		"another machine":       {dockerHost: "ssh://me@build.test", want: fault.NoEngine},
		"Windows":               {change: func(_ *profile.Profile, i *engine.Info) { i.OS = "windows" }, want: fault.NoEngine},
		"rootless":              {change: func(_ *profile.Profile, i *engine.Info) { i.Rootless, i.CgroupV2, i.CanLimit = true, true, true }},
		"rootless on cgroup v1": {change: func(_ *profile.Profile, i *engine.Info) { i.Rootless = true }, want: fault.RootlessEngine},
		"one letter":            {change: func(p *profile.Profile, _ *engine.Info) { p.Name = "a" }, want: fault.BadValue},
		"too many CPUs":         {change: func(p *profile.Profile, _ *engine.Info) { p.CPUs = 5 }, want: fault.BadValue},
		"too much memory":       {change: func(p *profile.Profile, _ *engine.Info) { p.MemoryMiB = 8193 }, want: fault.BadValue},
	} {
		t.Setenv("DOCKER_HOST", c.dockerHost)
		d := testDriver(profile.Profile{Name: "ab", Driver: profile.Docker, CPUs: 4, MemoryMiB: 8192})
		info := engine.Info{OS: "linux", Arch: "arm64", CPUs: 4, MemoryMiB: 8192}
		if c.change != nil {
			c.change(d.Profile, &info)
		}
		if err := CheckEngine(d.Profile, info); (err != nil || c.want.ID != "") && !fault.Is(err, c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want.ID)
		}
	}
}

func TestParseAnnouncement(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBa1UohvSy5ER0g060ELA7XSoMtbEsNpMJUDSk1gESsu"
	log := announcement + "192.168.180.1 " + key + "\r\nsystemd 252\r\n" + announcement + "192.168.65.254 " + key + " \r\n"
	if ip, got, ok := parseAnnouncement(log); !ok || ip != "192.168.65.254" || got != key {
		t.Errorf("got %q, %q, %v", ip, got, ok)
	}
	for _, log := range []string{"", announcement + "192.168.180.1 " + key, announcement + key + "\n", announcement + "192.168.180.1 x\n"} {
		if _, _, ok := parseAnnouncement(log); ok {
			t.Errorf("accepted %q", log)
		}
	}
}
