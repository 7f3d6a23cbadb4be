//go:build linux

package agent

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

func (a *Agent) freezesControllers() bool { return a.Scope == sleepstate.ScopeControllers }

// judgesRequests says that the host counts by what it asks for, and not by having a connection open.
func (a *Agent) judgesRequests() bool { return a.ControlPlane && a.freezesControllers() }

// FreezePods stops exactly these of the node's pods, and reports any traffic for them from then on.
func (a *Agent) FreezePods(ctx context.Context, uids []string) error {
	var pods []workload.Pod
	for _, uid := range uids {
		pods = append(pods, a.Cache.PodWithUID(uid))
	}
	a.setFrozen(slices.DeleteFunc(pods, func(p workload.Pod) bool { return p.Node != a.Node }))
	return errors.Join(a.refilter(), a.freezer.SetPods(ctx, uids))
}

// FreezeAPI completes a Freeze with scope=controllers, or ends a thaw of the API server alone.
func (a *Agent) FreezeAPI(ctx context.Context) error { return a.freezer.FreezeAPI(ctx) }

func (a *Agent) setFrozen(pods []workload.Pod) {
	a.mu.Lock()
	a.frozen = pods
	a.mu.Unlock()
	a.load.reschedule()
}

func (a *Agent) frozenPod(is func(workload.Pod) bool) (workload.Pod, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.frozen, is); i >= 0 {
		return a.frozen[i], true
	}
	return workload.Pod{}, false
}

// onOtherPacket handles what does not go to the API server. Whichever way a packet
// has come, by a Service, a node port or an ingress, it ends with the pod's own address.
func (a *Agent) onOtherPacket(p traffic.Packet) {
	if !p.UDP && !p.Opens && (p.Payload == 0 || a.isAPI(p.Src)) {
		return
	}
	if !a.Network.IsPod(p.Dst.Addr()) {
		if a.isKubelet(p.Src) || a.isKubelet(p.Dst) {
			a.onKubeletPacket(p)
		}
		return
	}
	pod, frozen := a.frozenPod(func(pod workload.Pod) bool { return pod.Addr == p.Dst.Addr() || pod.OtherAddr == p.Dst.Addr() })
	if from := a.placeOf(p.Src.Addr()); frozen && (from != inPod || !a.Cache.PodAt(p.Src.Addr()).Freezes) {
		kind := sleep.User
		if from == thisNode || from == otherNode {
			kind = sleep.FromNode
		}
		a.Notify(sleep.Because(kind, "traffic to pod "+pod.Name))
	}
}

// onKubeletPacket counts the data of an exec, a log or a port-forward, but not its keep-alives.
func (a *Agent) onKubeletPacket(p traffic.Packet) {
	client, kubelet := p.Src, p.Dst
	if client.Port() == traffic.KubeletPort {
		client, kubelet = kubelet, client
	}
	if a.Network.IsPod(client.Addr()) {
		if caller, counts := a.podClient(a.Cache.PodAt(client.Addr())); counts && a.armed.Load() && client == p.Src {
			a.Notify(sleep.Because(sleep.Kubelet, caller.Name))
		}
		return
	}
	if a.ControlPlane {
		a.onStreamPacket(p, client, kubelet)
	}
}

// toKubelet reports whether a socket is the API server's connection to a kubelet. Pods use that port too.
func (a *Agent) toKubelet(s traffic.Socket) bool {
	return a.isKubelet(s.Remote) && a.owners.Of(s.Cgroup).Component
}

func (a *Agent) isKubelet(dst netip.AddrPort) bool {
	place := a.placeOf(dst.Addr())
	return dst.Port() == traffic.KubeletPort && (place == thisNode || place == otherNode)
}

// checkQueues wakes for a frozen pod on the node's network. No packet need bear
// its port, since a Service's address is translated after the packet has been seen.
func (a *Agent) checkQueues() {
	sockets, _ := traffic.Sockets(traffic.Listening, traffic.Established) // The next look may work.
	for _, s := range sockets {
		if s.Unread == 0 || a.isAPI(s.Remote) {
			continue
		}
		uid := a.owners.Of(s.Cgroup).PodUID
		if pod, frozen := a.frozenPod(func(pod workload.Pod) bool { return pod.UID == uid }); frozen {
			a.Notify(sleep.Because(sleep.User, "traffic to pod "+pod.Name))
		}
	}
}
