package keepready

import (
	"crypto/tls"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

type node struct {
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
}

// nodes is an API server that has each node's mark. It refuses to change the node "broken".
type nodes struct {
	mu      sync.Mutex
	marks   map[string]string
	patches int
	// copied is the mark of the namespace.
	copied string
}

func (n *nodes) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var item node
	switch name := path.Base(request.URL.Path); {
	case request.Method == http.MethodGet:
		var list struct{ Items []node }
		for name, mark := range n.marks {
			item.Metadata.Name, item.Metadata.Annotations = name, map[string]string{Annotation: mark}
			list.Items = append(list.Items, item)
		}
		_ = json.NewEncoder(w).Encode(list)
	case name == "broken" || json.NewDecoder(request.Body).Decode(&item) != nil:
		w.WriteHeader(http.StatusInternalServerError)
	case name == "default":
		n.copied = item.Metadata.Annotations[Annotation]
	default:
		n.marks[name] = item.Metadata.Annotations[Annotation]
		n.patches++
	}
}

func (n *nodes) state() (marks map[string]string, patches int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.marks), n.patches
}

func serve(t *testing.T, marks map[string]string) (*nodes, *kubeapi.Client) {
	n := &nodes{marks: marks}
	server := httptest.NewServer(n)
	t.Cleanup(server.Close)
	return n, kubeapi.New(server.URL, &tls.Config{})
}

const past = "2020-01-01T00:00:00Z"

func TestMarkWritesOnlyWhatDiffers(t *testing.T) {
	n, api := serve(t, map[string]string{"new": "", "woken": past, "marked": Asleep})
	err := Mark(t.Context(), api)
	if marks, patches := n.state(); err != nil || patches != 2 || n.copied != Asleep || !maps.Equal(marks, map[string]string{"new": Asleep, "woken": Asleep, "marked": Asleep}) {
		t.Errorf("%d patches left %v (%v)", patches, marks, err)
	}
}

// A deadline that moved with every call would hide a node that has really failed.
func TestUnmarkSetsADeadlineOnce(t *testing.T) {
	n, api := serve(t, map[string]string{"new": "", "woken": past, "marked": Asleep})
	earliest := time.Now().Add(Grace).Truncate(time.Second)
	for range 2 {
		if err := Unmark(t.Context(), api); err != nil {
			t.Fatal(err)
		}
	}
	marks, patches := n.state()
	deadline, err := time.Parse(time.RFC3339, marks["marked"])
	if err != nil || patches != 1 || n.copied != marks["marked"] || deadline.Before(earliest) || time.Until(deadline) > Grace {
		t.Errorf("%d patches left %v (%v)", patches, marks, err)
	}
}

func TestOneFailureDoesNotLeaveTheOthersMarked(t *testing.T) {
	n, api := serve(t, map[string]string{"first": Asleep, "broken": Asleep, "last": Asleep})
	err := Unmark(t.Context(), api)
	if _, patches := n.state(); err == nil || !strings.Contains(err.Error(), "nodes/broken") || patches != 2 {
		t.Errorf("%d patches, and the error %v", patches, err)
	}
}
