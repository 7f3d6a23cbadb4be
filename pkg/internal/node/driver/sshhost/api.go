package sshhost

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"hash/crc32"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/node/remote"
)

const (
	loopback = "127.0.0.1"
	// A firewall that drops packets holds up each start by connectTimeout.
	connectTimeout   = 3 * time.Second
	handshakeTimeout = time.Minute
	// A tunnel's port is below those that systems hand out to outgoing connections.
	firstTunnelPort, tunnelPorts = 18000, 1000
)

// APIHost is the control-plane host's address as the user knows it. The API
// server's certificate names it even while kubectl goes through a tunnel.
func (d *Driver) APIHost() string {
	name := d.hostName()
	// Loopback is a port forwarded to a virtual machine, and says nothing of other ports.
	if ip, _ := netip.ParseAddr(name); name == "" || name == "localhost" || ip.IsLoopback() {
		return d.opts.Profile.Nodes[0].IP
	}
	return name
}

// APIAddress is the host's own, or the local end of the tunnel that ChooseRoute asked for.
func (d *Driver) APIAddress() string {
	if port := d.opts.Profile.Published[d.apiPort()]; port != 0 {
		return net.JoinHostPort(loopback, strconv.Itoa(port))
	}
	return d.directAddress()
}

func (d *Driver) apiPort() int { return d.opts.Profile.Network().APIPort }

func (d *Driver) directAddress() string {
	return net.JoinHostPort(d.APIHost(), strconv.Itoa(d.apiPort()))
}

// ChooseRoute finds out whether this machine reaches the running API server, whose
// authority is ca, and records the answer in the profile. It returns the command
// for a tunnel if one is needed and is not open yet.
func (d *Driver) ChooseRoute(ctx context.Context, ca []byte) (tunnel string, err error) {
	p := d.opts.Profile
	if p.Published[d.apiPort()] != 0 && answers(ctx, d.APIAddress(), ca) {
		return "", nil
	}
	if answers(ctx, d.directAddress(), ca) {
		delete(p.Published, d.apiPort())
		return "", nil
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if p.Published == nil {
		p.Published = map[int]int{}
	}
	if !isFree(p.Published[d.apiPort()]) {
		// Starting from the ID keeps two profiles apart while neither tunnel is open.
		port := firstTunnelPort + int(crc32.ChecksumIEEE([]byte(p.ID))%tunnelPorts)
		for tries := 0; tries < tunnelPorts && !isFree(port); tries++ {
			port++
		}
		p.Published[d.apiPort()] = port
	}
	return d.tunnelCommand(), nil
}

// tunnelCommand forwards to the node's address and not to its loopback, which
// auto-pause would take for the node's own programs.
func (d *Driver) tunnelCommand() string {
	node := d.opts.Profile.Nodes[0]
	words := []string{"ssh", "-N", "-L", d.APIAddress() + ":" + net.JoinHostPort(node.IP, strconv.Itoa(d.apiPort()))}
	if node.SSH.Port != 0 {
		words = append(words, "-p", strconv.Itoa(node.SSH.Port))
	}
	if node.SSH.User != "" {
		words = append(words, "-l", node.SSH.User)
	}
	if node.SSH.Key != "" {
		words = append(words, "-i", node.SSH.Key)
	}
	return remote.Quote(append(words, node.SSH.Address)...)
}

// answers reports whether this cluster's API server, and no other, is at address.
func answers(ctx context.Context, address string, ca []byte) bool {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	host, _, _ := net.SplitHostPort(address)
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: host}).HandshakeContext(ctx) == nil
}

func isFree(port int) bool {
	if port == 0 {
		return false
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
	return err == nil && listener.Close() == nil
}
