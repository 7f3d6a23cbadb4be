// Package clusterdns asks a cluster's name server the one question that every cluster can answer.
package clusterdns

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// Dial opens a connection as seen from a node.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// ResolveAPIService returns the address that a server gives for the Service "kubernetes".
func ResolveAPIService(ctx context.Context, dial Dial, server netip.Addr, domain string) (netip.Addr, error) {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		conn, err := dial(ctx, "tcp", netip.AddrPortFrom(server, 53).String())
		if err == nil {
			// A tunnelled connection takes no deadline.
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}}
	addresses, err := resolver.LookupNetIP(ctx, "ip", "kubernetes.default.svc."+domain+".")
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return netip.Addr{}, errors.New(dnsErr.Err) // The full text would name this machine's own resolver.
	} else if err != nil {
		return netip.Addr{}, err
	}
	return addresses[0].Unmap(), nil
}
