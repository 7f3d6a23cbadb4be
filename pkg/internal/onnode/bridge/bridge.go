//go:build linux

// Package bridge joins the two families on a container node whose cluster has IPv6 first. The engine
// brings published ports and name servers by IPv4, which the kernel cannot translate to IPv6.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/forward"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

const chain = "DOZEKUBE-BRIDGE"

var nameServer = regexp.MustCompile(`(?m)^nameserver\s+(\S+)`)

// Run takes the node's IPv4 address, its IPv6 address, and its published ports as FIRST[-LAST]/PROTOCOL. It serves until it is stopped.
func Run(m machine.Machine, args []string) error {
	four, errFour := netip.ParseAddr(args[0])
	six, errSix := netip.ParseAddr(args[1])
	if err := errors.Join(errFour, errSix); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)

	resolvers, _ := os.ReadFile(m.At("/etc/resolv.conf")) // An isolated node has none.
	var servers []string
	for _, match := range nameServer.FindAllStringSubmatch(string(resolvers), -1) {
		servers = append(servers, net.JoinHostPort(match[1], "53"))
	}
	for _, protocol := range []string{"tcp", "udp"} {
		if _, err := serve(ctx, group, protocol, netip.AddrPortFrom(six, layout.BridgedDNSPort), servers...); err != nil {
			return err
		}
	}

	// To listen on the port itself would take it from a pod on the node's network.
	var rules strings.Builder
	for _, text := range args[2:] {
		protocol, first, last, err := parsePorts(text)
		if err != nil {
			return err
		}
		for port := first; port <= last; port++ {
			at := func(address netip.Addr) string { return netip.AddrPortFrom(address, uint16(port)).String() }
			own, err := serve(ctx, group, protocol, netip.AddrPortFrom(four, 0), at(six), at(four))
			if err != nil {
				return err
			}
			fmt.Fprintf(&rules, "-A %s -d %s -p %s --dport %d -j DNAT --to-destination %s\n", chain, four, protocol, port, own)
		}
	}
	defer unhook(m)
	unhook(m)
	if _, err := m.Run("*nat\n:"+chain+" - [0:0]\n"+rules.String()+"-A PREROUTING -j "+chain+"\nCOMMIT\n", "iptables-restore", "-w", "--noflush"); err != nil {
		return err
	}
	return group.Wait()
}

func unhook(m machine.Machine) {
	_, _ = m.Run("", "iptables", "-w", "-t", "nat", "-D", "PREROUTING", "-j", chain) // It may not be there.
}

func parsePorts(text string) (protocol string, first, last int, err error) {
	span, protocol, _ := strings.Cut(text, "/")
	low, high, isRange := strings.Cut(span, "-")
	if first, err = strconv.Atoi(low); err == nil && isRange {
		last, err = strconv.Atoi(high)
	}
	return protocol, first, max(first, last), err
}

// serve forwards what comes to an address to the first of the targets that takes it, and returns where it listens.
func serve(ctx context.Context, group *errgroup.Group, protocol string, at netip.AddrPort, targets ...string) (net.Addr, error) {
	dial := func(ctx context.Context) (conn net.Conn, err error) {
		err = errors.New("the node has no name server")
		for _, target := range targets {
			if conn, err = new(net.Dialer).DialContext(ctx, protocol, target); err == nil {
				break
			}
		}
		return conn, err
	}
	report := func(err error) { log.Print(err) }
	if protocol == "udp" {
		conn, err := net.ListenUDP(protocol, net.UDPAddrFromAddrPort(at))
		if err != nil {
			return nil, err
		}
		group.Go(func() error { return forward.ServeDatagrams(ctx, conn, dial, report) })
		return conn.LocalAddr(), nil
	}
	listener, err := net.Listen(protocol, at.String())
	if err != nil {
		return nil, err
	}
	group.Go(func() error { return forward.Serve(ctx, listener, dial, report) })
	return listener.Addr(), nil
}
