//go:build linux

package agent

import (
	"net/netip"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// maxBacklog connections may wait for the frozen API server before it is
// thawed briefly to take them. Ignored pods that keep retrying would otherwise fill
// its queue overnight, and the next real caller would have to wait.
const maxBacklog = 256

// A pod's connections are a habit while each comes within clientMemory of the last.
const clientMemory, maxClients = 2 * time.Hour, 4096

// verdict is what is known of a connection that a process on this node has opened.
type verdict uint8

const (
	unknown verdict = iota
	ignored
	counted
)

// place is where an address is, as seen from this node.
type place int

const (
	outside place = iota
	thisNode
	otherNode
	inPod
)

func (a *Agent) placeOf(addr netip.Addr) place {
	a.mu.Lock()
	local := slices.Contains(a.local, addr)
	a.mu.Unlock()
	switch {
	case local || addr.IsLoopback():
		return thisNode
	case slices.Contains(a.Peers, addr):
		return otherNode
	case !a.Network.Pods.Contains(addr):
		return outside
	case !a.Network.IsPod(addr):
		// A node has the first address of its pod range, once it has a pod.
		return thisNode
	}
	return inPod
}

// isAPI reports whether a client that connects to dst reaches the API server.
func (a *Agent) isAPI(dst netip.AddrPort) bool {
	return dst == a.Network.APIService ||
		dst.Port() == a.Network.APIPort && (slices.Contains(a.APIAddrs, dst.Addr()) || a.ControlPlane && a.placeOf(dst.Addr()) == thisNode)
}

// isApp reports whether a client that connects to dst reaches a pod.
func (a *Agent) isApp(dst netip.AddrPort) bool {
	switch a.placeOf(dst.Addr()) {
	case inPod:
		return true
	case thisNode:
		a.mu.Lock()
		defer a.mu.Unlock()
		return slices.Contains(a.filter.Ports, dst.Port())
	}
	return a.Network.Services.Contains(dst.Addr()) && dst != a.Network.APIService
}

func host(addr netip.Addr) sleep.Reason {
	return sleep.Reason{Kind: sleep.Host, Name: "host " + addr.String()}
}

// podClient does not count when the pod freezes with the API server.
func (a *Agent) podClient(pod workload.Pod) (sleep.Reason, bool) {
	return pod.AsClient(), !pod.Ignored && !pod.Freezes && a.Scope != sleepstate.ScopeAll
}

// remoteClient judges an API client that is not a process of this node.
func (a *Agent) remoteClient(addr netip.Addr) (sleep.Reason, bool) {
	switch place := a.placeOf(addr); {
	case a.ControlPlane && place == inPod:
		return a.podClient(a.Cache.PodAt(addr))
	case a.ControlPlane && place == outside:
		return host(addr), true
	}
	return sleep.Reason{}, false
}

// localClient judges a socket by its cgroup, since a kubelet, a pod on the
// node's network and an SSH tunnel all have the same address.
func (a *Agent) localClient(s traffic.Socket) (sleep.Reason, bool) {
	switch owner := a.owners.Of(s.Cgroup); {
	case owner.Component:
		return sleep.Reason{}, false
	case owner.PodUID != "":
		return a.podClient(a.Cache.PodWithUID(owner.PodUID))
	}
	return host(s.Local.Addr()), true
}

// polls says that a client counts by what it asks for, and not by having a connection open.
func (a *Agent) polls(client sleep.Reason) bool {
	return a.judgesRequests() || a.freezesControllers() && client.Kind != sleep.Host
}

func (a *Agent) onPacket(p traffic.Packet) {
	if p.Scrape {
		a.Ledger.Note(a.Cache.PodAt(p.Src.Addr()).UID, conduct.Record{Scrapes: true})
	}
	switch {
	case !p.UDP && a.isAPI(p.Dst):
		a.onAPIPacket(p)
	case !p.UDP && a.ignoresIdle() && a.isAPI(p.Src):
		a.pings.answer(p.Dst, p.Payload)
	case a.Scope == sleepstate.ScopeAll && a.isApp(p.Dst):
		a.onAppPacket(p)
	case a.freezesControllers():
		a.onOtherPacket(p)
	}
}

func (a *Agent) onAPIPacket(p traffic.Packet) {
	var client sleep.Reason
	var counts bool
	if a.placeOf(p.Src.Addr()) == thisNode {
		client, counts = a.localSender(p)
	} else {
		client, counts = a.remoteClient(p.Src.Addr())
	}
	armed := a.armed.Load()
	poll := sleep.Because(sleep.Poll, client.Name)
	mayIdle := a.ignoresIdle() && client.Kind == sleep.Host
	switch {
	case !counts:
		if p.Opens && armed && a.backlog.Add(1)%maxBacklog == 0 {
			a.Notify(sleep.Because(sleep.Backlog, "pods that do not count"))
		}
	case p.Opens && (client.Kind == sleep.Host || !a.polls(client) || a.isNewClient(client)):
		a.Notify(client)
	case a.polls(client):
		// The audit log will say whether it is more than a poll.
		if armed && (p.Opens || p.Payload > 0 && p.Payload != closeNotifySize) {
			a.Notify(poll)
		}
	case p.Closes && (p.Payload == 0 || p.Payload == closeNotifySize):
		// The interval counts from a client's leaving, but that is no reason to wake.
		if a.pings.forget(p.Src); !armed || !mayIdle && !a.freezer.Frozen() {
			a.Notify(client)
		}
	case mayIdle && p.Payload == closeNotifySize:
	case mayIdle && a.pings.expect(p.Src, p.Payload, client):
		a.Notify(poll)
	case p.Payload > 0:
		a.Notify(client)
	}
}

// isNewClient reports whether a pod that opens a connection has opened none for a long time.
func (a *Agent) isNewClient(client sleep.Reason) bool {
	last, known := a.openedAt[client.Name]
	if a.openedAt == nil || len(a.openedAt) == maxClients {
		a.openedAt = map[string]time.Time{}
	}
	a.openedAt[client.Name] = time.Now()
	return !known || time.Since(last) > clientMemory
}

// localSender finds the socket behind a packet. One that is closing may have
// gone by now, and the components' are too busy to look up each time, so the
// verdict on a connection's first packet is kept.
func (a *Agent) localSender(p traffic.Packet) (sleep.Reason, bool) {
	a.mu.Lock()
	known := a.clients[p.Src.Port()]
	a.mu.Unlock()
	if !p.Opens && (known == ignored || p.Closes && known == unknown) {
		return sleep.Reason{}, false
	}
	client, counts := host(p.Src.Addr()), true
	if s, ok := traffic.FindSocket(p.Src, p.Dst); ok && s.Cgroup != 0 {
		client, counts = a.localClient(s)
	} else if !ok && !p.Src.Addr().IsLoopback() {
		// kube-proxy gives a connection to the API's Service a new port, so any such socket may be the one.
		sockets, _ := traffic.Sockets(traffic.Connecting, traffic.Established) // With none, the packet counts.
		for _, s := range sockets {
			if s.Remote == a.Network.APIService {
				if client, counts = a.localClient(s); counts {
					break
				}
			}
		}
	}
	a.remember(p.Src.Port(), counts)
	return client, counts
}

func (a *Agent) remember(port uint16, counts bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.clients[port] = ignored; counts {
		a.clients[port] = counted
	}
}

// onAppPacket counts traffic from outside the cluster, and from the node's SSH sessions.
func (a *Agent) onAppPacket(p traffic.Packet) {
	if !p.UDP && !p.Opens && p.Payload == 0 && a.armed.Load() {
		return
	}
	switch a.placeOf(p.Src.Addr()) {
	case inPod, otherNode:
		return
	case thisNode:
		if !p.UDP && !p.Opens {
			return
		}
		// A probe is no use of an app.
		if s, ok := traffic.FindSocket(p.Src, p.Dst); ok && !p.UDP {
			if _, counts := a.localClient(s); !counts {
				return
			}
		} else if !a.armed.Load() {
			return
		}
	}
	a.Notify(sleep.Because(sleep.User, host(p.Src.Addr()).Name))
}
