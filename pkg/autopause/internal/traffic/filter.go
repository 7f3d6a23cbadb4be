// Package traffic observes a node's packets, sockets and tracked connections.
// It is never in their path: the kernel completes the handshake for a frozen
// server and queues what arrives, so seeing a packet is enough to wake for it.
package traffic

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"golang.org/x/net/bpf"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

// MaxPing is the size of the largest keep-alive: an HTTP/2 ping in TLS 1.2.
const MaxPing = 46

// KubeletPort carries exec, logs and port-forward from the API server.
const KubeletPort = 10250

const (
	// snapLength covers the longest IPv4 header and the fixed part of a TCP header, or the usual headers and a TLS record's.
	snapLength = 80
	// requestLength covers the headers of a scrape, a token among them.
	requestLength = 2048
	// maxPorts keeps a program within the kernel's limit. With more, it passes every port.
	maxPorts = 500

	etherIPv4, etherIPv6 = 0x0800, 0x86dd
	protoTCP, protoUDP   = 6, 17
	protoFragment        = 44
	packetOutgoing       = 4
	loopbackIndex        = 1

	flagFIN, flagSYN, flagRST, flagACK = 0x01, 0x02, 0x04, 0x10
)

// Filter says which packets the kernel hands over. The start and the end of
// every API connection always pass.
type Filter struct {
	Network Network
	// Data adds segments with a payload, to the API and to Ports.
	Data bool
	// Echoes adds the API server's segments of up to MaxPing bytes.
	Echoes bool
	// Ports adds datagrams and the start and end of connections to these ports.
	Ports []uint16
	// ToPods adds datagrams and the start of connections to any pod.
	ToPods bool
	// Addrs adds all that goes to these pods. With IPv6, what goes to a few others may pass too.
	Addrs []netip.Addr
	// Kubelets adds the segments with a payload to and from KubeletPort.
	Kubelets bool
	// Metrics adds the start of each plain HTTP request for a path that begins with /met.
	Metrics bool
}

// program is the filter for packets that start at their IP header.
func (f Filter) program() []bpf.Instruction {
	var a assembler
	// Loopback shows each packet twice.
	a.emit(bpf.LoadExtension{Num: bpf.ExtType})
	a.jump(bpf.JumpNotEqual, packetOutgoing, "ether")
	a.emit(bpf.LoadExtension{Num: bpf.ExtInterfaceIndex})
	a.jump(bpf.JumpEqual, loopbackIndex, "drop")
	a.label("ether")
	a.emit(bpf.LoadExtension{Num: bpf.ExtProto})
	a.jump(bpf.JumpEqual, etherIPv4, "ip")
	a.jump(bpf.JumpEqual, etherIPv6, "ip")
	a.label("drop")
	a.emit(drop)
	a.label("ip")
	return append(a.link(), f.ipProgram()...)
}

// Slots of the program's scratch memory.
const (
	slotKey = iota // the key of the destination
	slotToPod
	slotToAPIService
	slotProto
	slotSrcPort
	slotDstPort
	slotFlags
	slotPayload
)

var (
	drop   = bpf.RetConstant{}
	accept = bpf.RetConstant{Val: snapLength}
)

func load(slot int) bpf.Instruction   { return bpf.LoadScratch{Dst: bpf.RegA, N: slot} }
func store(slot int) bpf.Instruction  { return bpf.StoreScratch{Src: bpf.RegA, N: slot} }
func and(mask uint32) bpf.Instruction { return bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask} }

// key stands for an address in one comparison. For IPv6 it is made of the words that tell nodes, and a node's pods, apart.
func key(addr netip.Addr) uint32 {
	words := addr.AsSlice()
	if addr.Is4() {
		return binary.BigEndian.Uint32(words)
	}
	return binary.BigEndian.Uint32(words[4:])<<16 ^ binary.BigEndian.Uint32(words[12:])
}

