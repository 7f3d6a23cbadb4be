package ssh

import (
	"net"
	"sync/atomic"
	"time"

	gossh "golang.org/x/crypto/ssh"
)

// A connection is dead after this many beats without a byte from the other end.
// Counting beats, not time, forgives a laptop that was suspended.
const (
	heartbeat   = 5 * time.Second
	missedBeats = 5
)

// link is one logged-in connection, and the jump hosts under it.
type link struct {
	*gossh.Client
	conn *watchedConn
	via  *link
	// ended is closed when the connection is, for whatever reason.
	ended chan struct{}
}

func newLink(client *gossh.Client, conn *watchedConn, via *link) *link {
	l := &link{Client: client, conn: conn, via: via, ended: make(chan struct{})}
	go func() {
		_ = client.Wait()
		close(l.ended)
	}()
	go l.keepAlive()
	return l
}

func (l *link) keepAlive() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	var asking atomic.Bool
	for missed := 0; missed < missedBeats; {
		select {
		case <-l.ended:
			return
		case <-ticker.C:
		}
		if l.conn.heard.Swap(false) {
			missed = 0
			continue
		}
		missed++
		if asking.CompareAndSwap(false, true) {
			go func() {
				_, _, _ = l.SendRequest("keepalive@openssh.com", true, nil)
				asking.Store(false)
			}()
		}
	}
	l.close()
}

func (l *link) close() {
	// The outermost connection goes first: closing a forwarded one writes to it, which can block.
	if l.via != nil {
		l.via.close()
	}
	_ = l.conn.Close()
}

// watchedConn notes that bytes have arrived.
type watchedConn struct {
	net.Conn
	heard atomic.Bool
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}
