package drain

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// budgeted is an API server with one node. Of its pods, "web" has a disruption budget that never gives way.
type budgeted struct {
	// refused is called at each refusal.
	refused func()

	mu      sync.Mutex
	changes []string
}

func (g *budgeted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, _ := io.ReadAll(r.Body)
	if r.Method != http.MethodGet {
		g.mu.Lock()
		change := strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/default/")
		if r.Method == http.MethodPatch {
			change = string(body)
		}
		g.changes = append(g.changes, change)
		g.mu.Unlock()
	}
	switch {
	case r.URL.Query().Has("watch"):
		<-r.Context().Done()
	case r.URL.Path == "/api/v1/pods":
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "PodList", "items": [
			{"metadata": {"name": "web", "namespace": "default", "uid": "1"}},
			{"metadata": {"name": "agent", "namespace": "default", "uid": "2", "ownerReferences": [{"kind": "DaemonSet", "controller": true}]}}]}`)
	case strings.HasSuffix(r.URL.Path, "/eviction"):
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 429, "message": "the budget forbids it"}`)
		g.refused()
	default:
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "m02"}}`)
	}
}

func TestAFailedDrainNamesThePodAndUncordons(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	var refusals atomic.Int32
	api := &budgeted{refused: func() {
		if refusals.Add(1) == 2 { // The first has surely been heard by now.
			giveUp()
		}
	}}
	server := httptest.NewServer(api)
	defer server.Close()
	client, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	err = Evict(ctx, client, "m02", time.Hour, nil)
	if !fault.Is(err, fault.Drain) || !strings.Contains(err.Error(), "default/web (the budget forbids it)") || strings.Contains(err.Error(), "agent") {
		t.Errorf("got %v", err)
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	if want := []string{`{"spec":{"unschedulable":true}}`, "pods/web/eviction", `{"spec":{"unschedulable":false}}`}; !slices.Equal(slices.Compact(api.changes), want) {
		t.Errorf("the changes were %q", api.changes)
	}
}
