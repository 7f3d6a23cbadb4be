// Package download fetches files and images, through the user's proxy and with
// the user's extra certificate authorities, and checks what it gets.
package download

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// MirrorVariable names a server that stands in for all download hosts and
// registries: what is published at HOST/PATH is fetched from MIRROR/HOST/PATH.
const MirrorVariable = "DOZEKUBE_MIRROR"

const (
	connectTimeout = 15 * time.Second
	// stallTimeout bounds silence and not the whole transfer, so a slow line still finishes.
	stallTimeout = time.Minute
	// attempts is how many times in a row a transfer may break off without getting further.
	attempts = 3
)

// Client is safe for concurrent use.
type Client struct {
	// HubMirror is the URL of a registry to try before Docker Hub. Set it before any download.
	HubMirror string

	http   *http.Client
	meter  *meter
	mirror *url.URL
	// pause is the wait before trying again.
	pause time.Duration
}

// New returns a client that also trusts the PEM certificates in extraCAs, and
// tells progress how many bytes of all its transfers have arrived.
func New(extraCAs []byte, progress func(done, total int64)) (*Client, error) {
	mirror, err := mirrorURL()
	if err != nil {
		return nil, err
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	transport := &http.Transport{
		Proxy:                 func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   2 * connectTimeout,
		ResponseHeaderTimeout: stallTimeout,
		// Checksums and ranges are of the file as published.
		DisableCompression: true,
	}
	if len(extraCAs) > 0 {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		pool.AppendCertsFromPEM(extraCAs)
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	m := &meter{next: transport, report: progress, stall: stallTimeout}
	return &Client{http: &http.Client{Transport: m}, meter: m, mirror: mirror, pause: 500 * time.Millisecond}, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.meter.next.CloseIdleConnections() }

func mirrorURL() (*url.URL, error) {
	text := os.Getenv(MirrorVariable)
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		// The value is not shown, since it may hold a password.
		return nil, fault.BadValue.New("%s is not an http or https URL", MirrorVariable)
	}
	return u, nil
}

// locate returns the URL of something published at "HOST/PATH".
func (c *Client) locate(address string) *url.URL {
	if c.mirror != nil {
		return c.mirror.JoinPath(address)
	}
	host, path, _ := strings.Cut(address, "/")
	return &url.URL{Scheme: "https", Host: host, Path: "/" + path}
}

func (c *Client) wait(ctx context.Context) error {
	select {
	case <-time.After(c.pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// meter counts the bytes of all responses, and ends one that falls silent.
type meter struct {
	next   *http.Transport
	report func(done, total int64)
	stall  time.Duration

	mu          sync.Mutex
	done, total int64
}

func (m *meter) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	response, err := m.next.RoundTrip(r.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	body := &meteredBody{ReadCloser: response.Body, meter: m, cancel: cancel, left: max(response.ContentLength, 0)}
	body.watchdog = time.AfterFunc(m.stall, func() { cancel(os.ErrDeadlineExceeded) })
	m.add(0, body.left)
	response.Body = body
	return response, nil
}

func (m *meter) add(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += done
	m.total += total
	if m.report != nil {
		m.report(m.done, m.total)
	}
}

type meteredBody struct {
	io.ReadCloser
	meter    *meter
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
	// left is what was announced and has not arrived.
	left int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.watchdog.Reset(b.meter.stall)
	announced := min(int64(n), b.left)
	b.left -= announced
	b.meter.add(int64(n), int64(n)-announced)
	return n, err
}

func (b *meteredBody) Close() error {
	b.watchdog.Stop()
	defer b.cancel(nil)
	b.meter.add(0, -b.left)
	b.left = 0
	return b.ReadCloser.Close()
}
