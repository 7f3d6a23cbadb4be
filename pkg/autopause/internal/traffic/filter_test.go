package traffic

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/bpf"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// build makes a packet with a TCP header that has options, or with a UDP header if flags is 0.
func build(src, dst string, flags byte, payload int) []byte {
	from, to := netip.MustParseAddrPort(src), netip.MustParseAddrPort(dst)
	body, proto := make([]byte, 8+payload), byte(protoUDP)
	if flags != 0 {
		body, proto = make([]byte, 32+payload), protoTCP
		body[12], body[13] = 8<<4, flags
	}
	binary.BigEndian.PutUint16(body, from.Port())
	binary.BigEndian.PutUint16(body[2:], to.Port())
	if from.Addr().Is6() {
		header := make([]byte, 40)
		header[0], header[6] = 0x60, proto
		binary.BigEndian.PutUint16(header[4:], uint16(len(body)))
		copy(header[8:], from.Addr().AsSlice())
		copy(header[24:], to.Addr().AsSlice())
		return append(header, body...)
	}
	header := make([]byte, 20)
	header[0], header[9] = 0x45, proto
	binary.BigEndian.PutUint16(header[2:], uint16(20+len(body)))
	copy(header[12:], from.Addr().AsSlice())
	copy(header[16:], to.Addr().AsSlice())
	return append(header, body...)
}

func TestFilter(t *testing.T) {
	const client, api, pod = "10.89.0.1:40000", "10.89.0.2:8443", "10.244.0.5:8443"
	frozen := Filter{Addrs: []netip.Addr{netip.MustParseAddrPort(pod).Addr()}, Kubelets: true}
	apps := Filter{Ports: []uint16{80, 30080}}
	for _, c := range []struct {
		name   string
		filter Filter
		packet []byte
		passes bool
	}{
		{"opening", Filter{}, build(client, api, flagSYN, 0), true},
		{"closing", Filter{}, build(client, api, flagFIN|flagACK, 0), true},
		{"reset", Filter{}, build(client, api, flagRST, 0), true},
		{"over IPv6", Filter{}, build("[fd00::1]:40000", "[fd00::2]:8443", flagSYN, 0), true},
		{"to the Service", Filter{}, build(pod, "10.96.0.1:443", flagSYN, 0), true},
		{"to another Service", Filter{}, build(pod, "10.96.0.7:443", flagSYN, 0), false},
		{"to a pod on the API's port", Filter{Data: true}, build(client, pod, flagSYN, 0), false},
		{"data, not asked for", Filter{}, build(client, api, flagACK, 100), false},
		{"data", Filter{Data: true}, build(client, api, flagACK, 1), true},
		{"bare acknowledgement", Filter{Data: true}, build(client, api, flagACK, 0), false},
		{"datagram to the API's port", Filter{Data: true}, build(client, api, 0, 10), false},
		{"echo", Filter{Echoes: true}, build(api, client, flagACK, MaxPing), true},
		{"answer", Filter{Echoes: true, Data: true}, build(api, client, flagACK, MaxPing+1), false},
		{"node port", apps, build(client, "10.89.0.2:30080", flagSYN, 0), true},
		{"datagram to a host port", apps, build(client, "10.89.0.2:80", 0, 10), true},
		{"SSH", apps, build(client, "10.89.0.2:22", flagSYN, 0), false},
		{"too many ports", Filter{Ports: make([]uint16, maxPorts+1)}, build(client, "10.89.0.2:22", flagSYN, 0), true},
		{"data to a frozen pod", frozen, build(client, pod, flagACK, 10), true},
		{"data to another pod", frozen, build(client, "10.244.0.6:80", flagACK, 10), false},
		{"a line of a log", frozen, build("10.89.0.2:10250", client, flagACK, 10), true},
		{"its acknowledgement", frozen, build(client, "10.89.0.2:10250", flagACK, 0), false},
		{"a request for metrics", Filter{Metrics: true}, append(build(pod, "10.244.0.6:80", flagACK, 0), "GET /metrics HTTP/1.1"...), true},
		{"a request for a page", Filter{Metrics: true}, append(build(pod, "10.244.0.6:80", flagACK, 0), "GET /menu HTTP/1.1"...), false},
		{"a short call beside that", Filter{Metrics: true, Data: true}, build(client, api, flagACK, 1), true},
		{"opening to a pod", Filter{ToPods: true}, build(client, pod, flagSYN, 0), true},
		{"a pod's own connection", Filter{ToPods: true, Data: true}, build(client, pod, flagSYN|flagACK, 0), false},
	} {
		c.filter.Network = NetworkOf(layout.Network{})
		if passes(t, c.filter, c.packet) != c.passes {
			t.Errorf("%s: want it to pass: %v", c.name, c.passes)
		}
	}
}

