package apiqueue

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// issue makes an authority of its own if there is none.
func issue(t *testing.T, authority *tls.Certificate, user string, groups ...string) tls.Certificate {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: user, Organization: groups}, NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"localhost"}, IsCA: authority == nil, BasicConstraintsValid: true,
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, public, authority.PrivateKey)
	if err == nil {
		template, err = x509.ParseCertificate(der)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: template}
}

// rig is a queue at 127.0.0.1, and on another loopback address a server that says what it was asked.
type rig struct {
	*Queue
	t         *testing.T
	authority tls.Certificate
	listener  Listener
	calls     atomic.Int32
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, authority: issue(t, nil, "authority")}
	config := Config{Serving: issue(t, &r.authority, "server"), FrontProxy: issue(t, &r.authority, "proxy"), Authority: x509.NewCertPool()}
	config.Authority.AddCert(r.authority.Leaf)
	behind, err := Listen(netip.MustParseAddrPort("127.0.0.2:0"))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: r, ReadHeaderTimeout: time.Minute}
	go func() {
		_ = server.Serve(tls.NewListener(behind, &tls.Config{Certificates: []tls.Certificate{config.Serving}, ClientAuth: tls.RequestClientCert}))
	}()
	config.Server = behind.Addr().String()
	if r.listener, err = Listen(netip.MustParseAddrPort("127.0.0.1:0")); err != nil {
		t.Fatal(err)
	}
	r.Queue = New(config)
	go r.Serve(r.listener)
	t.Cleanup(func() { server.Close(); r.listener.Close() })
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.calls.Add(1)
	if request.Header.Get("Upgrade") != "" {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		}
		return
	}
	size, _ := io.Copy(io.Discard, request.Body)
	fmt.Fprintf(w, "%s vouched=%t %q %q %q %d", request.URL, len(request.TLS.PeerCertificates) > 0,
		request.Header["X-Remote-User"], request.Header["X-Remote-Group"], request.Header["Authorization"], size)
}

// send completes a handshake and writes a request.
func (r *rig) send(head, body string, certs ...tls.Certificate) *tls.Conn {
	r.t.Helper()
	conn, err := tls.Dial("tcp", r.listener.Addr().String(), &tls.Config{RootCAs: r.config.Authority, ServerName: "localhost", Certificates: certs})
	if err != nil {
		r.t.Fatal(err)
	}
	var wg sync.WaitGroup
	r.t.Cleanup(func() { conn.Close(); wg.Wait() })
	fmt.Fprintf(conn, "POST /path?a=b;c HTTP/1.1\r\nHost: api\r\nContent-Length: %d\r\n%s\r\n", len(body), head)
	wg.Go(func() { fmt.Fprint(conn, body) })
	return conn
}

func (r *rig) answer(conn net.Conn) string {
	r.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || !response.Close {
		r.t.Fatalf("want a whole answer that ends the connection: %v, %+v", err, response)
	}
	return string(body)
}

func TestARequestWaitsAndOutlastsTheListener(t *testing.T) {
	r := newRig(t)
	conn := r.send("", strings.Repeat("x", 3<<20))
	HandBack(r.listener)
	if calls := r.calls.Load(); calls != 0 {
		t.Fatalf("the server got %d calls too early", calls)
	}
	r.Open()
	if got, want := r.answer(conn), "/path?a=b;c vouched=false [] [] [] 3145728"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheServerLearnsWhoAskedAndNoMore(t *testing.T) {
	r := newRig(t)
	r.Open()
	const nobody = "vouched=false [] [] []"
	const claim = "x-remote-user: admin\r\nX-Remote-Group: system:masters\r\n"
	for name, c := range map[string]struct {
		head  string
		certs []tls.Certificate
		want  string
	}{
		"a certificate":        {claim, []tls.Certificate{issue(t, &r.authority, "ann", "a", "b")}, `vouched=true ["ann"] ["a" "b"] []`},
		"one with no group":    {claim, []tls.Certificate{issue(t, &r.authority, "ann")}, `vouched=true ["ann"] [] []`},
		"a token":              {"Authorization: Bearer t\r\n", nil, `vouched=false [] [] ["Bearer t"]`},
		"only a claim":         {claim, nil, nobody},
		"another authority's":  {"", []tls.Certificate{issue(t, nil, "ann")}, nobody},
		"a group with a space": {"", []tls.Certificate{issue(t, &r.authority, "ann", "system:masters ")}, nobody},
	} {
		if got := r.answer(r.send(c.head, "", c.certs...)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestARequestThatWasGivenUpIsForgotten(t *testing.T) {
	r := newRig(t)
	r.send("", "", issue(t, &r.authority, "ann")).Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.Drain(ctx)
	if r.Open(); ctx.Err() != nil || r.calls.Load() != 0 {
		t.Errorf("it was kept: %v, %d calls", ctx.Err(), r.calls.Load())
	}
}

func TestAnUpgradedConnectionCarriesBothWays(t *testing.T) {
	r := newRig(t)
	conn := r.send("Connection: Upgrade\r\nUpgrade: echo\r\n", "")
	r.Open()
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, nil)
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols || response.Header.Get("Connection") != "Upgrade" {
		t.Fatalf("%v, %+v", err, response)
	}
	defer response.Body.Close()
	fmt.Fprintln(conn, "hello")
	if line, err := reader.ReadString('\n'); line != "hello\n" {
		t.Errorf("got %q, %v", line, err)
	}
}
