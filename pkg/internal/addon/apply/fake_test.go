package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/kube"
)

// fakeAPI is an API server in memory, with no controllers. It needs no socket, so it runs on a fake clock.
type fakeAPI struct {
	t    *testing.T
	down []string
	// refuse may answer a write in the server's place. It is called with mu held.
	refuse func(method string, o *Object) error
	// react stands for the controllers. It is called after each of the client's writes, with mu held.
	react func()
	said  strings.Builder

	mu      sync.Mutex
	objects map[place]*Object
	// log has every change. A resource version is a length of it.
	log     []fakeEvent
	changed chan struct{}
	// writes are the client's, as "PATCH ConfigMap a", without those to inventories.
	writes []string
}

type place struct{ resource, namespace, name string }

type fakeEvent struct {
	Type   string  `json:"type"`
	Object *Object `json:"object"`
}

var fakeKinds = map[string]bool{ // The value says whether the kind has namespaces.
	"ConfigMap": true, "Secret": true, "Pod": true, "Service": true, "PersistentVolumeClaim": true, "Deployment": true, "Job": true,
	"StatefulSet": true, "Widget": true, "VolumeSnapshot": true, "Tenant": false, "PersistentVolume": false,
	"Namespace": false, "ClusterRole": false, "CustomResourceDefinition": false, "ValidatingWebhookConfiguration": false,
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

func placeOf(o *Object) place { return place{plural(o.GetKind()), o.GetNamespace(), o.GetName()} }

func newFakeAPI(t *testing.T) *fakeAPI {
	f := &fakeAPI{t: t, objects: map[place]*Object{}, changed: make(chan struct{})}
	f.put(object(t, `{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}`))
	return f
}

// set is a new command's view of an addon.
func (f *fakeAPI) set(addon string) *Set {
	k, err := kube.New(&rest.Config{Host: "http://fake.invalid", Transport: f})
	if err != nil {
		f.t.Fatal(err)
	}
	return New(k, ui.New(io.Discard, &f.said), f.down).Set(addon, func(string) {})
}

func (f *fakeAPI) stamped(addon string, manifests ...string) []*Object {
	var all []*Object
	for _, manifest := range manifests {
		all = append(all, object(f.t, manifest))
	}
	Stamp{Addon: addon}.Apply(all)
	return all
}

// apply must succeed, and returns its writes.
func (f *fakeAPI) apply(addon string, repair bool, manifests ...string) (*Set, []string) {
	f.t.Helper()
	s := f.set(addon)
	if err := s.Apply(f.context(), f.stamped(addon, manifests...), repair); err != nil {
		f.t.Fatal(err)
	}
	return s, f.takeWrites()
}

func (f *fakeAPI) context() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), 10*time.Minute)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *fakeAPI) takeWrites() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	writes := f.writes
	f.writes = nil
	return writes
}

func (f *fakeAPI) find(kind, namespace, name string) *Object {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.objects[place{plural(kind), namespace, name}].DeepCopy()
}

// put and drop change the cluster behind the client's back.
func (f *fakeAPI) put(o *Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.store(o.DeepCopy(), "MODIFIED")
}

func (f *fakeAPI) drop(o *Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.store(o.DeepCopy(), "DELETED")
}

func (f *fakeAPI) store(o *Object, change string) {
	if old := f.objects[placeOf(o)]; old != nil {
		o.SetUID(old.GetUID())
	} else if o.GetUID() == "" {
		o.SetUID(types.UID(fmt.Sprint("uid-", len(f.log))))
	}
	if f.objects[placeOf(o)] = o; change == "DELETED" {
		delete(f.objects, placeOf(o))
	}
	f.log = append(f.log, fakeEvent{change, o})
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *fakeAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	parts = parts[min(len(parts), map[string]int{"api": 2, "apis": 3}[parts[0]]):]
	var at place
	if len(parts) > 2 {
		at.namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	at.resource, at.name = parts[0], parts[1]

	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Query().Has("watch") {
		response := w.Result()
		response.Body = f.watch(r, at)
		return response, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	answer, err := f.answer(r, at)
	if refusal, ok := err.(*apierrors.StatusError); ok { //nolint:errorlint // The fake wraps nothing.
		status := refusal.Status()
		status.APIVersion, status.Kind, answer = "v1", "Status", &status
		w.WriteHeader(int(status.Code))
	} else if err != nil {
		return nil, err
	}
	err = json.NewEncoder(w).Encode(answer)
	return w.Result(), err
}

func (f *fakeAPI) answer(r *http.Request, at place) (any, error) {
	if at.resource == "" {
		var all metav1.APIResourceList
		for kind, namespaced := range fakeKinds {
			all.APIResources = append(all.APIResources, metav1.APIResource{Name: plural(kind), Kind: kind, Namespaced: namespaced, Verbs: []string{"list", "delete"}})
		}
		return all, nil
	}
	if r.Method == http.MethodGet && at.name == "" {
		items := slices.DeleteFunc(slices.Collect(maps.Values(f.objects)), func(o *Object) bool { return !matches(r, at, o) })
		return map[string]any{"apiVersion": "v1", "kind": "List", "metadata": map[string]any{"resourceVersion": strconv.Itoa(len(f.log))}, "items": items}, nil
	}
	o, change := f.objects[at], "DELETED"
	if r.Method != http.MethodGet && r.Method != http.MethodDelete {
		sent := &Object{}
		if err := json.NewDecoder(r.Body).Decode(sent); err != nil {
			return nil, err
		}
		sent.SetNamespace(at.namespace)
		if r.Method == http.MethodPost { // Only a dry run is ever posted.
			return nil, apierrors.NewAlreadyExists(schema.GroupResource{}, sent.GetName())
		}
		if kindOf(sent) == kindCRD {
			child(sent.Object, "status")["conditions"] = []any{map[string]any{"type": "Established", "status": "True"}}
		}
		o, change = sent, "MODIFIED"
	}
	if o == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: at.resource}, at.name)
	}
	if r.Method == http.MethodGet {
		return o, nil
	}
	if f.refuse != nil {
		if err := f.refuse(r.Method, o); err != nil {
			return nil, err
		}
	}
	if r.URL.Query().Has("dryRun") {
		return o, nil
	}
	if o.GetLabels()[inventoryLabel] == "" {
		f.writes = append(f.writes, r.Method+" "+o.GetKind()+" "+o.GetName())
	}
	if f.store(o, change); f.react != nil {
		f.react()
	}
	return o, nil
}

func matches(r *http.Request, at place, o *Object) bool {
	byLabel, _ := labels.Parse(r.URL.Query().Get("labelSelector"))
	byField, _ := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	return plural(o.GetKind()) == at.resource && (at.namespace == "" || at.namespace == o.GetNamespace()) && byLabel.Matches(labels.Set(o.GetLabels())) &&
		byField.Matches(fields.Set{"metadata.name": o.GetName(), "involvedObject.uid": text(o.Object, "involvedObject", "uid")})
}

func (f *fakeAPI) watch(r *http.Request, at place) io.ReadCloser {
	body, w := io.Pipe()
	next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	go func() {
		defer w.Close()
		for {
			f.mu.Lock()
			events, changed := f.log[next:], f.changed
			f.mu.Unlock()
			next += len(events)
			for _, e := range events {
				if matches(r, at, e.Object) && json.NewEncoder(w).Encode(e) != nil {
					return
				}
			}
			select {
			case <-changed:
			case <-r.Context().Done():
				return
			}
		}
	}()
	return body
}
