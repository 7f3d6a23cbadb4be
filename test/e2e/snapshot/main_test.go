// Package snapshot tests saving, restoring and copying clusters.
package snapshot

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func args(line string) []string { return strings.Fields(line) }

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// fill gives a node a pod with a file in each kind of volume, and the cluster a namespace, all of which say text.
func fill(h *harness.H, node, text string) {
	h.Apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: db}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  nodeSelector: {kubernetes.io/hostname: %s}
  terminationGracePeriodSeconds: 0
  containers:
    - name: db
      image: %s
      command: [sleep, infinity]
      volumeMounts: [{name: claim, mountPath: /claim}, {name: host, mountPath: /host}, {name: empty, mountPath: /empty}]
  volumes:
    - {name: claim, persistentVolumeClaim: {claimName: db}}
    - {name: host, hostPath: {path: /data/db, type: DirectoryOrCreate}}
    - {name: empty, emptyDir: {}}
`, node, harness.Busybox))
	h.Kubectl("wait", "--for=condition=Ready", "--timeout", harness.Patience.String(), "pod/db")
	h.Kubectl("create", "namespace", "shop")
	write(h, text)
}

func write(h *harness.H, text string) {
	writeFiles(h, text)
	h.Kubectl("label", "--overwrite", "namespace/shop", "text="+text)
}

func writeFiles(h *harness.H, text string) {
	inPod(h, "echo "+text+" | tee /claim/file /host/file /empty/file")
}

func inPod(h *harness.H, script string) string { return h.InPod("db", script) }

// state is what the files and the namespace say, which must be the same.
func state(t *testing.T, h *harness.H) string {
	t.Helper()
	text := h.Kubectl("get", "namespace/shop", "-o", "jsonpath={.metadata.labels.text}")
	equal(t, "the files, against the namespace", inPod(h, "cat /claim/file /host/file /empty/file 2>&1 || true"), strings.Repeat(text+"\n", 3))
	return text
}

func names(t *testing.T, h *harness.H) string {
	t.Helper()
	var list []struct{ Name string }
	if err := json.Unmarshal([]byte(h.Must("snapshot", "list", "-o", "json")), &list); err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, s := range list {
		all = append(all, s.Name)
	}
	return strings.Join(all, " ")
}

// processes changes when a unit or a container restarts.
func processes(h *harness.H) string {
	return h.SSH("systemctl show -p MainPID etcd kube-apiserver kubelet containerd; crictl ps -q | sort")
}

// bootTime changes when the node restarts.
const bootTime = "cut -d ' ' -f 22 /proc/1/stat"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
