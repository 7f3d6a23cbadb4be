package reaper

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// node adds a view of the runtime to the harness.
type node struct{ *harness.H }

// forever runs until it is told to stop.
const forever = "trap 'exit 0' TERM; sleep 1000000 & wait"

// podSpec is a pod's spec in flow YAML, with one container named app.
func podSpec(restartPolicy, script string) string {
	return fmt.Sprintf(`{restartPolicy: %s, automountServiceAccountToken: false, containers: [{name: app, image: %q, command: [sh, -c, %q]}]}`,
		restartPolicy, harness.Busybox, script)
}

func pod(name, restartPolicy, script string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}\n", name, podSpec(restartPolicy, script))
}

func (n node) field(pod, path string) string {
	n.T.Helper()
	return n.Kubectl("get", "pod", pod, "-o", "jsonpath={"+path+"}")
}

// await returns a pod's UID once a field has the value.
func (n node) await(pod, path, value string) string {
	n.T.Helper()
	n.Kubectl("wait", "pod/"+pod, "--for=create", "--timeout", harness.Patience.String())
	n.Kubectl("wait", "pod/"+pod, "--for=jsonpath={"+path+"}="+value, "--timeout", harness.Patience.String())
	return n.field(pod, ".metadata.uid")
}

func (n node) forceDelete(pod string) {
	n.T.Helper()
	n.Kubectl("delete", "pod", pod, "--force", "--grace-period=0")
}

// parts lists the IDs of a pod's sandboxes and containers, in any state.
func (n node) parts(uid string) []string {
	n.T.Helper()
	return n.ids(fmt.Sprintf("crictl pods -q --label io.kubernetes.pod.uid=%[1]s && crictl ps -aq --label io.kubernetes.pod.uid=%[1]s", uid))
}

// everything lists all that containerd holds in Kubernetes' namespace, sandboxes included.
func (n node) everything() []string {
	n.T.Helper()
	return n.ids("ctr -n k8s.io containers ls -q")
}

func (n node) ids(script string) []string {
	n.T.Helper()
	return slices.Sorted(strings.FieldsSeq(n.SSH(script)))
}

func (n node) awaitRemoval(uid string) {
	n.T.Helper()
	harness.Eventually(n.T, "the removal of pod "+uid, func() error {
		if left := n.parts(uid); len(left) > 0 {
			return fmt.Errorf("the runtime holds %q", left)
		}
		return nil
	})
}

func (n node) wantKept(ids []string) {
	n.T.Helper()
	now := n.everything()
	if lost := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(now, id) }); len(lost) > 0 {
		n.T.Fatalf("the runtime has lost %q; the reaper's log:\n%s", lost, n.journal())
	}
}

func (n node) journal() string {
	n.T.Helper()
	return n.SSH("journalctl -o cat -u pod-reaper")
}

type reaperStatus struct {
	Concurrency, Removed int
	Watching             bool
}

// reaper asks the node, which works whatever state the API server is in.
func (n node) reaper() (s reaperStatus) {
	n.T.Helper()
	if err := json.Unmarshal([]byte(n.SSH("pod-reaper status")), &s); err != nil {
		n.T.Fatal(err)
	}
	return s
}

func (n node) awaitStatus(what string, ok func(reaperStatus) bool) {
	n.T.Helper()
	harness.Eventually(n.T, what, func() error {
		if s := n.reaper(); !ok(s) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func watching(s reaperStatus) bool { return s.Watching }
