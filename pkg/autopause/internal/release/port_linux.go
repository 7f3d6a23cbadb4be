package release

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/dozekube/dozekube/pkg/autopause/internal/apiqueue"
	"github.com/dozekube/dozekube/pkg/autopause/internal/traffic"
	"github.com/dozekube/dozekube/pkg/internal/base/layout"
)

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	// direct reaches the API server past the queue, since no interface lists it.
	direct = netip.MustParseAddr("127.0.0.2")
)

// port is the API server's port, on each of the node's addresses, while the queue has it.
type port struct {
	number    uint16
	queue     *apiqueue.Queue
	listeners map[netip.Addr]apiqueue.Listener
	// The API server calls itself at ::1 if the node has that address, and otherwise at 127.0.0.1.
	hasIPv6Loopback bool
}

func newPort(number uint16) (*port, error) {
	pair := func(name string) (tls.Certificate, error) {
		return tls.LoadX509KeyPair(layout.PKIDir+"/"+name+".crt", layout.PKIDir+"/"+name+".key")
	}
	serving, servingErr := pair("apiserver")
	frontProxy, frontProxyErr := pair("front-proxy-client")
	ca, caErr := os.ReadFile(layout.PKIDir + "/ca.crt")
	if err := errors.Join(servingErr, frontProxyErr, caErr); err != nil {
		return nil, err
	}
	config := apiqueue.Config{
		Server: netip.AddrPortFrom(direct, number).String(), Serving: serving, FrontProxy: frontProxy, Authority: x509.NewCertPool(),
	}
	config.Authority.AppendCertsFromPEM(ca)
	return &port{number: number, queue: apiqueue.New(config), listeners: map[netip.Addr]apiqueue.Listener{}}, nil
}

// takePort takes the port from an API server that is still there.
func takePort(number uint16) (*port, error) {
	sockets, err := traffic.Sockets(traffic.Listening)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(sockets, func(s traffic.Socket) bool { return s.Local.Port() == number && s.Local.Addr().IsUnspecified() }) {
		return nil, errors.New("the API server does not listen on all addresses")
	}
	p, err := newPort(number)
	if err != nil {
		return nil, err
	}
	if err := p.listen(); err != nil {
		p.handBack()
		return nil, err
	}
	return p, nil
}

func (p *port) listen() error {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return fmt.Errorf("cannot list the node's addresses: %w", err)
	}
	for _, text := range addrs {
		prefix, err := netip.ParsePrefix(text.String())
		addr := prefix.Addr()
		p.hasIPv6Loopback = p.hasIPv6Loopback || addr == netip.IPv6Loopback()
		if _, have := p.listeners[addr]; have || err != nil || addr != loopback && !addr.IsGlobalUnicast() {
			continue
		}
		listener, err := apiqueue.Listen(netip.AddrPortFrom(addr, p.number))
		if err != nil {
			return fmt.Errorf("cannot share the API server's port: %w", err)
		}
		p.listeners[addr] = listener
		go p.queue.Serve(listener)
	}
	return nil
}

// freeLoopback lets the API server reach itself, without which it never becomes ready.
func (p *port) freeLoopback() {
	if listener, ok := p.listeners[loopback]; ok && !p.hasIPv6Loopback {
		apiqueue.HandBack(listener)
		delete(p.listeners, loopback)
	}
}

// handBack closes the listeners first, so that a client's second request does not meet one that is closing.
func (p *port) handBack() {
	apiqueue.HandBack(slices.Collect(maps.Values(p.listeners))...)
	p.queue.Open()
}
