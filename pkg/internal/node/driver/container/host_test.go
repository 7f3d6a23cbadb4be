package container

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func testDriver(p profile.Profile, publish ...int) *containerDriver {
	p.Nodes = []profile.Node{{Name: p.Name}, {Name: p.Name + "-m02", Index: 1}}
	return New(Options{UI: ui.Discard(), Profile: &p, Publish: func() []int { return publish }}).(*containerDriver)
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
		if err := d.assignPorts(&p.Nodes[i], true, nil); err != nil {
			t.Fatal(err)
		}
	}
	before := []int{p.Nodes[0].SSH.Port, p.Nodes[1].SSH.Port, p.Published[80], p.Published[layout.APIPort]}
	if distinct := slices.Compact(slices.Sorted(slices.Values(before))); len(distinct) != 4 || distinct[0] < firstPort {
		t.Fatalf("ports are %v", before)
	}

	occupy(t, before[3])
	d.Publish = func() []int { return []int{80, 443} }
	if err := d.assignPorts(&p.Nodes[0], false, nil); err != nil {
		t.Fatal(err)
	}
	if p.Nodes[0].SSH.Port != before[0] || p.Published[80] != before[2] || p.Published[layout.APIPort] == before[3] || len(p.Published) != 2 {
		t.Errorf("%v became %d and %v", before, p.Nodes[0].SSH.Port, p.Published)
	}
}

func TestTheUsersPortsAreChecked(t *testing.T) {
	taken := occupy(t, 0)
	d := testDriver(profile.Profile{Name: "ports", Ports: []string{strconv.Itoa(taken) + ":80"}})
	p := d.Profile
	if err := d.assignPorts(&p.Nodes[0], true, nil); !fault.Is(err, fault.PortTaken) || p.Published != nil {
		t.Errorf("got %v and %v, want a refusal and no change", err, p.Published)
	}

	var own instance
	if err := json.Unmarshal(fmt.Appendf(nil, `{"State": {"Status": "running"}, "HostConfig": {"PortBindings": {"81/tcp": [{"HostIp": "", "HostPort": "%d"}]}}}`, taken), &own); err != nil {
		t.Fatal(err)
	}
	if err := d.assignPorts(&p.Nodes[0], true, own.held()); err != nil {
		t.Errorf("a port that the cluster itself holds is refused: %v", err)
	}
	d.seen = map[string]*instance{"ports-m02": &own}
	if givers := d.findGivers(); len(givers) != 1 {
		t.Errorf("the worker holds the first node's port, and %d containers give one up", len(givers))
	}

	p.Ports = []string{strconv.Itoa(p.Published[layout.APIPort]) + ":80"}
	if err := d.assignPorts(&p.Nodes[0], false, nil); !fault.Is(err, fault.PortTaken) {
		t.Errorf("the API server's port is given away: %v", err)
	}
}

func TestAPickedPortStaysUntilItIsTaken(t *testing.T) {
	d := testDriver(profile.Profile{Name: "ports", Ports: []string{"0:80"}, ByNode: map[int]profile.NodeSettings{1: {Ports: []string{"0:80-82"}}}})
	p := d.Profile
	assign := func() []spec.Port {
		for i := range p.Nodes {
			if err := d.assignPorts(&p.Nodes[i], true, nil); err != nil {
				t.Fatal(err)
			}
		}
		ports, _ := usersPorts(p, p.Nodes)
		return ports
	}
	first := assign()
	if first[0].Host < firstPort || first[1].Host < firstPort || first[1].Count != 3 || first[0].Overlaps(first[1]) {
		t.Fatalf("picked %v", first)
	}
	if again := assign(); !slices.Equal(again, first) {
		t.Errorf("%v became %v", first, again)
	}
	occupy(t, first[1].Host+2)
	if moved := assign(); moved[0] != first[0] || moved[1].Overlaps(first[1]) {
		t.Errorf("%v became %v", first, moved)
	}
	p.Ports = []string{"0:1-20000"}
	if err := d.assignPorts(&p.Nodes[0], true, nil); !fault.Is(err, fault.PortTaken) {
		t.Errorf("a range that is too long gave %v", err)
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
		"fine":            {},
		"loopback TCP":    {dockerHost: "tcp://127.0.0.1:2375"},
		"another machine": {dockerHost: "ssh://me@build.test", want: fault.NoEngine},
		"Windows":         {change: func(_ *profile.Profile, i *engine.Info) { i.OS = "windows" }, want: fault.NoEngine},
		"rootless": {change: func(_ *profile.Profile, i *engine.Info) {
			i.Rootless, i.CgroupV2, i.CanLimit = true, true, true
		}},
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
