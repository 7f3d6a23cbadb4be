//go:build linux

// Package agent is auto-pause's work on one node: it watches for whoever needs
// the node, and freezes and thaws it on request. Each node judges its own
// processes' traffic, and the control plane also that of pods and outside clients.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/containerd"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/upkeep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/wait"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
	"github.com/dozekube/dozekube/pkg/internal/onnode/freezer"
	"github.com/dozekube/dozekube/pkg/internal/onnode/memory"
)

const (
	// noRequestsLimit bounds the search for a moment with no request in flight.
	noRequestsLimit = 3 * time.Second
	noRequestsPoll  = 20 * time.Millisecond
	// These are the kubelet's folders.
	logLinks, kubeletPods = "/var/log/containers", "/var/lib/kubelet/pods"
)

// Config describes a node and the settings.
type Config struct {
	Node         string
	ControlPlane bool
	// APIAddrs are the control plane's addresses, and Peers are all other nodes'.
	APIAddrs    []netip.Addr
	Peers       []netip.Addr
	Scope       sleepstate.Scope
	IdleWatches sleepstate.IdleWatches
	Interval    time.Duration
	Network     traffic.Network
	// Notify reports a need. It may not block for long.
	Notify func(sleep.Reason)
}

// Agent is one node. Freeze and the thaws are called one at a time.
type Agent struct {
	Config
	// Cache must be run by the agent's owner.
	Cache *workload.Cache
	// Ledger has what this node has seen pods do.
	Ledger conduct.Ledger

	keeper   *upkeep.Keeper
	freezer  *freezer.Freezer
	owners   *freezer.Owners
	sniffer  *traffic.Sniffer
	locks    locks
	pings    pings
	trickles trickles
	load     load
	// streamedAt is when a stream last counted as activity, and openedAt when each pod last connected to the API. Only Run uses them.
	streamedAt time.Time
	openedAt   map[string]time.Time
	// wakeEvents is set from Freeze until Thaw.
	wakeEvents *wakeEvents
	// armed lasts from the start of Freeze until Thaw.
	armed atomic.Bool
	// backlog counts the connections that ignored clients have opened in this sleep.
	backlog atomic.Int32

	mu     sync.Mutex
	filter traffic.Filter
	local  []netip.Addr
	// listeners are the ports on which pods that share the node's network listen.
	listeners []uint16
	// frozen are the pods that FreezePods has stopped.
	frozen []workload.Pod
	// clients remembers by port which of the node's own API connections count.
	clients [1 << 16]verdict
}

// New starts queueing packets, and refuses a host that lacks what pausing needs.
func New(config Config, f *freezer.Freezer) (*Agent, error) {
	a := &Agent{Config: config, freezer: f, owners: f.Owners()}
	a.pings.unanswered, a.load.rescheduled = config.Notify, make(chan struct{}, 1)
	a.Cache = workload.New(workload.Config{Node: config.Node, ControlPlane: config.ControlPlane, Scope: config.Scope}, workload.Events{
		Progress: config.Notify,
		Changed: func() {
			if a.Scope == sleepstate.ScopeAll {
				a.logFailure(a.refilter())
			}
		},
	})
	logs := upkeep.Logs{Dir: logLinks, KubeletArgs: a.kubeletArgs, Reopen: containerd.ReopenLog}
	a.keeper = upkeep.New(upkeep.Config{Pods: a.Cache, Notify: config.Notify, KubeletDir: kubeletPods, Probe: upkeep.Probe, RotateLogs: logs.Rotate})
	if err := errors.Join(f.Check(), a.checkOwners(), a.readAddresses()); err != nil {
		return nil, err
	}
	a.filter = a.wantedFilter()
	var err error
	a.sniffer, err = traffic.Sniff(a.filter)
	return a, err
}

// checkOwners tries on a socket of its own whether the kernel says whose a socket is.
func (a *Agent) checkOwners() error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	sockets, err := traffic.Sockets(traffic.Listening)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(sockets, func(s traffic.Socket) bool {
		return s.Local.String() == listener.Addr().String() && a.owners.Of(s.Cgroup).Component
	}) {
		return errors.New("this kernel does not report the cgroup of a socket, which auto-pause needs: use Linux 5.15 or newer, or 5.8 with only cgroup v2")
	}
	return nil
}

// Run handles packets until ctx ends.
func (a *Agent) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { a.sniffer.Close() })()
	if a.freezesControllers() {
		go a.watchPods(ctx)
	}
	if a.Scope != sleepstate.ScopeAll {
		go a.keeper.Run(ctx)
	}
	return a.sniffer.Run(a.onPacket, func() { a.Notify(sleep.Because(sleep.Work, "heavy traffic")) })
}

// Survey lists what needs this node now.
func (a *Agent) Survey(ctx context.Context) []sleep.Reason {
	if a.freezer.Held() {
		return []sleep.Reason{sleep.Because(sleep.Work, "node "+a.Node+" is paused by hand")}
	}
	unlock, reasons := a.locks.take()
	unlock()
	reasons = slices.Concat(reasons, a.Cache.Reasons(), a.connections(), a.load.reasons(), a.keeper.Reasons())
	// Ignored pods count here: after a reboot, cluster DNS looks ready before it has been started.
	for _, c := range a.Cache.Containers() {
		if exited(c) {
			reasons = append(reasons, sleep.Because(sleep.Routine, "pod "+c.Pod.Name+" has a container that exited"))
		}
	}
	// With scope=all a runtime that is frozen would be woken by the question.
	if !a.freezer.Frozen() && containerd.Check(ctx) != nil {
		reasons = append(reasons, sleep.Because(sleep.Broken, "node "+a.Node+" gets no answer from containerd"))
	}
	return reasons
}