// classify notes whether the destination, which lies at an offset, is a pod or the API's Service.
func (f Filter) classify(a *assembler, family layout.Family, offset int) {
	mark := func(slot int, within netip.Prefix) {
		if !within.IsValid() || layout.FamilyOf(within.Addr()) != family {
			return
		}
		other := fmt.Sprint("not ", slot, family)
		for at := 0; 8*at < within.Bits(); at += 4 {
			a.emit(bpf.LoadAbsolute{Off: uint32(offset + at), Size: 4}, and(^uint32(0)<<max(32+8*at-within.Bits(), 0)))
			a.jump(bpf.JumpNotEqual, binary.BigEndian.Uint32(within.Addr().AsSlice()[at:]), other)
		}
		a.emit(bpf.LoadConstant{Dst: bpf.RegA, Val: 1}, store(slot))
		a.label(other)
	}
	api := f.Network.APIService.Addr()
	mark(slotToPod, f.Network.Pods.Of(family))
	mark(slotToAPIService, netip.PrefixFrom(api, api.BitLen()))
}

// readIPHeader fills the slots up to slotProto, and makes X the length of the header. It drops all fragments but the first.
func (f Filter) readIPHeader(a *assembler) {
	// The kernel's check for unset slots follows paths on past a return.
	a.emit(bpf.LoadConstant{Dst: bpf.RegA})
	for slot := range slotPayload {
		a.emit(store(slot))
	}
	a.emit(bpf.LoadAbsolute{Off: 0, Size: 1})
	a.jump(bpf.JumpGreaterOrEqual, 0x60, "v6")
	f.classify(a, layout.IPv4, 16)
	a.emit(bpf.LoadAbsolute{Off: 6, Size: 2})
	a.jump(bpf.JumpBitsSet, 0x1fff, "later fragment")
	a.emit(bpf.LoadAbsolute{Off: 16, Size: 4}, store(slotKey), bpf.LoadMemShift{Off: 0}, bpf.LoadAbsolute{Off: 9, Size: 1})
	a.jump(bpf.JumpGreaterOrEqual, 0, "protocol")

	a.label("v6")
	f.classify(a, layout.IPv6, 24)
	a.emit(bpf.LoadAbsolute{Off: 28, Size: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpShiftLeft, Val: 16}, bpf.TAX{},
		bpf.LoadAbsolute{Off: 36, Size: 4}, bpf.ALUOpX{Op: bpf.ALUOpXor}, store(slotKey),
		bpf.LoadConstant{Dst: bpf.RegX, Val: 40}, bpf.LoadAbsolute{Off: 6, Size: 1})
	a.jump(bpf.JumpNotEqual, protoFragment, "protocol")
	a.emit(bpf.LoadAbsolute{Off: 42, Size: 2})
	a.jump(bpf.JumpBitsSet, 0xfff8, "later fragment")
	a.emit(bpf.LoadConstant{Dst: bpf.RegX, Val: 48}, bpf.LoadAbsolute{Off: 40, Size: 1})
	a.jump(bpf.JumpGreaterOrEqual, 0, "protocol")

	a.label("later fragment")
	a.emit(drop)
	a.label("protocol")
	a.emit(store(slotProto))
}