func TestFilterOfADualStackCluster(t *testing.T) {
	const client, pod, other = "[fd64::1]:40000", "[fd00:10:244:1::5]:8443", "[fd00:10:244:2::5]:80"
	frozen := Filter{Addrs: []netip.Addr{netip.MustParseAddr("10.244.1.5"), netip.MustParseAddrPort(pod).Addr()}}
	fragment := func(offset byte) []byte {
		packet := slices.Insert(build(client, pod, 0, 1400), 40, protoUDP, 0, offset, 1, 0, 0, 0, 7)
		packet[6] = protoFragment
		return packet
	}
	for _, c := range []struct {
		name   string
		filter Filter
		packet []byte
		passes bool
	}{
		{"to the Service", Filter{}, build(pod, "[fd00:10:96::1]:443", flagSYN, 0), true},
		{"to another Service", Filter{}, build(pod, "[fd00:10:96::1:1]:443", flagSYN, 0), false},
		{"to the first Service of IPv4", Filter{}, build("10.244.1.5:1", "10.96.0.1:443", flagSYN, 0), false},
		{"to a pod on the API's port", Filter{}, build(client, pod, flagSYN, 0), false},
		{"data to a frozen pod", frozen, build(client, pod, flagACK, 10), true},
		{"the same by IPv4", frozen, build("10.89.0.1:1", "10.244.1.5:80", flagACK, 10), true},
		{"to its like on another node", frozen, build(client, other, flagACK, 10), false},
		{"to its like outside", frozen, build(client, "[fd64:0:244:1::5]:80", flagACK, 10), false},
		{"opening to a pod", Filter{ToPods: true}, build(client, other, flagSYN, 0), true},
		{"opening to just past the pods", Filter{ToPods: true}, build(client, "[fd00:10:244:100::5]:80", flagSYN, 0), false},
		{"the start of a large datagram", frozen, fragment(0), true},
		{"its rest", frozen, fragment(5), false},
	} {
		c.filter.Network = NetworkOf(layout.Network{ServiceCIDR: layout.Ranges{layout.DefaultServices[1], layout.DefaultServices[0]}})
		if passes(t, c.filter, c.packet) != c.passes {
			t.Errorf("%s: want it to pass: %v", c.name, c.passes)
		}
	}
	if p, ok := parse(fragment(0)[:snapLength]); !ok || !p.UDP || p.Dst.String() != pod {
		t.Errorf("a first fragment is read as %+v", p)
	}
}

func passes(t *testing.T, filter Filter, packet []byte) bool {
	t.Helper()
	vm, err := bpf.NewVM(filter.ipProgram())
	if err != nil {
		t.Fatal(err)
	}
	n, err := vm.Run(packet)
	if err != nil {
		t.Fatal(err)
	}
	return n > 0
}

func TestParseReadsHeadersOfACutPacket(t *testing.T) {
	for _, ends := range [][2]string{{"10.0.0.1:1", "10.0.0.2:2"}, {"[fd00::1]:1", "[fd00::2]:2"}} {
		data := build(ends[0], ends[1], flagFIN|flagACK, 1000)[:snapLength]
		want := Packet{Src: netip.MustParseAddrPort(ends[0]), Dst: netip.MustParseAddrPort(ends[1]), Closes: true, Payload: 1000}
		if got, ok := parse(data); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		for size := range 34 {
			if _, ok := parse(data[:size]); ok {
				t.Errorf("%d bytes passed for a packet", size)
			}
		}
	}
}