// Freeze stops the node between two requests, ready to report whatever needs
// it next. Thaw must follow any error.
// With scope=controllers it leaves the pods for FreezePods, and the API server for FreezeAPI.
func (a *Agent) Freeze(ctx context.Context) error {
	unlock, reasons := a.locks.take()
	defer unlock()
	if len(reasons) > 0 {
		return sleep.ErrBusy
	}
	// From here on a packet is reported, and a connection made earlier is found below.
	a.armed.Store(true)
	a.backlog.Store(0)
	if err := errors.Join(a.refilter(), a.setWakeEvents()); err != nil {
		return err
	}
	plan := freezer.Plan{AllPods: a.Scope == sleepstate.ScopeAll, KeepAPI: a.ControlPlane && a.freezesControllers()}
	if !a.freezesControllers() {
		plan.PodUIDs = workload.UIDs(a.Cache.PodsToFreeze())
	}
	for deadline := time.Now().Add(noRequestsLimit); ; {
		if err := a.awaitNoRequests(ctx, deadline); err != nil {
			return err
		}
		if err := a.freezer.Freeze(ctx, plan); err != nil {
			return err
		}
		if time.Now().After(deadline) || !a.InFlight() {
			break
		}
		if err := a.freezer.Thaw(); err != nil {
			return err
		}
	}
	if len(a.connections()) > 0 {
		return sleep.ErrBusy
	}
	if plan.AllPods {
		return a.freezeRuntime()
	}
	a.keeper.SetAsleep(true)
	return nil
}

// AwaitNoRequests returns, soon, at a moment when no request is in flight on this node.
func (a *Agent) AwaitNoRequests(ctx context.Context) error {
	return a.awaitNoRequests(ctx, time.Now().Add(noRequestsLimit))
}

func (a *Agent) awaitNoRequests(ctx context.Context, deadline time.Time) error {
	for time.Now().Before(deadline) && a.InFlight() {
		if !wait.For(ctx, noRequestsPoll) {
			return ctx.Err()
		}
	}
	return nil
}

// ThawAPI resumes the API server and etcd ahead of Thaw.
func (a *Agent) ThawAPI() { a.logFailure(a.freezer.ThawAPI()) }

// Thaw resumes everything, unless the node is paused by hand.
func (a *Agent) Thaw() {
	a.armed.Store(false)
	a.keeper.SetAsleep(false)
	a.setFrozen(nil)
	a.logFailure(a.freezer.Thaw())
	a.logFailure(a.refilter())
	a.wakeEvents.close()
	a.wakeEvents = nil
}

// PageOut gives back what memory it can without ending a process.
func (a *Agent) PageOut(ctx context.Context) error { return memory.PageOut(ctx, a.freezer.Dirs()...) }

// kubeletArgs is empty if no kubelet runs.
func (a *Agent) kubeletArgs() []string {
	pids, _ := os.ReadFile(filepath.Join(a.freezer.SliceDir(), "kubelet.service", "cgroup.procs"))
	for pid := range strings.FieldsSeq(string(pids)) {
		line, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		if args := strings.Split(string(line), "\x00"); filepath.Base(args[0]) == "kubelet" {
			return args[1:]
		}
	}
	return nil
}

func (a *Agent) logFailure(err error) {
	if err != nil && !errors.Is(err, freezer.ErrHeld) {
		log.Print(err)
	}
}

// refilter asks for the packets that matter in the present state.
func (a *Agent) refilter() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	want, have := a.wantedFilter(), a.filter
	if want.Data == have.Data && want.ToPods == have.ToPods && want.Kubelets == have.Kubelets && slices.Equal(want.Ports, have.Ports) && slices.Equal(want.Addrs, have.Addrs) {
		return nil
	}
	if err := a.sniffer.SetFilter(want); err != nil {
		return err
	}
	a.filter = want
	return nil
}

// wantedFilter leaves data out while it can: an open connection holds the cluster anyway.
func (a *Agent) wantedFilter() traffic.Filter {
	armed, ignoreIdle := a.armed.Load(), a.ignoresIdle()
	filter := traffic.Filter{
		Network: a.Network, Data: armed || ignoreIdle, Echoes: ignoreIdle,
		Kubelets: a.judgesRequests() || armed && a.freezesControllers(), Metrics: a.freezesControllers(),
	}
	for _, pod := range a.frozen {
		if a.Network.IsPod(pod.Addr) {
			filter.Addrs = append(filter.Addrs, pod.Addrs()...)
		}
	}
	if a.Scope == sleepstate.ScopeAll {
		filter.Ports, filter.ToPods = append(a.Cache.Ports(), a.listeners...), armed
	}
	return filter
}

// ignoresIdle is false on a worker, which sees only the client's side of a connection.
func (a *Agent) ignoresIdle() bool {
	return a.ControlPlane && a.IdleWatches == sleepstate.IgnoreIdle && !a.freezesControllers()
}

func (a *Agent) readAddresses() error {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("cannot list the node's addresses: %w", err)
	}
	var local []netip.Addr
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && !slices.Contains(local, prefix.Addr()) {
			local = append(local, prefix.Addr())
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.local = local
	return nil
}
