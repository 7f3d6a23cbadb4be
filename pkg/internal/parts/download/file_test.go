package download

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

var (
	content = bytes.Repeat([]byte("0123456789"), 10_000)
	digest  = fmt.Sprintf("%x", sha256.Sum256(content))
)

// site publishes content, and lets a test take over requests for it.
type site struct {
	mu sync.Mutex
	// ranges holds the Range header of each request for the file.
	ranges []string
	// trouble answers the nth request for the file, from 0, or returns false.
	trouble func(n int, w http.ResponseWriter, r *http.Request) bool
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/files.test/tool.sha256":
		fmt.Fprintln(w, digest)
	case "/files.test/tool":
		s.mu.Lock()
		n, trouble := len(s.ranges), s.trouble
		s.ranges = append(s.ranges, r.Header.Get("Range"))
		s.mu.Unlock()
		if trouble == nil || !trouble(n, w, r) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		}
	default:
		http.NotFound(w, r)
	}
}

func (s *site) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ranges)
}

func sendPart(w http.ResponseWriter, n int) {
	w.Header().Set("Content-Length", fmt.Sprint(len(content)))
	_, _ = w.Write(content[:n])
	w.(http.Flusher).Flush()
}

func newClient(t *testing.T, mirror string, authorities []byte) *Client {
	t.Helper()
	t.Setenv(MirrorVariable, mirror)
	c, err := New(authorities, nil)
	if err != nil {
		t.Fatal(err)
	}
	c.pause = 0
	t.Cleanup(c.Close)
	return c
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func fetch(ctx context.Context, c *Client, partial string) (got []byte, err error) {
	err = c.File(ctx, "files.test/tool", "files.test/tool.sha256", partial, func(r io.Reader) (err error) {
		got, err = io.ReadAll(r)
		return err
	})
	return got, err
}

func TestFile(t *testing.T) {
	tests := map[string]struct {
		left    []byte
		trouble func(int, http.ResponseWriter, *http.Request) bool
		ranges  []string
		kind    *fault.Kind
		message string
		kept    bool
	}{
		"whole": {ranges: []string{""}},
		"cut off once": {
			trouble: func(n int, w http.ResponseWriter, _ *http.Request) bool {
				if n == 0 {
					sendPart(w, 4000)
				}
				return n == 0
			},
			ranges: []string{"", "bytes=4000-"},
		},
		"always cut off, by a server without ranges": {
			trouble: func(_ int, w http.ResponseWriter, _ *http.Request) bool { sendPart(w, 4000); return true },
			ranges:  []string{"", "bytes=4000-", "bytes=4000-", "bytes=4000-"},
			kind:    &fault.Download, message: "/files.test/tool: unexpected EOF", kept: true,
		},
		"falls silent": {
			trouble: func(n int, w http.ResponseWriter, r *http.Request) bool {
				if n == 0 {
					sendPart(w, 10)
					<-r.Context().Done()
				}
				return n == 0
			},
			ranges: []string{"", "bytes=10-"},
		},
		"busy once": {
			trouble: func(n int, w http.ResponseWriter, _ *http.Request) bool {
				if n == 0 {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				return n == 0
			},
			ranges: []string{"", ""},
		},
		"not found": {
			trouble: func(_ int, w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true },
			ranges:  []string{""}, kind: &fault.Download, message: "404 Not Found",
		},
		"wrong checksum": {
			trouble: func(_ int, w http.ResponseWriter, _ *http.Request) bool { fmt.Fprint(w, "other"); return true },
			ranges:  []string{""}, kind: &fault.Checksum, message: "its publisher lists " + digest,
		},
		"resumes what a command left":  {left: content[:700], ranges: []string{"bytes=700-"}},
		"a command left all of it":     {left: content, ranges: []string{"bytes=100000-"}},
		"what a command left is wrong": {left: []byte("garbage"), ranges: []string{"bytes=7-", ""}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := &site{trouble: test.trouble}
			c := newClient(t, serve(t, s), nil)
			if name == "falls silent" {
				c.meter.stall = time.Second
			}
			partial := filepath.Join(t.TempDir(), "tool.part")
			if err := os.WriteFile(partial, test.left, 0o644); err != nil {
				t.Fatal(err)
			}
			got, err := fetch(t.Context(), c, partial)
			if test.kind == nil && (err != nil || !bytes.Equal(got, content)) {
				t.Errorf("got %d bytes and %v", len(got), err)
			}
			if test.kind != nil && (got != nil || !fault.Is(err, *test.kind) || !strings.Contains(err.Error(), test.message)) {
				t.Errorf("got %d bytes and %v, want %s with %q", len(got), err, test.kind.ID, test.message)
			}
			if !slices.Equal(s.requests(), test.ranges) {
				t.Errorf("requests were %q, want %q", s.requests(), test.ranges)
			}
			if _, err := os.Stat(partial); (err == nil) != test.kept {
				t.Errorf("partial file kept = %v, want %v", err == nil, test.kept)
			}
		})
	}
}

func TestProgressEndsAtTheTotal(t *testing.T) {
	c := newClient(t, serve(t, &site{}), nil)
	var lastDone, lastTotal int64
	partway := false
	c.meter.report = func(done, total int64) {
		if done < lastDone || done > total {
			t.Errorf("progress went from %d to %d of %d", lastDone, done, total)
		}
		partway = partway || done > 100 && done < total
		lastDone, lastTotal = done, total
	}
	if _, err := fetch(t.Context(), c, filepath.Join(t.TempDir(), "part")); err != nil {
		t.Fatal(err)
	}
	if want := int64(len(content) + len(digest) + 1); lastDone != want || lastTotal != want || !partway {
		t.Errorf("ended at %d of %d, want %d; reported part way: %v", lastDone, lastTotal, want, partway)
	}
}

func TestFindDigest(t *testing.T) {
	other := strings.Repeat("0", 64)
	for text, want := range map[string]string{
		digest:                           digest,
		strings.ToUpper(digest) + "\r\n": digest,
		digest + "  tool\n":              digest,
		other + "  tool.asc\n" + digest + " *./tool": digest,
		"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n" + other + "  tool.arm\n" + digest + "  tool\n-----BEGIN PGP SIGNATURE-----\n": digest,
		digest + "  another\n": "",
		digest[1:]:             "",
		"<html>Sign in</html>": "",
		"":                     "",
	} {
		if got, _ := findDigest(text, "tool"); got != want {
			t.Errorf("findDigest(%q) = %q, want %q", text, got, want)
		}
	}
}

// The proxy leads every CONNECT to the local server, whose certificate is for example.com.
func TestProxyAndExtraAuthority(t *testing.T) {
	secure := httptest.NewUnstartedServer(&site{})
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	asked := make(chan string, 10)
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		server, err := net.Dial("tcp", secure.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		client, _, _ := w.(http.Hijacker).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	t.Setenv("HTTPS_PROXY", proxy)
	t.Setenv("NO_PROXY", "direct.test")
	partial := filepath.Join(t.TempDir(), "part")
	client := func(authorities []byte) *Client {
		c := newClient(t, "https://example.com", authorities)
		dial := c.meter.next.DialContext
		c.meter.next.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			if "http://"+address != proxy {
				return nil, fmt.Errorf("went past the proxy to %s", address)
			}
			return dial(ctx, network, address)
		}
		return c
	}

	_, err := fetch(t.Context(), client(nil), partial)
	if !fault.Is(err, fault.Download) || !strings.Contains(fault.From(err).NextStep(), "certs folder") {
		t.Fatalf("without the authority: %v", err)
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	if got, err := fetch(t.Context(), client(authority), partial); err != nil || !bytes.Equal(got, content) {
		t.Fatalf("with the authority: %v", err)
	}
	if got := <-asked; got != "CONNECT example.com:443" {
		t.Errorf("the proxy was asked to %s", got)
	}
	t.Setenv("NO_PROXY", "example.com")
	if _, err := fetch(t.Context(), client(authority), partial); err == nil || !strings.Contains(err.Error(), "went past the proxy") {
		t.Errorf("with NO_PROXY: %v", err)
	}
}

func TestMirrorPasswordIsNeverShown(t *testing.T) {
	mirror := strings.Replace(serve(t, http.NotFoundHandler()), "//", "//me:hunter2@", 1)
	_, err := fetch(t.Context(), newClient(t, mirror, nil), filepath.Join(t.TempDir(), "part"))
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	t.Setenv(MirrorVariable, "ftp://me:hunter2@files.test")
	if _, err := New(nil, nil); !fault.Is(err, fault.BadValue) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAddressesAreHTTPSWithoutAMirror(t *testing.T) {
	if got := newClient(t, "", nil).locate("files.test/a/b").String(); got != "https://files.test/a/b" {
		t.Errorf("got %s", got)
	}
}
