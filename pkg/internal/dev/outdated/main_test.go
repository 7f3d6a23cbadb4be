package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/pins"
)

const token = "github-token"

// publishers takes every request to a local server, which has the answers by HOST/PATH.
type publishers struct{ *httptest.Server }

func (p publishers) RoundTrip(r *http.Request) (*http.Response, error) {
	local := r.Clone(r.Context())
	local.Host, local.URL.Scheme, local.URL.Host = r.URL.Host, "http", p.Listener.Addr().String()
	response, err := p.Client().Transport.RoundTrip(local)
	if err == nil {
		response.Request = r
	}
	return response, err
}

func serve(t *testing.T, answers map[string]string) upstream {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := strings.Contains(r.Header.Get("Authorization"), token); sent != (r.Host == githubAPI) {
			t.Errorf("%s got the token: %v", r.Host, sent)
		}
		if answer, ok := answers[r.Host+r.URL.Path]; ok || r.URL.Path == "/v2/" {
			fmt.Fprint(w, answer)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return upstream{publishers{server}, token}
}

func TestEachKindOfSource(t *testing.T) {
	u := serve(t, map[string]string{
		"k8s.test/release/stable.txt":      "v1.39.0",
		"k8s.test/release/stable-1.33.txt": "v1.33.13\n",
		"api.github.com/repos/team/store/releases": `[{"tag_name": "v4.0.0", "prerelease": true}, {"tag_name": "v3.9.0", "draft": true}, {"tag_name": "api/v5.0.0"},
			{"tag_name": "v3.7.5"}, {"tag_name": "v3.6.9"}, {"tag_name": "v3.6.18"}, {"tag_name": "v3.6.19-rc.0"}]`,
		"api.github.com/repos/team/portal/releases":  "<html>",
		"proxy.golang.org/example.test/tool/@v/list": "v1.10.0\nv1.9.0\nv1.11.0-beta.0\nv1.100.0+incompatible\n",
		"api.anaconda.org/package/conda-forge/tool":  `{"name": "tool", "versions": ["0.9.0", "0.10.0"]}`,
		"charts.test/index.yaml":                     "entries:\n  web: [{version: v1.22.0-alpha.1}, {version: v1.21.4}]\n  other: [{version: v9.0.0}]\n",
		"files.test/x86_64/":                         `<a href="docker-17.03.0-ce.tgz"></a> <a href="docker-29.10.2.tgz"></a> <a href="docker-rootless-extras-30.0.0.tgz"></a>`,
		"index.docker.io/v2/library/box/tags/list":   `{"tags": ["latest", "1", "1.37", "1.37.1", "1.38-musl"]}`,
		"registry.test/v2/pause/tags/list":           `{"tags": ["3.9", "3.10.1", "3.11", "sha256-00.sig"]}`,
	})
	for _, c := range []struct {
		row, want string
		current   bool
	}{
		{"v1.38.0 kubernetes k8s.test/release", "behind v1.39.0", false},
		{"v1.33.4 kubernetes k8s.test/release v1.33", "behind v1.33.13", false},
		{"v1.33.13 kubernetes k8s.test/release v1.33", "", true},
		{"v3.6.17 github team/store", "behind v3.7.5", false},
		{"v3.6.17 github team/store v3.6", "behind v3.6.18", false},
		{"v3.6.18 github team/store v3.6", "held to v3.6, while v3.7.5 is out", true},
		{"v3.5.0 github team/store v3.5", "not checked: its source lists no release", false},
		{"v1.0.0 github team/portal", "not checked: api.github.com/repos/team/portal", false},
		{"v1.0.0 github team/gone", "404 Not Found", false},
		{"v1.0.0 github team/gone fixed", "", true},
		{"1.9.0 go example.test/tool", "behind 1.10.0", false},
		{"0.9.0 conda tool", "behind 0.10.0", false},
		{"v1.21.1 chart charts.test/web", "behind v1.21.4", false},
		{"29.10.1 folder files.test/x86_64/docker-", "behind 29.10.2", false},
		{"1.37 image docker.io/library/box", "", true},
		{"3.10.1 image registry.test/pause", "behind 3.11", false},
		{"1.0.0 ftp files.test", `no kind of source "ftp"`, false},
	} {
		fields := strings.Fields(c.row)
		var out strings.Builder
		current := report(t.Context(), u, []pins.Pin{{Name: "it", Version: fields[0], Kind: fields[1], Address: fields[2], Line: strings.Join(fields[3:], "")}}, &out)
		if got := out.String(); current != c.current || !strings.Contains(got, c.want) || strings.HasPrefix(got, "it ") != (c.want != "") {
			t.Errorf("%s: current is %v, and it said %q", c.row, current, got)
		}
	}
}

func TestEveryPinIsAskedForAndCanBeCompared(t *testing.T) {
	u := serve(t, nil)
	for _, p := range pins.All() {
		if p.Line == pins.Fixed {
			continue
		}
		if err := look(t.Context(), u, p).err; err == nil || !strings.Contains(err.Error(), "404") || !plainVersion.MatchString(p.Version) {
			t.Errorf("%s %s: %v", p.Name, p.Version, err)
		}
	}
}
