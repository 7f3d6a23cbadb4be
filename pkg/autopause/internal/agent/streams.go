//go:build linux

package agent

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
)

// An exec, a log or a port-forward is encrypted, so only sizes tell its data from its keep-alives. A SPDY ping is written as
// four fields, of 12 bytes together. From Kubernetes 1.36 on, each field reaches the kubelet in a WebSocket frame of its own.
// The proxies on the way pass them on in any grouping, each group as a TLS record.
const (
	recordOverhead = 22
	pingFields     = 4
	plainPing      = 12
	framedPing     = plainPing + pingFields*6
	// The kubelet writes its own in one shorter frame.
	kubeletsPing = plainPing + 2
	// mostPings come together: a client's own, and its answer to the kubelet's.
	mostPings = 2
	// gatherTime is how long the fields of a ping may be apart.
	gatherTime = 150 * time.Millisecond
	// streamPeriod spares a copy of a large file a look at its socket for each packet.
	streamPeriod = 100 * time.Millisecond
)

// onStreamPacket takes what passes between a client on this node and a kubelet, in either direction.
func (a *Agent) onStreamPacket(p traffic.Packet, client, kubelet netip.AddrPort) {
	report := func() {
		if s, ok := traffic.FindSocket(client, kubelet); ok && a.toKubelet(s) {
			a.Notify(sleep.Because(sleep.User, "an exec, a log or a port-forward"))
		}
	}
	switch fromClient := p.Src == client; {
	case carriesData(p, fromClient):
		if time.Since(a.streamedAt) >= streamPeriod {
			a.streamedAt = time.Now()
			report()
		}
	case fromClient && p.Payload > 0: // A kubelet that sends is not frozen, so nobody is kept waiting.
		a.trickles.add(client, p.Payload, report)
	}
}

// carriesData is false for what may be a keep-alive, or a part of one.
func carriesData(p traffic.Packet, fromClient bool) bool {
	largest := kubeletsPing
	if fromClient {
		largest = mostPings * framedPing
	}
	first := p.FirstRecord - recordOverhead
	fields := first > 0 && first <= largest && first%2 == 0 && p.Payload%2 == 0 && p.Payload <= mostPings*(pingFields*recordOverhead+framedPing)
	return p.Payload > 0 && !fields && !isWholeKeepAlive(p.Payload)
}

func isWholeKeepAlive(size int) bool {
	return size == closeNotifySize || slices.Contains(pingSizes, size)
}

// arePings reports whether so many bytes of TLS records can be whole pings.
func arePings(size int) bool {
	for pings := 1; pings <= mostPings; pings++ {
		for records := 1; records <= pings*pingFields; records++ {
			if content := size - records*recordOverhead; content == pings*plainPing || content == pings*framedPing {
				return true
			}
		}
	}
	return false
}

// trickles adds up each client's small segments. One key that is pressed is as large as a ping's first field, but no other follows it.
type trickles struct {
	mu       sync.Mutex
	byClient map[netip.AddrPort]*trickle
}

// trickle has the size of all the segments, and of those that are no keep-alive by themselves.
type trickle struct{ all, parts int }

// add calls isData if the segments that come with this one are not keep-alives.
func (t *trickles) add(client netip.AddrPort, size int, isData func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byClient == nil {
		t.byClient = map[netip.AddrPort]*trickle{}
	}
	if t.byClient[client] == nil {
		t.byClient[client] = &trickle{}
		time.AfterFunc(gatherTime, func() {
			if sum := t.take(client); sum.parts > 0 && !arePings(sum.all) && !arePings(sum.parts) {
				isData()
			}
		})
	}
	sum := t.byClient[client]
	if sum.all += size; !isWholeKeepAlive(size) {
		sum.parts += size
	}
}

func (t *trickles) take(client netip.AddrPort) trickle {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.byClient, client)
	return *t.byClient[client]
}
