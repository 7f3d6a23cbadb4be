package reaper

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

func TestOnlyAFreshAndSuccessfulListSaysThatAPodIsGone(t *testing.T) {
	answer := ""
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "fieldSelector=metadata.name%3Dweb" || !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList") {
			t.Errorf("asked for %s as %s", r.URL, r.Header.Get("Accept"))
		}
		if answer == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answer)
	}))
	defer api.Close()
	r := &reaper{api: server{kubeapi.New(api.URL, nil), "node"}}
	for text, want := range map[string]string{
		`{"items": [{"metadata": {"uid": "1"}}]}`: "true false",
		`{"items": [{"metadata": {"uid": "2"}}]}`: "false false",
		`{"items": null}`:                         "false false",
		"":                                        "false true",
	} {
		answer = text
		if exists, err := r.exists(t.Context(), sandbox{pod: "1", namespace: "default", name: "web"}); fmt.Sprint(exists, err != nil) != want {
			t.Errorf("%q: got %v, %v", text, exists, err)
		}
	}
}
