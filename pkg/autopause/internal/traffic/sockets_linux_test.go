package traffic

import (
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// The kernel checks a program more strictly than package bpf, and on any kind of socket.
func TestKernelAcceptsEveryFilter(t *testing.T) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	raw, _ := conn.SyscallConn()
	for bits := range 32 {
		for _, ports := range []int{0, maxPorts, maxPorts + 1} {
			filter := Filter{
				Network: NetworkOf(layout.Network{ServiceCIDR: layout.DefaultServices}), Addrs: slices.Repeat([]netip.Addr{netip.IPv6Loopback()}, 10*(bits&1)), Ports: make([]uint16, ports),
				Data: bits&1 != 0, Echoes: bits&2 != 0, ToPods: bits&4 != 0, Kubelets: bits&8 != 0, Metrics: bits&16 != 0,
			}
			if err := (&Sniffer{raw: raw}).SetFilter(filter); err != nil {
				t.Errorf("options %05b with %d ports: %v", bits, ports, err)
			}
		}
	}
}

func TestSocketsFindsAConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	local, remote := netip.MustParseAddrPort(conn.LocalAddr().String()), netip.MustParseAddrPort(listener.Addr().String())

	if s, ok := FindSocket(local, remote); !ok || s.State != Established || s.Local != local || s.Remote != remote || !s.Silent {
		t.Errorf("found %+v, %v", s, ok)
	}
	if _, err := conn.Write([]byte("hello")); err != nil {
		t.Fatal(err)
	}
	if s, _ := FindSocket(local, remote); s.Silent {
		t.Errorf("it has spoken: %+v", s)
	}
	if s, ok := FindSocket(remote, netip.AddrPortFrom(local.Addr(), 1)); ok {
		t.Errorf("a listener passed for a connection: %+v", s)
	}
	all, err := Sockets(Established)
	if err != nil || !slices.ContainsFunc(all, func(s Socket) bool { return s.Local == local && s.Remote == remote }) {
		t.Errorf("the connection is not among %d sockets: %v", len(all), err)
	}
}
