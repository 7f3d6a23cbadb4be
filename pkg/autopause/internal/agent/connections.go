//go:build linux

package agent

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/internal/base/sleepstate"
)

// The manual states these limits.
const (
	// A client that has left data or probes unanswered for silenceLimit has
	// vanished. The API server starts probing an idle one after three minutes.
	silenceLimit = 30 * time.Second
	// appIdleLimit is for connections to apps, which may never be probed.
	appIdleLimit = time.Hour
)

const (
	// A connection is in the middle of an exchange if data has moved within
	// quietTime, or if it has waited for an answer for less than answerTime.
	quietTime  = 50 * time.Millisecond
	answerTime = 2 * time.Second
)

// connections lists the clients whose open connections need the node.
func (a *Agent) connections() []sleep.Reason {
	sockets, err := traffic.Sockets(traffic.Established, traffic.Listening)
	if err == nil {
		err = a.readAddresses()
	}
	if err == nil && a.Scope == sleepstate.ScopeAll {
		err = a.noteListeners(sockets)
	}
	if err != nil {
		return []sleep.Reason{sleep.Because(sleep.Work, err.Error())}
	}

	var reasons []sleep.Reason
	add := func(reason sleep.Reason) {
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	for _, s := range sockets {
		var client sleep.Reason
		var counts, busy bool
		switch {
		case s.State != traffic.Established || vanished(s):
		case a.isAPI(s.Remote):
			client, counts = a.localClient(s)
			a.remember(s.Local.Port(), counts)
			busy = streaming(s.SinceReceived, s.SinceSent, s.Unread)
		case a.isAPI(s.Local):
			client, counts = a.remoteClient(s.Remote.Addr())
			busy = streaming(s.SinceSent, s.SinceReceived, s.Unsent)
		case a.Scope == sleepstate.ScopeAll && a.isApp(s.Remote):
			if _, ok := a.localClient(s); ok {
				add(sleep.Because(sleep.User, host(s.Local.Addr()).Name+" is connected to an app"))
			}
		}
		if counts && !a.polls(client) && (client.Kind != sleep.Host || busy || !a.ignoresIdle()) {
			add(client)
		}
	}
	if a.Scope == sleepstate.ScopeAll {
		if err := traffic.EachFlow(func(f traffic.Flow) {
			if f.Open && f.Idle < appIdleLimit && a.placeOf(f.Src.Addr()) == outside && a.isApp(f.Dst) {
				add(sleep.Because(sleep.User, host(f.Src.Addr()).Name+" is connected to an app"))
			}
		}); err != nil {
			add(sleep.Because(sleep.Work, err.Error()))
		}
	}
	if a.freezesControllers() {
		for _, reason := range a.noteContacts() {
			add(reason)
		}
	}
	return reasons
}

// Clients is what the control plane's sockets show of those who get an answer during a sleep.
type Clients struct {
	// Connected has the host and the pods.
	Connected []sleep.Reason
	// Asking says that the API server may not be done with something that one of them sent.
	Asking bool
	// Streaming says that an exec, a log or a port-forward may be open.
	Streaming bool
}

// Clients looks at the sockets.
func (a *Agent) Clients() (c Clients) {
	sockets, _ := traffic.Sockets(traffic.Established) // Survey reports the error.
	for _, s := range sockets {
		c.Streaming = c.Streaming || a.toKubelet(s)
		var client sleep.Reason
		var counts, asking bool
		switch {
		case vanished(s):
		case a.isAPI(s.Remote):
			client, counts = a.localClient(s)
			asking = awaits(s.SinceSent, s.SinceReceived)
		case a.isAPI(s.Local):
			client, counts = a.remoteClient(s.Remote.Addr())
			asking = awaits(s.SinceReceived, s.SinceSent)
			// Whoever it is from, the API server has not even seen it.
			c.Asking = c.Asking || s.Unread > 0 && (counts || a.placeOf(s.Remote.Addr()) != inPod)
		}
		if c.Asking = c.Asking || counts && asking; counts && !slices.Contains(c.Connected, client) {
			c.Connected = append(c.Connected, client)
		}
	}
	return c
}

// HasHost reports whether the host is among them.
func (c Clients) HasHost() bool {
	return slices.ContainsFunc(c.Connected, func(r sleep.Reason) bool { return r.Kind == sleep.Host })
}

// NoClient fails while the host or a running pod has a connection to the API, however idle. Nodes and
// controllers reconnect by themselves, but an end of the API server could end a port-forward or an application.
func (a *Agent) NoClient() error {
	if clients := a.Clients(); clients.HasHost() {
		return errors.New("an open connection from the host")
	} else if len(clients.Connected) > 0 {
		return errors.New("an open connection from " + slices.MinFunc(clients.Connected, func(a, b sleep.Reason) int { return strings.Compare(a.Name, b.Name) }).Name)
	}
	return nil
}

// awaits allows for a server that pauses in the middle of a long answer.
func awaits(sinceAsked, sinceAnswered time.Duration) bool {
	return exchanging(sinceAsked, sinceAnswered) || sinceAnswered < 3*quietTime
}

func vanished(s traffic.Socket) bool { return s.Retries >= 2 && s.SinceAck > silenceLimit }

// streaming reports whether the server is sending something that is not the
// echo of a ping, as in a download, during which the client says nothing.
func streaming(sinceServer, sinceClient time.Duration, queued int) bool {
	return queued > traffic.MaxPing || sinceServer < answerTime && sinceClient-sinceServer > quietTime
}

// noteListeners adds the ports of pods on the node's network, which they need not declare.
func (a *Agent) noteListeners(sockets []traffic.Socket) error {
	var ports []uint16
	for _, s := range sockets {
		if s.State == traffic.Listening && a.owners.Of(s.Cgroup).PodUID != "" {
			ports = append(ports, s.Local.Port())
		}
	}
	slices.Sort(ports)
	a.mu.Lock()
	a.listeners = slices.Compact(ports)
	a.mu.Unlock()
	return a.refilter()
}

// InFlight reports whether a freeze now would make a request time out on
// waking: a probe of a pod, a scrape of the kubelet, an operator's renewal of its lease.
func (a *Agent) InFlight() bool {
	// Without the list any moment is as good as another, and connections reports the error.
	sockets, _ := traffic.Sockets(traffic.Connecting, traffic.Established, traffic.PeerClosed)
	return a.pings.pending() || slices.ContainsFunc(sockets, func(s traffic.Socket) bool {
		toPod := a.placeOf(s.Remote.Addr()) == inPod
		switch {
		case a.isAPI(s.Local):
			return toPod && a.Scope == sleepstate.ScopeAll && exchanging(s.SinceReceived, s.SinceSent)
		case s.Local.Port() == traffic.KubeletPort:
			return toPod && exchanging(s.SinceReceived, s.SinceSent)
		case toPod || a.Network.Services.Contains(s.Remote.Addr()) && s.Remote != a.Network.APIService:
			return a.owners.Of(s.Cgroup).Component && requesting(s)
		}
		return false
	})
}

// requesting reports whether a client is between its connect and its reading of the
// answer. On a busy machine it can wait long for a processor at either end.
func requesting(s traffic.Socket) bool {
	if s.State == traffic.Connecting {
		return s.Retries == 0
	}
	itsTurn := s.Silent || s.Unread > 0 || s.State == traffic.PeerClosed
	return exchanging(s.SinceSent, s.SinceReceived) || itsTurn && s.SinceReceived < answerTime
}

func exchanging(sinceAsked, sinceAnswered time.Duration) bool {
	return min(sinceAsked, sinceAnswered) < quietTime || sinceAsked < min(sinceAnswered, answerTime)
}
