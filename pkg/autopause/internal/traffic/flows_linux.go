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

// States of a tracked connection.
const trackedEstablished, trackedTimeWait = 3, 7

// Flow is a TCP connection that passes through the node, with the
// addresses that its client used.
type Flow struct {
	Src, Dst netip.AddrPort
	// Server is where Dst leads, after any translation.
	Server netip.Addr
	// Closed flows are listed for about two minutes.
	Closed bool
	// Idle is the time since its last packet.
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
	request.AddData(&nl.Nfgenmsg{NfgenFamily: unix.AF_INET, Version: nl.NFNETLINK_V0})
	err := request.ExecuteIter(unix.NETLINK_NETFILTER, 0, func(message []byte) bool {
		data := message[min(nl.SizeofNfgenmsg, len(message)):]
		state, left := attribute(data, nl.CTA_PROTOINFO, nl.CTA_PROTOINFO_TCP, nl.CTA_PROTOINFO_TCP_STATE), attribute(data, nl.CTA_TIMEOUT)
		if len(state) != 1 || full[state[0]] == 0 || len(left) != 4 {
			return true
		}
		end := func(ipKey, portKey uint16) netip.AddrPort {
			addr, _ := netip.AddrFromSlice(attribute(data, nl.CTA_TUPLE_ORIG, nl.CTA_TUPLE_IP, ipKey))
			port := attribute(data, nl.CTA_TUPLE_ORIG, nl.CTA_TUPLE_PROTO, portKey)
			if len(port) != 2 {
				return netip.AddrPort{}
			}
			return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(port))
		}
		flow := Flow{Src: end(nl.CTA_IP_V4_SRC, nl.CTA_PROTO_SRC_PORT), Dst: end(nl.CTA_IP_V4_DST, nl.CTA_PROTO_DST_PORT)}
		flow.Server, _ = netip.AddrFromSlice(attribute(data, nl.CTA_TUPLE_REPLY, nl.CTA_TUPLE_IP, nl.CTA_IP_V4_SRC))
		flow.Closed = state[0] == trackedTimeWait
		// Data that awaits an answer shortens the timeout to five minutes. That flow is not idle.
		if seconds := int(binary.BigEndian.Uint32(left)); seconds > 300 || flow.Closed {
			flow.Idle = time.Duration(full[state[0]]-seconds) * time.Second
		}
		visit(flow)
		return true
	})
	if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
		return fmt.Errorf("cannot list connections: %w", err)
	}
	return nil
}
