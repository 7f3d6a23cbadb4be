package download

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
)

func TestOnlyDockerHubsImagesGoToItsMirror(t *testing.T) {
	c := &Client{HubMirror: "https://mirror.test/hub/"}
	for ref, want := range map[string]string{"debian:12": "mirror.test/hub/library/debian:12", "registry.k8s.io/pause:3": ""} {
		parsed, _ := name.ParseReference(ref)
		if got, ok := c.atHubMirror(parsed); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%s: got %v", ref, got)
		}
	}
}

func TestARateLimitSuggestsLoggingIn(t *testing.T) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer registry.Close()
	c, err := New(nil, func(int64, int64) {})
	if err != nil {
		t.Fatal(err)
	}
	err = c.Image(t.Context(), registry.Listener.Addr().String()+"/app:1", "amd64", "app:1", nil)
	if !fault.Is(err, fault.Download) || !strings.Contains(fault.From(err).NextStep(), "docker login") {
		t.Errorf("got %v", err)
	}
}
