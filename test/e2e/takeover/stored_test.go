//go:build unix

package takeover

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const storedHome = "testdata/" + withSnapshots + "/home"

// copyOf is a scratch copy of a stored home. Its clusters are gone, and their engine need not be this machine's.
func copyOf(t *testing.T, home, profile string) *harness.H {
	h := harness.New(t)
	h.Profile = profile
	if err := os.CopyFS(h.Home, os.DirFS(home)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(h.Home) })
	return h
}

func readProfile(t *testing.T, home, name string) (fields map[string]any) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(home, "profiles", name, "config.json"))
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

// lostNothing compares a profile with the stored one, after a change to the addon registry.
func lostNothing(t *testing.T, h *harness.H, stored string) {
	t.Helper()
	before, after := readProfile(t, stored, h.Profile), readProfile(t, h.Home, h.Profile)
	delete(after["Addons"].(map[string]any), "registry")
	for _, entry := range after["Addons"].(map[string]any) {
		delete(entry.(map[string]any), "Digest")
		delete(entry.(map[string]any), "Kept")
	}
	delete(before, "Version")
	for field, value := range before {
		if !reflect.DeepEqual(after[field], value) {
			t.Errorf("%s was %v, and is %v", field, value, after[field])
		}
	}
}

func TestAHomeWithSnapshots(t *testing.T) {
	t.Parallel()
	h := copyOf(t, storedHome, "stored-shop")

	h.Step("the default, the chart and the cluster file's record open whole", func(t *testing.T, h *harness.H) {
		contains(t, h.Must("config", "view"), "wait-timeout", "9m0s", "stored-shop")
		contains(t, h.Must("addons", "show", "shelf"), "enabled", "oak")
		file := h.Must("profile", "export")
		contains(t, file, "shop.test", "10.112.0.0/16", "api.shop.test", "kubelet.max-pods=50", "https://mirror.shop.test", "label: oak", "SHELF_PASSWORD")
	})
	h.Step("saving the profiles loses nothing", func(t *testing.T, h *harness.H) {
		for _, h.Profile = range []string{"stored-shop", "stored-copy"} {
			h.Must("addons", "configure", "registry", "--set", "storage-size=7Gi")
			lostNothing(t, h, storedHome)
		}
	})
	h.Step("the store and the file open whole", func(t *testing.T, h *harness.H) {
		file, _ := filepath.Abs("testdata/" + withSnapshots + "/filled.snapshot")
		h.Must("snapshot", "export", "filled", "again.snapshot")
		h.Must("snapshot", "import", "again.snapshot", "--name", "again")
		h.Must("snapshot", "import", file, "--name", "imported")
		h.Must("snapshot", "delete", "filled")
		var list []map[string]any
		if err := json.Unmarshal([]byte(h.Must("snapshot", "list", "-o", "json")), &list); err != nil || len(list) != 2 {
			t.Fatal(list, err)
		}
		for _, snap := range list {
			if snap["KubernetesVersion"] != harness.PackagedKubernetes || snap["Nodes"] != 1.0 || snap["SizeBytes"] != list[0]["SizeBytes"] || snap["Error"] != nil {
				t.Errorf("got %v", snap)
			}
		}
		h.Must("snapshot", "export", "imported", "last.snapshot")
	})
}

func TestPurgingTheReleasesHomes(t *testing.T) {
	t.Parallel()
	// The first release kept no record of an addon's source, so its copy may be the user's original.
	for home, want := range map[string][]string{storedHome: nil, "testdata/format-1": {"addons"}} {
		h := copyOf(t, home, "none")
		h.Must("delete", "--all", "--force", "--purge")
		entries, _ := os.ReadDir(h.Home)
		if !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
			t.Errorf("of %s, %v is left", home, entries)
		}
	}
}

// fromStored starts a copy of the stored snapshot, in a home that has the store or none.
func fromStored(t *testing.T, h *harness.H, from string) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the snapshot is of an amd64 node")
	}
	h.Start("--from-snapshot", from)
	holdsStored(t, h)
}

func holdsStored(t *testing.T, h *harness.H) {
	t.Helper()
	var up, down strings.Builder
	for i := range 20000 {
		fmt.Fprintln(&up, i+1)
		fmt.Fprintln(&down, 20000-i)
	}
	if got := inPod(h, "cat /claim/file /host/file"); got != up.String()+down.String() {
		t.Errorf("the volumes hold %d other bytes", len(got))
	}
	contains(t, h.Kubectl("get", "-n", "shop", "configmap/shelf", "secret/shelf", "-o", "go-template={{range .items}}{{or .data.label (.data.password | base64decode)}}{{end}}"), "oakopen sesame: 43")
}

func TestACopyFromTheReleasesStore(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	if err := os.CopyFS(filepath.Join(h.Home, "snapshots"), os.DirFS(storedHome+"/snapshots")); err != nil {
		t.Fatal(err)
	}
	addNextVersion(t, h, storedHome+"/addons/shelf")
	fromStored(t, h, "filled@stored-shop")
	h.Must("addons", "enable", "shelf")
	lacksNextVersion(t, h)
	contains(t, h.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.capacity.pods}"), "50")

	h.Step("a purge knows every file that a cluster has", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "shelf", "--set", "label=ash")
		h.Must("delete", "--purge")
		if left, err := os.ReadDir(h.Home); err == nil {
			t.Errorf("the home still holds %v", left)
		}
	})
}
