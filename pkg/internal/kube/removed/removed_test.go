package removed

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/dozekube/dozekube/pkg/internal/kube"
)

func TestByListsWhatDependsOnAnAPIThatEnds(t *testing.T) {
	list := func(items string) string { return `{"apiVersion": "v1", "kind": "List", "items": [` + items + `]}` }
	object := func(name, writtenAs string) string {
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Any", "metadata": {"name": %q, "managedFields": [{"apiVersion": %q}]}}`, name, writtenAs)
	}
	resource := func(name, kind string) string {
		return fmt.Sprintf(`{"name": %q, "kind": %q, "verbs": ["list"]}`, name, kind)
	}
	answers := map[string]struct{ body, ends string }{
		"/apis/apiregistration.k8s.io/v1/apiservices": {body: list(object("v1.", "") + "," + object("v1.g.io", "") + "," + object("v1beta1.g.io", "") + "," + object("v1alpha1.g.io", ""))},
		"/apis/g.io/v1":            {body: `{"resources": [` + resource("bolts", "Bolt") + `]}`},
		"/apis/g.io/v1beta1":       {body: `{"resources": [` + resource("bolts", "Bolt") + "," + resource("nuts", "Nut") + `]}`},
		"/apis/g.io/v1alpha1":      {body: `{"resources": [` + resource("pins", "Pin") + `, {"name": "pins/status", "verbs": ["get"]}]}`},
		"/apis/g.io/v1beta1/bolts": {list(object("old", "g.io/v1beta1") + "," + object("new", "g.io/v1")), "1.34"},
		"/apis/g.io/v1beta1/nuts":  {list(object("only", "")), "1.35"},
		"/apis/g.io/v1alpha1/pins": {body: list(object("trial", ""))},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[r.URL.Path]
		if w.Header().Set("Content-Type", "application/json"); answer.ends != "" {
			w.Header().Set("Warning", `299 - "it is deprecated in v1.31+, unavailable in v`+answer.ends+`+"`)
		}
		_, _ = w.Write([]byte(answer.body))
	}))
	defer server.Close()
	client, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	bolt, nut, pin := Object{"g.io/v1beta1", "Bolt", "old", "v1.34"}, Object{"g.io/v1beta1", "Nut", "only", "v1.35"}, Object{"g.io/v1alpha1", "Pin", "trial", ""}
	for to, want := range map[string][]Object{"1.33.4": {pin}, "1.34.0": {bolt, pin}, "1.36.1": {bolt, nut, pin}} {
		if got, err := By(t.Context(), client, version.MustParseGeneric(to)); err != nil || !slices.Equal(got, want) {
			t.Errorf("to %s: got %v, %v; want %v", to, got, err, want)
		}
	}
}
