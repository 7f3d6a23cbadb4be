package traffic

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// State is a TCP state, as the kernel numbers them.
type State uint8

// The states that matter here.
const (
	Established State = 1
	Connecting  State = 2
	PeerClosed  State = 8
	Listening   State = 10
)

// From linux/inet_diag.h. The netlink package's own socket type has no cgroup.
const (
	diagRequestSize = 56
	diagMessageSize = 72
	diagInfo        = 2
	diagCgroupID    = 21
)

// Socket is a TCP socket of the node's own network namespace.
type Socket struct {
	Local, Remote netip.AddrPort
	State         State
	// Cgroup is the inode of the v2 cgroup of the process that opened it, or 0.
	Cgroup uint64
	// Unread and Unsent count queued bytes.
	Unread, Unsent int
	// These are the times since data was last sent and received, and since the peer last answered.
	SinceSent, SinceReceived, SinceAck time.Duration
	// Retries counts the retransmissions or keep-alive probes that are unanswered.
	Retries int
	// Silent says that it has sent no data yet.
	Silent bool
}

// Sockets lists the sockets in the given states.
func Sockets(states ...State) ([]Socket, error) {
	var mask uint32
	for _, state := range states {
		mask |= 1 << state
	}
	var sockets []Socket
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		err := diagnose(unix.NLM_F_DUMP, diagRequest(family, mask), func(s Socket) { sockets = append(sockets, s) })
		if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
			return nil, fmt.Errorf("cannot list sockets: %w", err)
		}
	}
	return sockets, nil
}

// FindSocket looks one connected socket up, in constant time.
func FindSocket(local, remote netip.AddrPort) (socket Socket, found bool) {
	request := diagRequest(unix.AF_INET, ^uint32(0))
	if local.Addr().Is6() {
		request[0] = unix.AF_INET6
	}
	binary.BigEndian.PutUint16(request[8:], local.Port())
	binary.BigEndian.PutUint16(request[10:], remote.Port())
	copy(request[12:], local.Addr().AsSlice())
	copy(request[28:], remote.Addr().AsSlice())
	binary.NativeEndian.PutUint64(request[48:], ^uint64(0)) // any cookie
	err := diagnose(0, request, func(s Socket) { socket, found = s, s.State != Listening })
	return socket, found && err == nil
}

func diagRequest(family byte, states uint32) []byte {
	request := make([]byte, diagRequestSize)
	request[0], request[1], request[2] = family, unix.IPPROTO_TCP, 1<<(diagInfo-1)
	binary.NativeEndian.PutUint32(request[4:], states)
	return request
}

func diagnose(flags int, body []byte, visit func(Socket)) error {
	request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, flags)
	request.AddRawData(body)
	return request.ExecuteIter(unix.NETLINK_INET_DIAG, nl.SOCK_DIAG_BY_FAMILY, func(message []byte) bool {
		if len(message) >= diagMessageSize {
			visit(parseSocket(message))
		}
		return true
	})
}

func parseSocket(message []byte) Socket {
	address := func(port, addr []byte) netip.AddrPort {
		if message[0] == unix.AF_INET {
			return netip.AddrPortFrom(netip.AddrFrom4([4]byte(addr)), binary.BigEndian.Uint16(port))
		}
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(addr)).Unmap(), binary.BigEndian.Uint16(port))
	}
	native := binary.NativeEndian
	s := Socket{
		State: State(message[1]), Local: address(message[4:], message[8:]), Remote: address(message[6:], message[24:]),
		Unread: int(native.Uint32(message[56:])), Unsent: int(native.Uint32(message[60:])),
	}
	if id := attribute(message[diagMessageSize:], diagCgroupID); len(id) == 8 {
		s.Cgroup = native.Uint64(id)
	}
	// The offsets are those of struct tcp_info.
	if info := attribute(message[diagMessageSize:], diagInfo); len(info) >= 160 {
		since := func(offset int) time.Duration { return time.Duration(native.Uint32(info[offset:])) * time.Millisecond }
		s.Retries, s.Silent = int(max(info[2], info[3])), native.Uint32(info[156:]) == 0
		s.SinceSent, s.SinceReceived, s.SinceAck = since(44), since(52), since(56)
	}
	return s
}

// attribute returns the value of a netlink attribute, following a path through nested ones.
func attribute(data []byte, path ...uint16) []byte {
	for len(path) > 0 {
		if len(data) < unix.SizeofNlAttr {
			return nil
		}
		size := int(binary.NativeEndian.Uint16(data))
		if size < unix.SizeofNlAttr || size > len(data) {
			return nil
		}
		if binary.NativeEndian.Uint16(data[2:])&nl.NLA_TYPE_MASK == path[0] {
			data, path = data[unix.SizeofNlAttr:size], path[1:]
		} else {
			data = data[min((size+3)&^3, len(data)):]
		}
	}
	return data
}