func (f Filter) ipProgram() []bpf.Instruction {
	var a assembler
	f.readIPHeader(&a)
	if len(f.Addrs) > 0 {
		// No pod has the key 0, which any other destination gets here.
		a.emit(load(slotToPod), bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipTrue: 1}, load(slotKey))
	}
	for _, addr := range f.Addrs {
		a.emit(bpf.JumpIf{Cond: bpf.JumpEqual, Val: key(addr), SkipFalse: 1}, accept)
	}
	a.emit(bpf.LoadIndirect{Off: 0, Size: 2}, store(slotSrcPort), bpf.LoadIndirect{Off: 2, Size: 2}, store(slotDstPort), load(slotProto))
	a.jump(bpf.JumpEqual, protoUDP, "opening")
	a.jump(bpf.JumpNotEqual, protoTCP, "drop")
	a.emit(bpf.LoadIndirect{Off: 13, Size: 1}, store(slotFlags),
		bpf.LoadIndirect{Off: 12, Size: 1}, and(0xf0), bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 2}, bpf.ALUOpX{Op: bpf.ALUOpAdd}, bpf.TAX{},
		bpf.LoadExtension{Num: bpf.ExtLen}, bpf.ALUOpX{Op: bpf.ALUOpSub}, store(slotPayload))
	if f.Metrics {
		// X is now where the payload starts.
		a.jump(bpf.JumpLessThan, uint32(len(metricsRequest)), "no metrics")
		for at := 0; at < len(metricsRequest); at += 4 {
			a.emit(bpf.LoadIndirect{Off: uint32(at), Size: 4})
			a.jump(bpf.JumpNotEqual, binary.BigEndian.Uint32([]byte(metricsRequest[at:])), "no metrics")
		}
		a.emit(bpf.RetConstant{Val: requestLength})
		a.label("no metrics")
		a.emit(load(slotPayload))
	}
	if f.Echoes {
		a.jump(bpf.JumpEqual, 0, "no echo")
		a.jump(bpf.JumpGreaterThan, MaxPing, "no echo")
		a.emit(load(slotSrcPort))
		a.jump(bpf.JumpEqual, uint32(f.Network.APIPort), "accept")
		a.label("no echo")
	}
	if f.Kubelets {
		a.emit(load(slotPayload))
		a.jump(bpf.JumpEqual, 0, "no kubelet")
		for _, slot := range []int{slotSrcPort, slotDstPort} {
			a.emit(load(slot))
			a.jump(bpf.JumpEqual, KubeletPort, "accept")
		}
		a.label("no kubelet")
	}
	a.emit(load(slotFlags))
	a.jump(bpf.JumpBitsSet, flagFIN|flagSYN|flagRST, "api")
	if f.Data {
		a.emit(load(slotPayload))
		a.jump(bpf.JumpNotEqual, 0, "api")
	}
	a.emit(drop)

	// A pod's packet is seen before the Service's address is translated.
	a.label("api")
	a.emit(load(slotToAPIService))
	a.jump(bpf.JumpEqual, 0, "api port")
	a.emit(load(slotDstPort))
	a.jump(bpf.JumpEqual, uint32(f.Network.APIService.Port()), "accept")
	a.label("api port")
	a.emit(load(slotToPod))
	a.jump(bpf.JumpNotEqual, 0, "not api")
	a.emit(load(slotDstPort))
	a.jump(bpf.JumpEqual, uint32(f.Network.APIPort), "accept")
	a.label("not api")
	a.emit(load(slotFlags), and(flagSYN|flagACK))
	a.jump(bpf.JumpNotEqual, flagSYN, "ports")

	a.label("opening")
	if f.ToPods {
		a.emit(load(slotToPod))
		a.jump(bpf.JumpNotEqual, 0, "accept")
	}
	a.jump(bpf.JumpGreaterOrEqual, 0, "ports")
	a.label("drop")
	a.emit(drop)
	a.label("accept")
	a.emit(accept)

	// These come last because a conditional jump reaches only 255 instructions.
	a.label("ports")
	if len(f.Ports) > maxPorts {
		a.emit(accept)
		return a.link()
	}
	a.emit(load(slotDstPort))
	for _, port := range f.Ports {
		a.emit(bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(port), SkipFalse: 1}, accept)
	}
	a.emit(drop)
	return a.link()
}

// assembler adds forward jumps to named places, which package bpf lacks.
type assembler struct {
	code   []bpf.Instruction
	labels map[string]int
	jumps  map[int]string
}

func (a *assembler) emit(code ...bpf.Instruction) { a.code = append(a.code, code...) }

func (a *assembler) label(name string) {
	if a.labels == nil {
		a.labels = map[string]int{}
	}
	a.labels[name] = len(a.code)
}

func (a *assembler) jump(test bpf.JumpTest, value uint32, label string) {
	if a.jumps == nil {
		a.jumps = map[int]string{}
	}
	a.jumps[len(a.code)] = label
	a.emit(bpf.JumpIf{Cond: test, Val: value})
}

func (a *assembler) link() []bpf.Instruction {
	for at, label := range a.jumps {
		jump := a.code[at].(bpf.JumpIf)
		jump.SkipTrue = uint8(a.labels[label] - at - 1)
		a.code[at] = jump
	}
	return a.code
}
