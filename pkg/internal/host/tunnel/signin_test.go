package tunnel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

// signedInRoute leads to a server that answers with the token, the path and the cookies that it gets.
func signedInRoute(t *testing.T) *Route {
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.Header.Get("Authorization"), r.RequestURI, r.Header["Cookie"])
	}))
	t.Cleanup(far.Close)
	r := &Route{Scheme: "http", Remote: far.Listener.Addr().String(), account: &account{gate: newGate()}}
	if _, err := Listen([]*Route{r}); err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() {
		served <- serveSignedIn(t.Context(), r.listeners, r.account.gate, func(context.Context) (net.Conn, error) { return net.Dial("tcp", r.Remote) },
			func(context.Context) (string, error) { return "secret", nil }, func(err error) { t.Error(err) })
	}()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return r
}

// client reaches the route under any host name.
func client(r *Route, jar http.CookieJar) *http.Client {
	return &http.Client{Jar: jar, Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", r.Local) },
	}}
}

func fetch(t *testing.T, c *http.Client, method, address string, header http.Header) (body string, at *url.URL) {
	t.Helper()
	request, _ := http.NewRequest(method, address, nil)
	request.Header = header
	response, err := c.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return strings.TrimSpace(string(data)), response.Request.URL
}

func TestOnlyTheHolderOfTheURLIsSignedIn(t *testing.T) {
	r, other := signedInRoute(t), signedInRoute(t)
	bare, key := "http://"+r.Local, r.account.gate.key
	for address, want := range map[string]string{
		r.URL():                             "Bearer secret / []",
		r.URL() + "/api/a%2Fb?watch=1":      "Bearer secret /api/a%2Fb?watch=1 []",
		bare:                                "Forbidden",
		bare + "/api":                       "Forbidden",
		r.URL() + "x":                       "Forbidden",
		bare + "/" + other.account.gate.key: "Forbidden",
		"http://rebound.test/" + key:        "Forbidden",
		"http://" + r.account.gate.host:     "Forbidden",
	} {
		if got, _ := fetch(t, client(r, nil), http.MethodGet, address, http.Header{}); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

func TestABrowserKeepsItsCookieFromOtherPortsAndSites(t *testing.T) {
	r := signedInRoute(t)
	jar, _ := cookiejar.New(nil)
	browser := client(r, jar)
	got, page := fetch(t, browser, http.MethodGet, r.URL()+"/pods?a=b", http.Header{"Sec-Fetch-Site": {"cross-site"}, "Sec-Fetch-Dest": {"document"}})
	if got != "Bearer secret /pods?a=b []" || strings.Contains(page.String(), r.account.gate.key) {
		t.Fatalf("got %s at %s", got, page)
	}
	for _, host := range []string{"127.0.0.1:1", "localhost:1", "other.localhost:1"} {
		if sent := jar.Cookies(&url.URL{Scheme: "http", Host: host, Path: "/"}); sent != nil {
			t.Errorf("%s would get %v", host, sent)
		}
	}
	own := "http://" + page.Host
	for _, c := range []struct {
		method, origin, site, dest string
		signedIn                   bool
	}{
		{method: "POST", origin: own, site: "same-origin", signedIn: true},
		{site: "cross-site", dest: "document", signedIn: true},
		{site: "cross-site", dest: "iframe"},
		{method: "POST", site: "same-site", dest: "document"},
		{origin: "http://other.test"},
	} {
		header := http.Header{"Origin": {c.origin}, "Sec-Fetch-Site": {c.site}, "Sec-Fetch-Dest": {c.dest}, "Cookie": {"theme=dark"}}
		if got, _ := fetch(t, browser, cmp.Or(c.method, "GET"), own+"/api", header); (got == "Bearer secret /api [theme=dark]") != c.signedIn {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestASignedInRouteSharesItsPortWithNobody(t *testing.T) {
	taken, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("there is no IPv6 loopback address")
	}
	defer taken.Close()
	route := &Route{Remote: "unused", account: &account{gate: newGate()}}
	if _, err := Listen([]*Route{route}, taken.Addr().(*net.TCPAddr).Port); !fault.Is(err, fault.PortTaken) {
		t.Errorf("got %v", err)
	}
	_, port, _ := net.SplitHostPort(signedInRoute(t).Local)
	if l, err := net.Listen("tcp", "[::1]:"+port); err == nil {
		_ = l.Close()
		t.Error("the port is free on ::1")
	}
}
