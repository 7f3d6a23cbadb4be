package snapshot

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestSaveAndRestore(t *testing.T) {
	h := harness.New(t)
	h.Start()
	fill(h, h.Profile, "saved")
	const image = "docker.io/library/mine:1"
	h.SSH("ctr -n k8s.io images tag " + harness.Busybox + " " + image)

	h.Step("a save restarts nothing", func(t *testing.T, h *harness.H) {
		before := processes(h)
		mapped := mapFile(h)
		h.Must("snapshot", "save", "filled")
		if h.SSH(mappedTime) == mapped {
			t.Fatal("a mapped file, whose times do not show a write, was not marked to be read again")
		}
		equal(t, "the processes", processes(h), before)
		h.Fails(14, args("snapshot save filled"), "--force")
		h.Fails(14, args("snapshot save ../out"), "cannot be a snapshot's name")
		h.Fails(14, args("snapshot restore other"), `no snapshot "other"`)
		h.Fails(14, args("start --from-snapshot filled"), "snapshot restore")
	})

	h.Step("a restore brings everything back", func(t *testing.T, h *harness.H) {
		writeFiles(h, "spoilt")
		inPod(h, "touch /claim/later")
		h.Kubectl("delete", "namespace", "shop", "--wait=false")
		h.SSH("ctr -n k8s.io images rm " + image)
		h.Must("addons", "enable", "auto-pause", "--set", "interval=1h")
		seen := h.Kubectl("create", "configmap", "later", "-o", "jsonpath={.metadata.resourceVersion}")
		kubeconfig := read(t, h.Kubeconfig)

		h.CutAt(os.Interrupt, "] stage the snapshot", args("snapshot restore filled")...)
		h.CutAt(os.Kill, "] stage what the nodes lack", args("snapshot restore filled")...)
		h.Must("snapshot", "restore", "filled")
		equal(t, "the kubeconfig", string(read(t, h.Kubeconfig)), string(kubeconfig))
		equal(t, "the state", state(t, h), "saved")
		equal(t, "the namespace", h.Kubectl("get", "namespace/shop", "-o", "jsonpath={.status.phase}"), "Active")
		equal(t, "the volume", inPod(h, "ls /claim"), "file")
		equal(t, "a later object", h.Kubectl("get", "configmap/later", "--ignore-not-found"), "")
		h.SSH("crictl inspecti " + image + " >/dev/null && ! systemctl -q is-active auto-pause")
		equal(t, "the snapshots", names(t, h), "filled before-restore")
		if answer := h.Kubectl("get", "--raw", "/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion="+seen); !strings.Contains(answer, `"code":410`) {
			t.Fatalf("a client that resumes its watch is not told to list again: %q", answer)
		}
	})

	h.Step("the work outlasts a killed restore and a second one", func(t *testing.T, h *harness.H) {
		h.Must("snapshot", "restore", "before-restore")
		equal(t, "the work", inPod(h, "cat /claim/file /claim/later"), "spoilt")
		earlier := strings.Fields(names(t, h))[1]
		if !strings.HasPrefix(earlier, "before-restore-") {
			t.Fatalf("the first undo point is not among %s", names(t, h))
		}
		h.Must("snapshot", "delete", earlier)
	})

	h.Step("only a whole file is imported", func(t *testing.T, h *harness.H) {
		if r := h.Run("snapshot", "export", "filled", "whole"); r.Code != 0 || !strings.Contains(r.Stderr, "secrets") {
			t.Fatal(r)
		}
		path := filepath.Join(h.Dir, "whole")
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("the file is not private: %v, %v", info, err)
		}
		whole := read(t, path)
		for message, data := range map[string][]byte{
			"cut short":    whole[:len(whole)/2],
			"has format 2": bytes.Replace(whole[:1<<20], []byte(`{"Version":1`), []byte(`{"Version":2`), 1),
		} {
			if err := os.WriteFile(filepath.Join(h.Dir, "bad"), data, 0o600); err != nil {
				t.Fatal(err)
			}
			h.Fails(38, args("snapshot import bad --name again"), message)
		}
		h.Must("snapshot", "import", "whole", "--name", "again")
		equal(t, "the snapshots", names(t, h), "again filled before-restore")
	})

	h.Step("snapshots outlive their profile", func(t *testing.T, h *harness.H) {
		if r := h.Run("delete"); r.Code != 0 || !strings.Contains(r.Stderr, "snapshots are kept: again, filled, before-restore") {
			t.Fatal(r)
		}
		h.Fails(85, args("snapshot restore filled"), "--from-snapshot filled")
		for _, name := range args("filled again before-restore") {
			h.Must("snapshot", "delete", name)
		}
		if _, err := os.Stat(filepath.Join(h.Home, "snapshots", ".data")); err == nil {
			t.Fatal("the data of deleted snapshots is still there")
		}
	})
}

const mappedTime = "stat -c %z /data/mapped"

// mapFile has a process among the pods map a file for writing, as databases do, and returns the file's time of change.
func mapFile(h *harness.H) string {
	mmap := map[string]string{"amd64": "9", "arm64": "222"}[runtime.GOARCH]
	return h.SSH(`echo x >/data/mapped; systemd-run -q --slice kubepods.slice -p Type=forking ` +
		`perl -e 'open F, "+<", "/data/mapped"; syscall(` + mmap + `, 0, 2, 3, 1, fileno(F), 0); fork or sleep' && ` + mappedTime)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
