//go:build linux

package agent

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/dozekube/dozekube/pkg/autopause/internal/sleep"
)

const (
	// closeNotifySize is the TLS 1.3 record that comes before a FIN.
	closeNotifySize = 24
	echoTimeout     = 2 * time.Second
	maxPings        = 256
)

// pingSizes are the TLS records that hold one keep-alive: a WebSocket ping, a
// SPDY ping, SPDY's inside a WebSocket, and HTTP/2's in TLS 1.3 and in TLS 1.2.
var pingSizes = []int{28, 34, 40, 39, 38, 46}

// pings tells keep-alives from requests without reading them. Size alone will
// not do, as HTTP/2 can squeeze a repeated request into the size of a ping. But
// only a ping is answered with a record that is no larger than itself.
type pings struct {
	// unanswered gets what turned out to be a request.
	unanswered func(sleep.Reason)

	mu      sync.Mutex
	waiting map[netip.AddrPort]*ping
}

type ping struct {
	size  int
	timer *time.Timer
}

// expect reports whether a segment may be a keep-alive, and then waits for its echo.
func (p *pings) expect(client netip.AddrPort, size int, cause sleep.Reason) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(pingSizes, size) || p.waiting[client] != nil || len(p.waiting) == maxPings {
		return false
	}
	if p.waiting == nil {
		p.waiting = map[netip.AddrPort]*ping{}
	}
	p.waiting[client] = &ping{size: size, timer: time.AfterFunc(echoTimeout, func() {
		p.unanswered(cause)
		p.forget(client)
	})}
	return true
}

func (p *pings) answer(client netip.AddrPort, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waiting := p.waiting[client]; waiting != nil && size > 0 && size <= waiting.size {
		waiting.timer.Stop()
		delete(p.waiting, client)
	}
}

func (p *pings) forget(client netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waiting := p.waiting[client]; waiting != nil {
		waiting.timer.Stop()
		delete(p.waiting, client)
	}
}

func (p *pings) pending() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) > 0
}
