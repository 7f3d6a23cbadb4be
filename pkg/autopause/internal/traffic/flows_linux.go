package traffic

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// States of a tracked TCP connection.
const trackedEstablished, trackedTimeWait = 3, 7

// Flow is a connection, or an exchange of datagrams, that passes through the node, with the addresses that its client used.
type Flow struct {
	Src, Dst netip.AddrPort
	// Server is where Dst leads, after any translation.
	Server netip.Addr
	// Open is an established TCP connection. Any other flow is listed for ten seconds to two minutes after its last packet.
	Open bool
	// Idle is the time since the last packet of a connection that is open or was closed in good order, and otherwise 0.
	Idle time.Duration
}

// EachFlow visits the kernel's connection table, which may be too large to hold in memory.
func EachFlow(visit func(Flow)) error {
	// Each packet resets an entry's timeout, so what is left of it tells the idle time.
	full := map[byte]int{}
	for state, name := range map[byte]string{trackedEstablished: "established", trackedTimeWait: "time_wait"} {
		text, err := os.ReadFile("/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_" + name)
		if err == nil {
			full[state], err = strconv.Atoi(strings.TrimSpace(string(text)))
		}
		if err != nil {
			return fmt.Errorf("cannot list connections: %w", err)
		}
	}
	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_CTNETLINK<<8|nl.IPCTNL_MSG_CT_GET, unix.NLM_F_DUMP)
	request.AddData(&nl.Nfgenmsg{NfgenFamily: unix.AF_UNSPEC, Version: nl.NFNETLINK_V0})
	err := request.ExecuteIter(unix.NETLINK_NETFILTER, 0, func(message []byte) bool {
		data := message[min(nl.SizeofNfgenmsg, len(message)):]
		var state byte
		if tcp := attribute(data, nl.CTA_PROTOINFO, nl.CTA_PROTOINFO_TCP, nl.CTA_PROTOINFO_TCP_STATE); len(tcp) == 1 {
			state = tcp[0]
		}
		left := attribute(data, nl.CTA_TIMEOUT)
		if len(left) != 4 {
			return true
		}
		end := func(ipKey, portKey uint16) netip.AddrPort {
			addr, _ := netip.AddrFromSlice(attribute(data, nl.CTA_TUPLE_ORIG, nl.CTA_TUPLE_IP, ipKey))
			port := attribute(data, nl.CTA_TUPLE_ORIG, nl.CTA_TUPLE_PROTO, portKey)
			if len(port) != 2 {
				return netip.AddrPortFrom(addr, 0)
			}
			return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(port))
		}
		var src, dst uint16 = nl.CTA_IP_V4_SRC, nl.CTA_IP_V4_DST
		if message[0] == unix.AF_INET6 {
			src, dst = nl.CTA_IP_V6_SRC, nl.CTA_IP_V6_DST
		}
		flow := Flow{Src: end(src, nl.CTA_PROTO_SRC_PORT), Dst: end(dst, nl.CTA_PROTO_DST_PORT)}
		flow.Server, _ = netip.AddrFromSlice(attribute(data, nl.CTA_TUPLE_REPLY, nl.CTA_TUPLE_IP, src))
		flow.Open = state == trackedEstablished
		// Data that awaits an answer shortens the timeout to five minutes. That flow is not idle.
		if seconds := int(binary.BigEndian.Uint32(left)); flow.Open && seconds > 300 || state == trackedTimeWait {
			flow.Idle = time.Duration(full[state]-seconds) * time.Second
		}
		visit(flow)
		return true
	})
	if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
		return fmt.Errorf("cannot list connections: %w", err)
	}
	return nil
}
