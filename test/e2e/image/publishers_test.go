//go:build long

package image_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const (
	tokenHost = "auth.example.test"
	filesHost = "files.example.test"
	token     = "pull-token"
)

// publishers serves what a mirror has as the real hosts do: it redirects files to another host,
// serves ranges, asks for a registry token, and turns the first request for each file away for
// being too many. Its base image is a bare Debian, and it has the packages that a node adds.
type publishers struct {
	content  *mirror
	packages string

	mu    sync.Mutex
	asked map[string]bool
	// cut names a file whose transfers end halfway.
	cut string
	// ranges has the last range that was asked of each file.
	ranges map[string]string
}

func newPublishers(t *testing.T) *publishers {
	harness.StandIns(t, "publishers", "newer_kubernetes")
	p := &publishers{content: newMirror(t, harness.DefaultKubernetes), packages: cached(t, "publishers/packages"), asked: map[string]bool{}, ranges: map[string]string{}}
	p.content.push(debian.Image(), open(cached(t, "publishers/debian.tar")))
	return p
}

// answer serves a request whose path is in a mirror's layout. Put before a HOST/PATH, root makes the URL for this client.
func (p *publishers) answer(w http.ResponseWriter, r *http.Request, root string) {
	host, _, _ := strings.Cut(r.URL.Path[1:], "/")
	switch {
	case host == tokenHost:
		fmt.Fprintf(w, `{"token": %q}`, token)
	case host == "v2" && r.Header.Get("Authorization") != "Bearer "+token:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s%s/token",service="registry"`, root, tokenHost))
		w.WriteHeader(http.StatusUnauthorized)
	case host == "deb.debian.org":
		http.ServeFile(w, r, filepath.Join(p.packages, path.Base(r.URL.Path)))
	case host == filesHost:
		p.serveFile(w, r, p.content.files[strings.TrimPrefix(r.URL.Path, "/"+filesHost)])
	case p.content.files[r.URL.Path] == "":
		p.content.serve(w, r)
	case p.firstRequest(r.URL.Path):
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		http.Redirect(w, r, root+filesHost+r.URL.Path, http.StatusFound)
	}
}

func (p *publishers) firstRequest(address string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := !p.asked[address]
	p.asked[address] = true
	return first
}

func (p *publishers) serveFile(w http.ResponseWriter, r *http.Request, file string) {
	name, wanted := path.Base(r.URL.Path), r.Header.Get("Range")
	p.mu.Lock()
	cut := p.cut == name
	p.ranges[name] = wanted
	p.mu.Unlock()
	if !cut {
		http.ServeFile(w, r, file)
		return
	}
	if wanted == "" {
		data := must(os.ReadFile(file))
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data[:len(data)/2])
	}
	panic(http.ErrAbortHandler)
}

func (p *publishers) cutHalfway(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = name
}

func (p *publishers) lastRange(name string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ranges[name]
}

// startMirror serves the layout of DOZEKUBE_MIRROR.
func (p *publishers) startMirror(t *testing.T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.answer(w, r, "http://"+r.Host+"/") }))
	t.Cleanup(server.Close)
	return server.URL
}

// ServeHTTP answers under the publishers' own host names.
func (p *publishers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch repository, isRegistry := strings.CutPrefix(r.URL.Path, "/v2/"); {
	case !isRegistry:
		r.URL.Path = "/" + r.Host + r.URL.Path
	case repository != "":
		r.URL.Path = "/v2/" + strings.TrimPrefix(r.Host, "index.") + "/" + repository
	}
	p.answer(w, r, "https://")
}

// startProxy starts a company's proxy, which opens every TLS connection with a
// certificate from an authority of its own. It passes nothing on.
func (p *publishers) startProxy(t *testing.T) (url string, authority []byte) {
	chain, key, err := cert.GenerateSelfSignedCertKey("github.com", nil, []string{"dl.k8s.io", "registry.k8s.io", "index.docker.io", tokenHost, filesHost})
	check(err)
	secure := httptest.NewUnstartedServer(p)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(chain, key))}}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			harness.Connect(w, secure.Listener.Addr().String())
		} else {
			p.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, chain
}
