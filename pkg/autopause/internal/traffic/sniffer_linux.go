package traffic

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	// bufferSize is the kernel's queue, for a burst of some thousands of packets.
	bufferSize = 4 << 20
	// batchSize packets are read between looks at the count of dropped ones.
	batchSize = 64
)

// Sniffer reads the headers of chosen packets on all of a node's interfaces.
type Sniffer struct {
	file *os.File
	raw  syscall.RawConn
}

// Sniff starts queueing the packets that pass the filter.
func Sniff(filter Filter) (*Sniffer, error) {
	// With protocol 0 nothing is queued before the filter is in place.
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open a packet socket: %w", err)
	}
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bufferSize) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, bufferSize) // A smaller queue works too.
	}
	s := &Sniffer{file: os.NewFile(uintptr(fd), "packets")}
	if s.raw, err = s.file.SyscallConn(); err == nil {
		err = s.SetFilter(filter)
	}
	if err == nil {
		all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
		err = unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all})
	}
	if err != nil {
		s.file.Close()
		return nil, err
	}
	return s, nil
}

// SetFilter replaces the filter with no gap.
func (s *Sniffer) SetFilter(filter Filter) error {
	raw, err := bpf.Assemble(filter.program())
	if err != nil {
		return err
	}
	code := make([]unix.SockFilter, len(raw))
	for i, op := range raw {
		code[i] = unix.SockFilter{Code: op.Op, Jt: op.Jt, Jf: op.Jf, K: op.K}
	}
	controlErr := s.raw.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]})
	})
	if err = errors.Join(controlErr, err); err != nil {
		return fmt.Errorf("cannot filter packets: %w", err)
	}
	return nil
}

// Run calls handle for each packet, and lost when the queue has overflowed, until Close.
func (s *Sniffer) Run(handle func(Packet), lost func()) error {
	buffer := make([]byte, requestLength)
	for count := 1; ; count++ {
		n, err := s.file.Read(buffer)
		if errors.Is(err, os.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		if packet, ok := parse(buffer[:n]); ok {
			handle(packet)
		}
		// A queue that overflowed holds more than a batch, so no loss goes unseen.
		if count%batchSize == 0 && s.dropped() {
			lost()
		}
	}
}

func (s *Sniffer) dropped() (dropped bool) {
	_ = s.raw.Control(func(fd uintptr) { // After Close, nothing is lost.
		stats, err := unix.GetsockoptTpacketStats(int(fd), unix.SOL_PACKET, unix.PACKET_STATISTICS)
		dropped = err != nil || stats.Drops > 0
	})
	return dropped
}

// Close ends Run.
func (s *Sniffer) Close() error { return s.file.Close() }
