//go:build linux

package agent

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

var (
	network = traffic.NetworkOf(layout.Network{})
	api     = netip.MustParseAddrPort("10.89.0.2:8443")
	laptop  = netip.MustParseAddrPort("10.89.0.1:40000")
	kubelet = netip.MustParseAddrPort("10.89.0.3:40000")
	somePod = netip.MustParseAddrPort("10.244.1.7:40000")
	app     = netip.MustParseAddrPort("10.89.0.2:30080")
)

func TestWhichPacketsWake(t *testing.T) {
	open := func(src, dst netip.AddrPort) traffic.Packet { return traffic.Packet{Src: src, Dst: dst, Opens: true} }
	ask := func(size int) traffic.Packet { return traffic.Packet{Src: laptop, Dst: api, Payload: size} }
	echo := func(size int) traffic.Packet { return traffic.Packet{Src: api, Dst: laptop, Payload: size} }
	controllers, frozenPod := Config{Scope: sleepstate.ScopeControllers}, netip.MustParseAddrPort("10.244.0.9:9443")
	all, idle := Config{Scope: sleepstate.ScopeAll}, Config{IdleWatches: sleepstate.IgnoreIdle}
	for name, c := range map[string]struct {
		config     Config
		packets    []traffic.Packet
		woken      string
		briefThaws int
	}{
		"the host":                     {Config{}, []traffic.Packet{open(laptop, api)}, "host 10.89.0.1", 0},
		"a worker's kubelet":           {Config{}, []traffic.Packet{open(kubelet, api)}, "", 0},
		"a pod not seen yet":           {Config{}, []traffic.Packet{open(somePod, network.APIService)}, "pod 10.244.1.7", 0},
		"a pod that freezes too":       {all, []traffic.Packet{open(somePod, api)}, "", 0},
		"a node port":                  {all, []traffic.Packet{open(laptop, app)}, "host 10.89.0.1", 0},
		"a node port from a pod":       {all, []traffic.Packet{open(somePod, app)}, "", 0},
		"a node port of a running pod": {Config{}, []traffic.Packet{open(laptop, app)}, "", 0},
		"a ping that counts":           {Config{}, []traffic.Packet{ask(39)}, "host 10.89.0.1", 0},
		"a ping":                       {idle, []traffic.Packet{ask(39), echo(39)}, "", 1},
		"a request as small as a ping": {idle, []traffic.Packet{ask(39), echo(40)}, "host 10.89.0.1", 1},
		"a request":                    {idle, []traffic.Packet{ask(90)}, "host 10.89.0.1", 0},
		"a poll":                       {controllers, []traffic.Packet{ask(90)}, "", 1},
		"an application's first call":  {controllers, []traffic.Packet{open(somePod, network.APIService), open(somePod, network.APIService)}, "pod 10.244.1.7", 1},
		"one on an old connection":     {controllers, []traffic.Packet{{Src: somePod, Dst: network.APIService, Payload: 90}}, "", 1},
		"its leaving":                  {controllers, []traffic.Packet{{Src: somePod, Dst: network.APIService, Closes: true}}, "", 0},
		"its call to a kubelet":        {controllers, []traffic.Packet{{Src: somePod, Dst: netip.AddrPortFrom(api.Addr(), traffic.KubeletPort), Payload: 300}}, "", 1},
		"a new client":                 {controllers, []traffic.Packet{open(laptop, api)}, "host 10.89.0.1", 0},
		"a call to a frozen pod":       {controllers, []traffic.Packet{open(somePod, frozenPod)}, "traffic to pod frozen", 0},
		"data for a frozen pod":        {controllers, []traffic.Packet{{Src: laptop, Dst: frozenPod, Payload: 1}}, "traffic to pod frozen", 0},
		"an event for a frozen pod":    {controllers, []traffic.Packet{{Src: network.APIService, Dst: frozenPod, Payload: 900}}, "", 0},
		"a TCP keep-alive for one":     {controllers, []traffic.Packet{{Src: laptop, Dst: frozenPod}}, "", 0},
		"a call to a running pod":      {controllers, []traffic.Packet{open(laptop, somePod)}, "", 0},
		"an idle client leaving":       {idle, []traffic.Packet{ask(closeNotifySize), {Src: laptop, Dst: api, Closes: true}}, "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			woken, briefThaws := make(chan string, 10), 0
			a := &Agent{Config: c.config, local: []netip.Addr{api.Addr()}, Cache: workload.New(workload.Config{Node: "first", ControlPlane: true}, workload.Events{})}
			a.ControlPlane, a.APIAddrs, a.Peers, a.filter.Ports = true, []netip.Addr{api.Addr()}, []netip.Addr{kubelet.Addr()}, []uint16{app.Port()}
			a.Network, a.Notify = network, func(r sleep.Reason) {
				if r.Kind == sleep.Poll || r.Kind == sleep.Kubelet {
					briefThaws++
				} else {
					woken <- r.Name
				}
			}
			a.pings.unanswered = a.Notify
			a.armed.Store(true)
			a.frozen = []workload.Pod{{Name: "frozen", Addr: frozenPod.Addr()}}
			for _, packet := range c.packets {
				a.onPacket(packet)
			}
			time.Sleep(2 * echoTimeout)
			woken <- ""
			if got := <-woken; got != c.woken || briefThaws != c.briefThaws || a.pings.pending() {
				t.Errorf("%s: woken by %q with %d brief thaws, want %q with %d", name, got, briefThaws, c.woken, c.briefThaws)
			}
		})
	}
}

