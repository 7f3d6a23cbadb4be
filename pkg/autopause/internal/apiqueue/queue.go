// Package apiqueue takes the API server's calls while it is stopped or starting,
// and passes them on once it is ready.
//
// Leaving the connections unanswered would not do. A client gives a TLS
// handshake ten seconds, from the moment that Docker's proxy or an SSH tunnel
// accepts it, and a server that has just begun to listen refuses what it later
// allows. So the queue completes the handshake with the API server's own
// certificate, and it is the request that waits, for which clients are patient.
// Each connection carries one request, so the next goes straight to the server.
package apiqueue

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// headerTimeout is the API server's own.
	headerTimeout = 32 * time.Second
	// bodyBuffer is how much of a waiting request's body is read ahead.
	bodyBuffer = 64 << 10
)

// Config is the API server's address and credentials.
type Config struct {
	// Server is an address of the API server on which the queue does not listen.
	Server string
	// Serving is the API server's certificate, and Authority signs it and its clients'.
	Serving   tls.Certificate
	Authority *x509.CertPool
	// FrontProxy is the certificate with which the API server believes who a request is from.
	FrontProxy tls.Certificate
}

// Queue makes requests wait until Open.
type Queue struct {
	config Config
	server *http.Server
	// asCaller adds no credentials to a request, and asProxy vouches for its user.
	asCaller, asProxy *http.Transport
	open              func()
	opened            chan struct{}
}

// New returns a queue that has no listener yet.
func New(config Config) *Queue {
	transport := func(certs ...tls.Certificate) *http.Transport {
		return &http.Transport{
			TLSClientConfig:   &tls.Config{RootCAs: config.Authority, Certificates: certs, ServerName: "localhost", MinVersion: tls.VersionTLS13},
			DisableKeepAlives: true, DisableCompression: true,
		}
	}
	q := &Queue{config: config, asCaller: transport(), asProxy: transport(config.FrontProxy), opened: make(chan struct{})}
	q.open = sync.OnceFunc(func() { close(q.opened) })
	q.server = &http.Server{Handler: http.HandlerFunc(q.handle), ReadHeaderTimeout: headerTimeout, ErrorLog: unlogged}
	q.server.SetKeepAlivesEnabled(false)
	return q
}

// unlogged takes the reports of clients that left, which is their right.
var unlogged = log.New(io.Discard, "", 0)

// Serve takes connections until the listener is closed. They outlast it.
func (q *Queue) Serve(listener net.Listener) {
	_ = q.server.Serve(tls.NewListener(listener, &tls.Config{ // It always ends with an error.
		Certificates: []tls.Certificate{q.config.Serving}, NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12,
		// As for the API server, a bad certificate fails the request and not the handshake.
		ClientAuth: tls.RequestClientCert,
	}))
}

// Open passes on the requests that wait, and all later ones.
func (q *Queue) Open() { q.open() }

// Drain returns when every request has been answered, or ctx ends.
func (q *Queue) Drain(ctx context.Context) { _ = q.server.Shutdown(ctx) }

// Get asks the API server itself, with no credentials, and returns the status code.
func (q *Queue) Get(ctx context.Context, path string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+q.config.Server+path, nil)
	if err != nil {
		return 0, err
	}
	response, err := q.asCaller.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (q *Queue) handle(w http.ResponseWriter, r *http.Request) {
	// The server notices that a client has given up only once the body has been read.
	ahead, err := io.ReadAll(io.LimitReader(r.Body, bodyBuffer))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(ahead), r.Body))
	select {
	case <-q.opened:
	case <-r.Context().Done():
		return
	}

	user, groups := q.identify(r.TLS.PeerCertificates)
	proxy := httputil.ReverseProxy{
		Transport: q.asCaller, FlushInterval: -1, ErrorLog: unlogged,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(&url.URL{Scheme: "https", Host: q.config.Server})
			p.Out.Host, p.Out.URL.RawQuery = p.In.Host, p.In.URL.RawQuery
			p.SetXForwarded()
			for name := range p.Out.Header {
				if strings.HasPrefix(name, "X-Remote-") {
					delete(p.Out.Header, name)
				}
			}
			if user != "" {
				p.Out.Header["X-Remote-User"], p.Out.Header["X-Remote-Group"] = []string{user}, groups
			}
		},
		// The client sees what it would of a server that is down, and no status that the API server never sent.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	if user != "" {
		proxy.Transport = q.asProxy
	}
	proxy.ServeHTTP(w, r)
}

// identify reads a client's certificate as the API server does. The user is empty if it proves nothing.
func (q *Queue) identify(chain []*x509.Certificate) (user string, groups []string) {
	if len(chain) == 0 {
		return "", nil
	}
	options := x509.VerifyOptions{Roots: q.config.Authority, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return "", nil
	}
	user, groups = chain[0].Subject.CommonName, chain[0].Subject.Organization
	// A header loses the space around its value, which would make the name another's.
	padded := func(name string) bool { return name != strings.TrimSpace(name) }
	if padded(user) || slices.ContainsFunc(groups, padded) {
		return "", nil
	}
	return user, groups
}
