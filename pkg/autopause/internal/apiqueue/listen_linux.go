package apiqueue

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// handshakeTime is left for connections that are half made when a listener is about to close.
const handshakeTime = 50 * time.Millisecond

// Listener takes the new connections to one address from a server that listens
// on all addresses and permits port sharing. The kernel prefers the listener
// that names the address, so the port is never closed and no packet is rewritten.
type Listener struct{ *net.TCPListener }

// Listen fails if the server does not share its port.
func Listen(address netip.AddrPort) (Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	config.SetMultipathTCP(false) // Such a socket takes no filter.
	listener, err := config.Listen(context.Background(), "tcp", address.String())
	if err != nil {
		return Listener{}, err
	}
	return Listener{listener.(*net.TCPListener)}, nil
}

// dropSYN is a filter that sees a segment from its TCP header on.
var dropSYN = []unix.SockFilter{
	{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 13},
	{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: 0x02, Jf: 1},
	{Code: unix.BPF_RET | unix.BPF_K},
	{Code: unix.BPF_RET | unix.BPF_K, K: ^uint32(0)},
}

// HandBack gives the addresses back to the server. Closing a listener resets the
// connections that it has not yet accepted, so it first stops taking new ones.
// A client that comes in that moment sends its first packet again.
func HandBack(listeners ...Listener) {
	for _, l := range listeners {
		if raw, err := l.SyscallConn(); err == nil {
			_ = control(raw, func(fd int) error { // Without the filter it closes all the same.
				return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(dropSYN)), Filter: &dropSYN[0]})
			})
		}
	}
	time.Sleep(handshakeTime)
	for _, l := range listeners {
		for tries := 0; l.hasWaiting() && tries < 100; tries++ {
			time.Sleep(handshakeTime / 5)
		}
		l.Close()
	}
}

func (l Listener) hasWaiting() (waiting bool) {
	if raw, err := l.SyscallConn(); err == nil {
		_ = control(raw, func(fd int) error { // A closed listener has none.
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			waiting = n > 0
			return err
		})
	}
	return waiting
}

func control(raw syscall.RawConn, do func(fd int) error) (err error) {
	controlErr := raw.Control(func(fd uintptr) { err = do(int(fd)) })
	return errors.Join(controlErr, err)
}
