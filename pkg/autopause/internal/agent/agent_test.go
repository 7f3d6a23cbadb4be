//go:build linux

package agent

import (
	"net/netip"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dozekube/dozekube/pkg/autopause/internal/countdown"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

var (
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
		"a pod not seen yet":           {Config{}, []traffic.Packet{open(somePod, traffic.APIService)}, "pod 10.244.1.7", 0},
		"a pod that freezes too":       {all, []traffic.Packet{open(somePod, api)}, "", 0},
		"a node port":                  {all, []traffic.Packet{open(laptop, app)}, "host 10.89.0.1", 0},
		"a node port from a pod":       {all, []traffic.Packet{open(somePod, app)}, "", 0},
		"a node port of a running pod": {Config{}, []traffic.Packet{open(laptop, app)}, "", 0},
		"a ping that counts":           {Config{}, []traffic.Packet{ask(39)}, "host 10.89.0.1", 0},
		"a ping":                       {idle, []traffic.Packet{ask(39), echo(39)}, "", 1},
		"a request as small as a ping": {idle, []traffic.Packet{ask(39), echo(40)}, "host 10.89.0.1", 1},
		"a request":                    {idle, []traffic.Packet{ask(90)}, "host 10.89.0.1", 0},
		"a poll":                       {controllers, []traffic.Packet{ask(90)}, "", 1},
		"a new client":                 {controllers, []traffic.Packet{open(laptop, api)}, "host 10.89.0.1", 0},
		"a call to a frozen pod":       {controllers, []traffic.Packet{open(somePod, frozenPod)}, "traffic to pod frozen", 0},
		"data for a frozen pod":        {controllers, []traffic.Packet{{Src: laptop, Dst: frozenPod, Payload: 1}}, "traffic to pod frozen", 0},
		"an event for a frozen pod":    {controllers, []traffic.Packet{{Src: traffic.APIService, Dst: frozenPod, Payload: 900}}, "", 0},
		"a TCP keep-alive for one":     {controllers, []traffic.Packet{{Src: laptop, Dst: frozenPod}}, "", 0},
		"a call to a running pod":      {controllers, []traffic.Packet{open(laptop, somePod)}, "", 0},
		"an idle client leaving":       {idle, []traffic.Packet{ask(closeNotifySize), {Src: laptop, Dst: api, Closes: true}}, "", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			woken, briefThaws := make(chan string, 10), 0
			a := &Agent{Config: c.config, local: []netip.Addr{api.Addr()}, Cache: workload.New("first", true, workload.Events{})}
			a.ControlPlane, a.APIAddr, a.Peers, a.filter.Ports = true, api.Addr(), []netip.Addr{kubelet.Addr()}, []uint16{app.Port()}
			a.Touch, a.ThawBriefly = func(cause countdown.Cause) { woken <- cause.Name }, func() { briefThaws++ }
			a.pings.unanswered = a.Touch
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

func TestPiecesOfAPingAreNoData(t *testing.T) {
	for sizes, want := range map[[2]int]bool{
		{24, 24}: false, {30, 30}: false, {32, 32}: false, {24, 24 + 24 + 26 + 26}: false, {34, 34 + 34}: false, {39, 39}: false, {0, 0}: false,
		{31, 31}: true, {48, 48}: true, {26, 26 + 26 + 23}: true, {26, 26 + 26 + 1000}: true, {0, 100}: true,
	} {
		if got := carriesData(traffic.Packet{FirstRecord: sizes[0], Payload: sizes[1]}); got != want {
			t.Errorf("%d bytes that begin with a record of %d: %v", sizes[1], sizes[0], got)
		}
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
	for _, err := range []error{
		events.add(fd, func() { fired <- "exit" }),
		events.addAlarm(time.Now().Add(time.Hour), func() { fired <- "future" }),
		// As after a night with the lid shut.
		events.addAlarm(time.Now().Add(-time.Hour), func() { fired <- "past" }),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	first := <-fired
	if err := child.Process.Signal(os.Kill); err != nil {
		t.Fatal(err)
	}
	if second := <-fired; first != "past" || second != "exit" {
		t.Errorf("%s fired, then %s", first, second)
	}
}
