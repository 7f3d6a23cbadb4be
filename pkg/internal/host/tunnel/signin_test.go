package tunnel

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyTheUsersOwnPageIsSignedIn(t *testing.T) {
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) }))
	defer far.Close()
	l := listen(t)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- serveSignedIn(ctx, l, func(context.Context) (net.Conn, error) { return net.Dial("tcp", far.Listener.Addr().String()) },
			func(context.Context) (string, error) { return "secret", nil }, func(err error) { t.Error(err) })
	}()
	own := "http://" + l.Addr().String()
	for _, c := range []struct {
		method, host, origin, site, dest string
		signedIn                         bool
	}{
		{signedIn: true},
		{method: "POST", origin: own, site: "same-origin", signedIn: true},
		{site: "cross-site", dest: "document", signedIn: true},
		{site: "cross-site", dest: "iframe"},
		{method: "POST", site: "same-site", dest: "document"},
		{origin: "http://other.test"},
		{host: "other.test:80"},
	} {
		request, _ := http.NewRequest(c.method, own, nil)
		request.Host, request.Close = cmp.Or(c.host, request.Host), true
		request.Header = http.Header{"Origin": {c.origin}, "Sec-Fetch-Site": {c.site}, "Sec-Fetch-Dest": {c.dest}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if (string(body) == "Bearer secret") != c.signedIn {
			t.Errorf("%+v: got %s", c, body)
		}
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
