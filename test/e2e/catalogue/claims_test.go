package catalogue

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func claim(name, fields string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {resources: {requests: {storage: 1Mi}}, %s}}\n", name, fields)
}

// mounting is a pod that runs a script with a claim on /data, and then stays.
func mounting(name, claim, script string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 0, volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}],
  containers: [{name: main, image: %q, command: [sh, -c, %q], volumeMounts: [{name: data, mountPath: /data}]}]}}
`, name, claim, harness.Busybox, script+"; exec sleep 1d")
}

func testClaims(t *testing.T, h *harness.H) {
	write(t, filepath.Join(h.Dir, "unmounted", "Chart.yaml"), "{apiVersion: v2, name: unmounted, version: 1.0.0}")
	write(t, filepath.Join(h.Dir, "unmounted", "templates", "claim.yaml"), "# No pod mounts it.\n"+claim("unmounted", "accessModes: [ReadWriteOnce]"))
	helm := func(args ...string) {
		cmd := exec.Command(harness.Client(t, "helm"), args...)
		cmd.Env, cmd.Dir = append(h.Environ(), "XDG_CACHE_HOME="+h.Dir, "XDG_CONFIG_HOME="+h.Dir), h.Dir
		must(t, harness.Finish(cmd).Err())
	}
	if pods := h.Kubectl("get", "pods", "-n", "storage-provisioner", "-o", "name"); pods != "" {
		t.Errorf("%s runs before any claim", pods)
	}
	h.Apply(claim("shared", "accessModes: [ReadWriteMany]") + mounting("writer", "shared", "echo for both >/data/note") + mounting("reader", "shared", "true"))
	helm("install", "unmounted", "./unmounted", "--wait")
	wantText(t, h.Kubectl("get", "pvc", "unmounted", "-o", "jsonpath={.status.phase}"), "Bound")
	harness.Eventually(t, "one pod to read what the other wrote", func() error {
		return h.TryKubectl("exec", "reader", "--", "grep", "for both", "/data/note").Err()
	})

	h.Kubectl("patch", "pvc", "unmounted", "shared", "-p", `{"spec": {"resources": {"requests": {"storage": "2Gi"}}}}`)
	await(h, "jsonpath={.status.capacity.storage}=2Gi", "pvc/unmounted", "pvc/shared")

	// It has started by itself, which is no edit, and it starts again for a volume that is to go.
	if list := h.Must("addons", "list"); strings.Contains(list, "edited") {
		t.Errorf("an addon counts as edited:\n%s", list)
	}
	h.Kubectl("scale", "-n", "storage-provisioner", "deployment/storage-provisioner", "--replicas=0")
	helm("uninstall", "unmounted")
	h.Kubectl("delete", "pod/writer", "pod/reader", "pvc/shared")
	harness.Eventually(t, "the volumes to go with their claims", func() error {
		if left := h.Kubectl("get", "pv", "-o", "name") + h.SSH("ls /var/lib/dozekube/volumes"); left != "" {
			return fmt.Errorf("there is still %s", left)
		}
		return nil
	})
}

func testMinikubeClasses(t *testing.T, h *harness.H) {
	const class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: k8s.io/minikube-hostpath, %s}\n---\n"
	h.Apply(fmt.Sprintf(class, "kept", "reclaimPolicy: Retain") + fmt.Sprintf(class, "late", "volumeBindingMode: WaitForFirstConsumer") +
		claim("kept", "storageClassName: kept, accessModes: [ReadWriteOnce]") + "---\n" +
		claim("late", "storageClassName: late, accessModes: [ReadWriteOnce]") + "---\n" +
		claim("block", "storageClassName: kept, accessModes: [ReadWriteOnce], volumeMode: Block") +
		mounting("keeper", "kept", "echo outlives its claim >/data/note") + mounting("loser", "late", "touch /data/note"))
	h.InPod("keeper", "test -s /data/note")
	h.InPod("loser", "test -e /data/note")
	awaitEvent(h, "block", "the volume mode Block")

	kept, late := "pv/"+h.Kubectl("get", "pvc/kept", "-o", "jsonpath={.spec.volumeName}"), "pv/"+h.Kubectl("get", "pvc/late", "-o", "jsonpath={.spec.volumeName}")
	h.Kubectl("delete", "pod/keeper", "pod/loser", "pvc/kept", "pvc/late", "pvc/block")
	await(h, "delete", late)
	await(h, "jsonpath={.status.phase}=Released", kept)
	if left := h.SSH("cat /var/lib/dozekube/volumes/*/note; ls /var/lib/dozekube/volumes | wc -l"); left != "outlives its claim\n1\n" {
		t.Errorf("the node has %q", left)
	}
	h.Kubectl("delete", kept, "storageclass/kept", "storageclass/late")
	h.SSH("rm -r /var/lib/dozekube/volumes/*_kept")
}

// awaitEvent returns when the named object has a warning with this text.
func awaitEvent(h *harness.H, name, text string) {
	h.T.Helper()
	harness.Eventually(h.T, "a warning on "+name, func() error {
		if events := h.Kubectl("get", "events", "--field-selector=type=Warning,involvedObject.name="+name); !strings.Contains(events, text) {
			return fmt.Errorf("want %q in:\n%s", text, events)
		}
		return nil
	})
}
