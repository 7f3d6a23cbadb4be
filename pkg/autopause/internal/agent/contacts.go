//go:build linux

package agent

import (
	"net/netip"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/conduct"
	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/autopause/internal/workload"
)

const (
	// contactsPeriod is the least time for which the kernel lists a flow that has ended.
	contactsPeriod = 10 * time.Second
	dnsPort        = 53
)

// noteContacts records whom each pod has connections with. It returns the host's short uses of pods that would freeze.
func (a *Agent) noteContacts() (reasons []sleep.Reason) {
	all, pods := a.Cache.Pods(), map[netip.Addr]workload.Pod{}
	for _, pod := range all {
		for _, addr := range pod.Addrs() {
			if !pod.OnNodesNetwork {
				pods[addr] = pod
			}
		}
	}
	a.Ledger.Keep(all)
	if err := traffic.EachFlow(func(f traffic.Flow) {
		if reason, uses := a.noteFlow(f, pods[f.Src.Addr()], pods[f.Server]); uses {
			reasons = append(reasons, reason)
		}
	}); err != nil {
		return []sleep.Reason{sleep.Because(sleep.Work, err.Error())}
	}
	return reasons
}

// noteFlow is given a zero pod for an end that is none.
func (a *Agent) noteFlow(f traffic.Flow, client, server workload.Pod) (_ sleep.Reason, uses bool) {
	at := time.Now()
	if !f.Open {
		at = at.Add(-f.Idle)
	}
	met := func(pod workload.Pod, peer string) {
		a.Ledger.Note(pod.UID, conduct.Record{Peers: map[string]time.Time{peer: at}})
	}
	served := func() {
		if f.Open && f.Idle < appIdleLimit {
			a.Ledger.Note(server.UID, conduct.Record{ServedAt: at})
		}
	}
	// The host is judged where it enters, by a port or a Service. Between nodes, a
	// container engine's bridge may give any caller its address, even the API server.
	enters := f.Dst.Addr() != f.Server
	switch from := a.placeOf(f.Src.Addr()); {
	case client.UID == server.UID || f.Dst.Port() == dnsPort || a.isAPI(f.Dst):
	case client.UID != "" && a.isKubelet(f.Dst):
		a.Ledger.Note(client.UID, conduct.Record{CallsKubelets: true})
	case server.UID == "":
		met(client, conduct.Outside)
	case client.Ignored && !client.Freezes:
		// The built-in ingress passes the host's calls on.
		served()
	case client.UID != "":
		met(client, server.UID)
		met(server, client.UID)
	case from == outside && enters:
		served()
		return sleep.Because(sleep.User, host(f.Src.Addr()).Name+" is using pod "+server.Name), server.Freezes && f.Idle < min(a.Interval, time.Minute)
	case from == thisNode && enters:
		// Probes go straight to a pod, so this is the API server or a tunnel.
		if s, ok := traffic.FindSocket(f.Src, f.Dst); ok && a.owners.Of(s.Cgroup).Component {
			a.Ledger.Note(server.UID, conduct.Record{Hooked: true})
		} else if ok {
			served()
		}
	}
	return sleep.Reason{}, false
}
