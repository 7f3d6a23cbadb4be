package kubeapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

type thing struct {
	Metadata Meta
	Status   struct{ Phase string }
}

func (t thing) Meta() Meta { return t.Metadata }

type journal chan string

func (j journal) Replace(all []*thing) { j <- fmt.Sprint("list of ", len(all)) }
func (j journal) Put(t *thing)         { j <- "put " + t.Metadata.Name }
func (j journal) Delete(t *thing)      { j <- "delete " + t.Metadata.Name }
func (j journal) Fail(err error)       { j <- err.Error() }

func TestWatchPagesResumesAndListsAgain(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		switch query.Get("continue") + query.Get("resourceVersion") {
		case "":
			fmt.Fprint(w, `{"metadata": {"continue": "more"}, "items": [{}, {}]}`)
		case "more":
			fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}, "items": [{}]}`)
		case "1":
			fmt.Fprint(w, `{"type": "ADDED", "object": {"metadata": {"name": "a"}}} {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}`)
			time.Sleep(retryDelay)
		case "7":
			fmt.Fprint(w, `{"type": "DELETED", "object": {"metadata": {"name": "a"}}} {"type": "ERROR", "object": {"status": "Failure", "code": 410}}`)
		}
	}))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	events := make(journal, 100)
	go Watch(ctx, New(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig), "/things", nil, events)
	for _, want := range []string{"list of 3", "put a", "delete a", "the watch has expired", "list of 3"} {
		if got := <-events; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
