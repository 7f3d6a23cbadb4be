// Package ssh connects to nodes and runs scripts on them. For a user's own
// machine it follows that user's ssh configuration, agent and known_hosts.
package ssh

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// defaultTimeout bounds each stage of making a connection. ConnectTimeout in
// the user's ssh configuration replaces it.
const defaultTimeout = 10 * time.Second

// Target says whom to connect to, and how.
type Target struct {
	Login profile.Login
	// Signer, when set, is the only key offered, and the user's ssh
	// configuration, agent and known_hosts are ignored.
	Signer gossh.Signer
	// Passphrase asks for a key's passphrase. Nil means that nobody can be asked.
	Passphrase func(keyPath string) ([]byte, error)
	// UI shows a host key that is trusted on first use. It may be nil.
	UI *ui.UI
}

// Dial connects and logs in. It tries once: each way of failing has its own fault.Kind.
func Dial(ctx context.Context, target Target) (*Client, error) {
	route, err := resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	c := &Client{target: target, route: route, pins: parsePins(target.Login.HostKey), slots: make(chan struct{}, maxSessions)}
	if c.pins.damaged {
		return nil, fault.DamagedKeys.New("the profile's host key for %s is damaged", target.Login.Address)
	}
	c.link, err = c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// connect logs in to each host of the route through the one before it.
func (c *Client) connect(ctx context.Context) (*link, error) {
	var via *link
	for i, h := range c.route {
		pinName := h.address()
		if i == len(c.route)-1 {
			pinName = ""
		}
		next, err := c.connectHop(ctx, h, via, pinName)
		if err != nil {
			if via != nil {
				via.close()
			}
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return nil, err
		}
		via = next
	}
	return via, nil
}

func (c *Client) connectHop(ctx context.Context, h *host, via *link, pinName string) (*link, error) {
	trust, err := newTrust(h, c.pins.get(pinName))
	if err != nil {
		return nil, err
	}
	keys, err := loadKeys(c.target, h)
	if err != nil {
		return nil, err
	}
	defer keys.close()

	raw, err := openTransport(ctx, h, via)
	if err != nil {
		return nil, err
	}
	conn := &watchedConn{Conn: raw}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var timedOut atomic.Bool
	watchdog := time.AfterFunc(h.timeout, func() {
		timedOut.Store(true)
		_ = conn.Close()
	})
	defer watchdog.Stop()
	// Signing may wait for a person, to type a passphrase or touch a token.
	keys.onSign = func() (done func()) {
		watchdog.Stop()
		return func() { watchdog.Reset(h.timeout) }
	}

	sshConn, channels, requests, err := gossh.NewClientConn(conn, h.address(), &gossh.ClientConfig{
		User:              h.user,
		Auth:              []gossh.AuthMethod{gossh.PublicKeys(keys.signers...)},
		HostKeyAlgorithms: trust.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key gossh.PublicKey) error {
			watchdog.Reset(h.timeout)
			return trust.check(key)
		},
	})
	if err != nil {
		_ = conn.Close()
		return nil, handshakeFailure(err, h, keys, timedOut.Load())
	}
	if trust.firstUse && c.target.UI != nil && c.target.Signer == nil {
		c.target.UI.Info("Trusting the host key of %s from now on: %s", h.address(), fingerprint(trust.accepted))
	}
	c.pins.set(pinName, trust.accepted)
	return newLink(gossh.NewClient(sshConn, channels, requests), conn, via), nil
}

func handshakeFailure(err error, h *host, keys *keyring, timedOut bool) error {
	if keys.failure != nil {
		return keys.failure
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f
	}
	switch text := err.Error(); {
	case timedOut:
		return fault.SSHTimeout.New("%s took the connection but did not answer within %s", h.address(), h.timeout)
	case strings.Contains(text, "unable to authenticate"), strings.Contains(text, "Too many authentication failures"):
		return fault.SSHLogin.New("%s refused the login of user %s (keys tried: %s)", h.address(), h.user, strings.Join(keys.names, ", "))
	}
	return fault.SSHUnreachable.Wrap(err, "cannot reach %s", h.address())
}

// openTransport makes the byte stream over which SSH is spoken to h.
func openTransport(ctx context.Context, h *host, via *link) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	var conn net.Conn
	var err error
	switch {
	case via != nil:
		conn, err = via.DialContext(ctx, "tcp", h.address())
	case h.proxyCommand != "":
		conn, err = startProxy(h.proxyCommand)
	default:
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", h.address())
		if err == nil {
			conn = ackAtOnce(conn)
		}
	}
	switch {
	case err == nil:
		return conn, nil
	// The text is all that a jump host reports, and Windows has its own error number.
	case strings.Contains(err.Error(), " refused"):
		return nil, fault.SSHRefused.New("nothing listens at %s: the connection was refused", h.address())
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return nil, fault.SSHUnreachable.Wrap(err, "cannot reach %s", h.address())
}

func (h *host) address() string { return net.JoinHostPort(h.name, strconv.Itoa(h.port)) }
