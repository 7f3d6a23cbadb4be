package tunnel

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
)

// gate admits to a signed-in route only those who have its URL, whose path starts with a key.
//
// A page asks for its parts by paths without the key, so a browser needs a cookie. It would send a cookie of
// 127.0.0.1 to every port there, another user's too. So it is first sent to a host name that nobody else knows.
type gate struct {
	key, host string
	cookie    *http.Cookie
}

func newGate() *gate {
	return &gate{key: rand.Text(), host: strings.ToLower(rand.Text()) + ".localhost", cookie: &http.Cookie{
		// Strict would keep it from the first page, which the browser has reached from another site.
		Name: "dozekube-" + rand.Text()[:8], Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}}
}

// listenTwice listens on a port of both loopback addresses. A browser tries ::1 first
// for a name under localhost, so another user who held that port would be sent the key.
func listenTwice(local string) (listeners []net.Listener, err error) {
	first, err := net.Listen("tcp", local)
	if err != nil {
		return nil, err
	}
	second, err := net.Listen("tcp", address("::1", first.Addr().(*net.TCPAddr).Port))
	if err == nil {
		return []net.Listener{first, second}, nil
	}
	probe, noIPv6 := net.Listen("tcp", "[::1]:0")
	if noIPv6 != nil {
		return []net.Listener{first}, nil
	}
	_ = errors.Join(probe.Close(), first.Close())
	return nil, err
}

// guard passes on the requests that may get in, without the key and the cookie.
func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, port, err := net.SplitHostPort(r.Host)
		if err != nil {
			host, port = r.Host, "80"
		}
		first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		cookie, _ := r.Cookie(g.cookie.Name)
		hasKey, hasCookie := same(first, g.key), cookie != nil && same(cookie.Value, g.cookie.Value)
		isBrowser := r.Header.Get("Sec-Fetch-Site") != "" || strings.Contains(r.Header.Get("Accept"), "text/html")
		// Another name is that of a site which has pointed it at this machine.
		isOwnHost := host == loopback || host == "localhost" || same(host, g.host)
		switch {
		case !isOwnHost || !fromOwnPage(r) || !hasKey && !hasCookie:
			http.Error(w, http.StatusText(http.StatusForbidden)+". "+i18n.T("Open the whole URL that dozekube has printed."), http.StatusForbidden)
		case !hasKey:
			g.dropCookie(r)
			next.ServeHTTP(w, r)
		case isBrowser && host != g.host:
			http.Redirect(w, r, "http://"+net.JoinHostPort(g.host, port)+r.URL.RequestURI(), http.StatusSeeOther)
		case isBrowser:
			// The key leaves the address bar, and so stays out of each Referer.
			http.SetCookie(w, g.cookie)
			http.Redirect(w, r, "http://"+r.Host+"/"+strings.TrimPrefix(strings.TrimPrefix(r.URL.RequestURI(), "/"+g.key), "/"), http.StatusSeeOther)
		default:
			http.SetCookie(w, g.cookie)
			g.dropCookie(r)
			http.StripPrefix("/"+g.key, next).ServeHTTP(w, r)
		}
	})
}

func (g *gate) dropCookie(r *http.Request) {
	// The application's own cookies pass as they are spelt.
	others := slices.DeleteFunc(strings.Split(r.Header.Get("Cookie"), "; "), func(pair string) bool {
		return pair == "" || strings.HasPrefix(pair, g.cookie.Name+"=")
	})
	if r.Header.Del("Cookie"); len(others) > 0 {
		r.Header.Set("Cookie", strings.Join(others, "; "))
	}
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// fromOwnPage keeps other sites in the user's browser from using its cookie.
func fromOwnPage(r *http.Request) bool {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return (origin == "" || origin == "http://"+r.Host) && (site == "" || site == "none" || site == "same-origin" || followsLink)
}