func TestWakeEvents(t *testing.T) {
	events, err := newWakeEvents(3)
	if err != nil {
		t.Fatal(err)
	}
	defer events.close()
	child := exec.Command("sleep", "600")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	fd, err := unix.PidfdOpen(child.Process.Pid, 0)
	if err != nil {
		t.Fatal(err)
	}
	fired := make(chan string, 3)
	dir := t.TempDir()
	if err := errors.Join(events.add(fd, func() { fired <- "exit" }), events.addNewEntry(dir, func() { fired <- "entry" }), os.Mkdir(dir+"/new", 0o700)); err != nil {
		t.Fatal(err)
	}
	first := <-fired
	if err := child.Process.Signal(os.Kill); err != nil {
		t.Fatal(err)
	}
	if second := <-fired; first != "entry" || second != "exit" {
		t.Errorf("%s fired, then %s", first, second)
	}
}

func TestWhichFlowsAreAPodsOwn(t *testing.T) {
	pod, peer, ingress := workload.Pod{UID: "pod", Name: "a/pod", Freezes: true}, workload.Pod{UID: "peer"}, workload.Pod{UID: "ingress", Ignored: true}
	to := func(dst string) traffic.Flow {
		return traffic.Flow{Src: somePod, Dst: netip.MustParseAddrPort(dst), Server: netip.MustParseAddrPort(dst).Addr()}
	}
	from := func(src, dst netip.AddrPort, open bool) traffic.Flow {
		return traffic.Flow{Src: src, Dst: dst, Server: somePod.Addr(), Open: open}
	}
	for name, c := range map[string]struct {
		flow           traffic.Flow
		client, server workload.Pod
		peer           string
		served, inUse  bool
	}{
		"the API":                  {flow: to("10.96.0.1:443"), client: pod},
		"DNS":                      {flow: to("10.96.0.10:53"), client: pod, server: peer},
		"a kubelet":                {flow: to("10.89.0.3:10250"), client: pod},
		"a queue":                  {flow: to("10.96.0.9:6379"), client: pod, server: peer, peer: "peer"},
		"an outside server":        {flow: to("192.0.2.1:443"), client: pod, peer: conduct.Outside},
		"an application's call":    {flow: to("10.96.0.9:80"), client: peer, server: pod, peer: "peer"},
		"a probe":                  {flow: from(kubelet, somePod, true), server: pod},
		"the host's call":          {flow: from(laptop, app, false), server: pod, inUse: true},
		"the host's stream":        {flow: from(laptop, app, true), server: pod, served: true, inUse: true},
		"one through the built-in": {flow: from(somePod, somePod, true), client: ingress, server: pod, served: true},
	} {
		a := &Agent{Config: Config{Network: network, Interval: time.Minute, APIAddrs: []netip.Addr{api.Addr()}, Peers: []netip.Addr{kubelet.Addr()}}}
		_, inUse := a.noteFlow(c.flow, c.client, c.server)
		r := a.Ledger.Records()["pod"]
		if peers := strings.Join(slices.Collect(maps.Keys(r.Peers)), ","); peers != c.peer || r.ServedAt.IsZero() == c.served || inUse != c.inUse {
			t.Errorf("%s: the record is %+v, and its being in use is %v", name, r, inUse)
		}
	}
}

func TestWhenARequestIsInFlight(t *testing.T) {
	const late, old = 10 * quietTime, 2 * answerTime
	for name, row := range map[string]struct {
		socket traffic.Socket
		want   bool
	}{
		"connecting":             {traffic.Socket{State: traffic.Connecting}, true},
		"connecting in vain":     {traffic.Socket{State: traffic.Connecting, Retries: 1}, false},
		"slow to ask":            {traffic.Socket{Silent: true, SinceSent: late, SinceReceived: late}, true},
		"waiting for the answer": {traffic.Socket{SinceSent: late, SinceReceived: old}, true},
		"slow to read":           {traffic.Socket{Unread: 1, SinceSent: old, SinceReceived: late}, true},
		"slow to close":          {traffic.Socket{State: traffic.PeerClosed, SinceSent: old, SinceReceived: late}, true},
		"answered":               {traffic.Socket{SinceSent: old, SinceReceived: late}, false},
		"never used":             {traffic.Socket{Silent: true, SinceSent: old, SinceReceived: old}, false},
	} {
		if requesting(row.socket) != row.want {
			t.Errorf("%s: want %v", name, row.want)
		}
	}
}
