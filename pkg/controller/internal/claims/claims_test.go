package claims

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
	"github.com/dozekube/dozekube/pkg/internal/base/kubeapi"
)

func TestReconcile(t *testing.T) {
	const (
		once, many = `"accessModes": ["ReadWriteOnce"]`, `"accessModes": ["ReadWriteMany"]`
		selected   = `"` + selectedNode + `": "worker"`
		free       = `{"spec": {"storageClassName": "standard"}}`
		asked      = `"` + wantedFrom + `": "minikube"`
		tells      = "POST /api/v1/namespaces/a/events "
		bound      = `"phase": "Bound", "capacity": {"storage": "1Gi"}`
		selects    = `PATCH /api/v1/namespaces/a/persistentvolumeclaims/data {"metadata":{"annotations":{"` + selectedNode + `":"first"}`
		provides   = "POST /api/v1/persistentvolumes "
	)
	alias := class{Provisioner: "minikube"}
	for name, c := range map[string]struct {
		annotations, spec, status, size, volumes string
		severalNodes                             bool
		class                                    class
		// writes holds the start of each request that changes something.
		writes []string
	}{
		"one node is selected at once":                      {spec: once, writes: []string{selects}},
		"among several, the scheduler selects":              {spec: once, severalNodes: true},
		"a selection stays":                                 {spec: once, annotations: selected},
		"a free volume may fit":                             {spec: once, volumes: free},
		"a volume is reserved for it":                       {spec: many, volumes: `{"spec": {"claimRef": {"namespace": "a", "name": "data"}}}`},
		"a namesake's volume is not":                        {spec: once, volumes: `{"spec": {"claimRef": {"namespace": "a", "name": "data", "uid": "old"}}}`, writes: []string{selects}},
		"a copy is another's job":                           {spec: many + `, "dataSourceRef": {}`},
		"a shared claim gets a volume":                      {spec: many, writes: []string{provides}},
		"so it does once no free one has fitted":            {spec: many, annotations: selected, volumes: free, writes: []string{provides}},
		"but only one":                                      {spec: many, volumes: `{"spec": {"claimRef": {"uid": "1"}}}`},
		"on several nodes an event says where":              {spec: many, severalNodes: true, writes: []string{provides, tells}},
		"a class that waits for no pod gets the first node": {spec: once, class: class{VolumeBindingMode: "Immediate"}, severalNodes: true, writes: []string{provides, tells}},
		"the alias's claim gets a volume":                   {spec: once, class: alias, writes: []string{provides}},
		"also after a selection":                            {spec: once, class: alias, annotations: selected, writes: []string{provides}},
		"unless a free one may fit":                         {spec: once, class: alias, volumes: free},
		"which it did not":                                  {spec: once, class: alias, annotations: asked, volumes: free, writes: []string{provides}},
		"the alias says what it cannot do":                  {spec: once + `, "volumeMode": "Block"`, class: alias, annotations: asked, writes: []string{tells}},
		"a bound claim is left alone":                       {spec: `"volumeName": "pvc-1"`, status: bound},
		"the user's own volume keeps its size":              {spec: `"volumeName": "mine"`, status: bound, size: "1Mi"},
		"growth finishes": {spec: `"volumeName": "pvc-1"`, status: bound, size: "2Gi", writes: []string{
			`PATCH /api/v1/persistentvolumes/pvc-1 {"spec":{"capacity":{"storage":"2Gi"}}}`,
			`PATCH /api/v1/namespaces/a/persistentvolumeclaims/data/status {"status":{"capacity":{"storage":"2Gi"}}}`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			writes := make(chan string, 10)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				items := c.volumes
				if r.URL.Path != volumesPath {
					items = map[bool]string{false: "{}", true: "{}, {}"}[c.severalNodes]
				}
				if body, _ := io.ReadAll(r.Body); r.Method != http.MethodGet {
					writes <- fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body)
				}
				_, _ = fmt.Fprintf(w, `{"items": [%s]}`, items)
			}))
			defer server.Close()
			l := loop.New("", log.New(t.Output(), "", 0))
			l.API = kubeapi.New(server.URL, nil)

			var given claim
			if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": {"namespace": "a", "name": "data", "uid": "1", "annotations": {%s}}, "status": {%s},
				"spec": {"storageClassName": "standard", "resources": {"requests": {"storage": %q}}, %s}}`, c.annotations, c.status, cmp.Or(c.size, "1Gi"), c.spec), &given); err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			if err := (&controller{Loop: l, node: "first", dir: dir}).reconcile(t.Context(), &given, &c.class); err != nil || len(writes) != len(c.writes) {
				t.Fatalf("got %d writes and %v, want %q", len(writes), err, c.writes)
			}
			for _, want := range c.writes {
				if got := <-writes; !strings.HasPrefix(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
				if _, err := os.Stat(filepath.Join(dir, "pvc-1_a_data")); (err == nil) != (c.writes[0] == provides) {
					t.Errorf("the volume's folder: %v", err)
				}
			}
		})
	}
}
