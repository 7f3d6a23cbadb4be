//go:build long

package snapshot

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongCopyOfTwoNodes(t *testing.T) {
	h := harness.New(t)
	h.Start("--nodes", "2")
	fill(h, h.Profile+"-m02", "saved")
	h.Must("addons", "new", "greeter")
	h.Must("addons", "add", "./greeter")
	h.Must("addons", "enable", "greeter")
	h.Apply(`{"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
		"metadata": {"name": "lasting", "annotations": {"kubernetes.io/service-account.name": "default"}}}`)
	token := func(h *harness.H) (text string) {
		harness.Eventually(h.T, "a token", func() error {
			if text = h.Kubectl("get", "secret/lasting", "-o", "jsonpath={.data.token}"); text == "" {
				return errors.New("it has none")
			}
			return nil
		})
		return text
	}
	original := token(h)
	h.Must("snapshot", "save", "filled")

	h.Step("a copy from the file runs beside the original, in another home", func(t *testing.T, h *harness.H) {
		file := filepath.Join(h.Dir, "filled.snapshot")
		h.Must("snapshot", "export", "filled", file)
		twin := harness.New(t)
		twin.Fails(14, []string{"start", "--from-snapshot", file, "--nodes", "3"}, "--nodes")
		twin.Must("start", "--from-snapshot", file, "--dry-run")
		twin.Start("--from-snapshot", file)
		equal(t, "the copy", state(t, twin), "saved")
		write(twin, "copy")
		equal(t, "the original", state(t, h), "saved")

		const authority = "cat /var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
		equal(t, "the authority that the copy's pod trusts", inPod(twin, authority), twin.SSH("cat /etc/dozekube/pki/ca.crt"))
		if inPod(twin, authority) == inPod(h, authority) || token(twin) == original {
			t.Fatal("the copy has the original's credentials")
		}
		equal(t, "the copy's API address", twin.Kubectl("get", "endpointslice/kubernetes", "-o", "jsonpath={.endpoints[*].addresses[*]}"), twin.Must("ip"))
		twin.SSHOn("m02", "test -f /data/db/file")
		twin.Must("addons", "show", "greeter")
		twin.Must("status", "--node", "m02")
		twin.Fails(11, args("node delete m02"), "node "+twin.Profile+"-m02 holds", "PersistentVolumeClaim default/db", "/data/db")
		if r := twin.Run("delete"); r.Code != 0 || strings.Contains(r.Stderr, h.Profile) {
			t.Fatalf("the copy's deletion names the original: %s", r)
		}
	})

	h.Step("a restore brings back a deleted node, and its undoing deletes it again", func(t *testing.T, h *harness.H) {
		h.Must("node", "delete", "m02", "--force")
		h.Must("snapshot", "restore", "filled")
		equal(t, "the state", state(t, h), "saved")
		h.Must("snapshot", "restore", "before-restore")
		equal(t, "the nodes", h.Kubectl("get", "nodes", "-o", "name"), "node/"+h.Profile)
		equal(t, "the worker's container", harness.Engine(t, "ps", "--all", "--quiet", "--filter", "name="+h.Profile+"-m02"), "")
	})
}

func TestLongRestoreOfAnotherClustersSnapshot(t *testing.T) {
	shop := harness.New(t)
	shop.Start()
	fill(shop, shop.Profile, "saved")
	shop.Must("snapshot", "save", "filled")
	write(shop, "shop")
	h := shop.With(t)
	h.Profile += "-b"
	h.Start()
	h.Kubectl("create", "configmap", "mine")
	untouched := processes(shop) + names(t, shop)

	h.Must("snapshot", "restore", "filled@"+shop.Profile)
	equal(t, "the state", state(t, h), "saved")
	equal(t, "the nodes", h.Kubectl("get", "nodes", "-o", "name"), "node/"+shop.Profile)
	equal(t, "the API's address", h.Kubectl("get", "endpointslice/kubernetes", "-o", "jsonpath={.endpoints[*].addresses[*]}"), h.Must("ip"))
	const account = "cat /var/run/secrets/kubernetes.io/serviceaccount/"
	equal(t, "the authority that the pod trusts", inPod(h, account+"ca.crt"), h.SSH("cat /etc/dozekube/pki/ca.crt"))
	for from, to := range map[*harness.H]*harness.H{h: shop, shop: h} {
		review := `{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": "` + strings.TrimSpace(inPod(from, account+"token")) + `"}}`
		for cluster, want := range map[*harness.H]string{from: "true", to: ""} {
			cmd := cluster.KubectlCommand("create", "-f", "-", "-o", "jsonpath={.status.authenticated}")
			cmd.Stdin = strings.NewReader(review)
			r := harness.Finish(cmd)
			check(t, r.Err())
			equal(t, "whether "+cluster.Profile+" takes a token of "+from.Profile, r.Stdout, want)
		}
	}
	equal(t, "the other cluster", state(t, shop)+processes(shop)+names(t, shop), "shop"+untouched)

	h.Must("snapshot", "restore", "before-restore")
	equal(t, "what the cluster had", h.Kubectl("get", "configmap/mine", "node/"+h.Profile, "-o", "name"), "configmap/mine\nnode/"+h.Profile)
}

func TestLongEveryStateAndFailure(t *testing.T) {
	h := harness.New(t)
	h.Start()
	fill(h, h.Profile, "asleep")

	h.Step("a cluster that has released its memory sleeps on", func(t *testing.T, h *harness.H) {
		h.Must("addons", "enable", "auto-pause", "--set", "interval=2s", "--set", "release-memory-after=1s")
		harness.Eventually(t, "the memory to be released", func() error {
			if !h.Status().AutoPause.MemoryReleased {
				return errors.New("not yet")
			}
			return nil
		})
		wakes := h.Status().AutoPause.Wakes
		h.Must("snapshot", "save", "asleep")
		if after := h.Status().AutoPause; !h.Frozen() || !after.MemoryReleased || after.Wakes != wakes {
			t.Fatalf("the save woke the cluster: %+v", after)
		}
		h.Must("addons", "disable", "auto-pause")
	})

	h.Step("a pause by hand lasts", func(t *testing.T, h *harness.H) {
		h.Must("pause")
		h.Must("snapshot", "save", "paused")
		if !h.Frozen() {
			t.Fatal("the save ended the pause")
		}
		h.Must("unpause")
		h.Must("snapshot", "delete", "paused")
	})

	h.Step("a stopped cluster stays stopped", func(t *testing.T, h *harness.H) {
		write(h, "stopped")
		h.Must("stop")
		h.Must("snapshot", "save", "stopped")
		equal(t, "the host", h.Status().Host, "Stopped")
		h.Must("snapshot", "restore", "asleep")
		h.Must("addons", "disable", "auto-pause")
		equal(t, "the state", state(t, h), "asleep")
	})

	h.Step("a full disk changes nothing", func(t *testing.T, h *harness.H) {
		before := processes(h)
		inPod(h, "head -c 4000000 /dev/urandom >/claim/big")
		save := h.Command("snapshot", "save", "big")
		limited := exec.Command("sh", append([]string{"-c", `ulimit -f 1000; exec "$@"`, "sh"}, save.Args...)...)
		limited.Env = save.Env
		if r := harness.Finish(limited); r.Code == 0 || !strings.Contains(r.Stderr, "cannot write") {
			t.Fatal(r)
		}
		h.SSH("mount -t tmpfs -o size=200k small /var/lib/dozekube/.snapshot")
		h.Fails(80, args("snapshot restore stopped"), "the cluster is unchanged", "no space left")
		h.SSH("umount /var/lib/dozekube/.snapshot")
		equal(t, "the state", state(t, h), "asleep")
		equal(t, "the processes", processes(h), before)
		equal(t, "the snapshots", names(t, h), "asleep stopped before-restore")
	})

	h.Step("a killed save leaves nothing frozen", func(t *testing.T, h *harness.H) {
		killAfter(h, "freeze the pods and the control plane", "snapshot save killed")
		equal(t, "the state", state(t, h), "asleep")
	})

	h.Step("a killed restore leaves the old state or the new", func(t *testing.T, h *harness.H) {
		killAfter(h, "open the journal", "snapshot restore stopped")
		equal(t, "the state", state(t, h), "asleep")
		killAfter(h, "halt the cluster", "snapshot restore stopped")
		h.Fails(80, args("addons enable auto-pause"), "not finished")
		h.Start()
		equal(t, "the state", state(t, h), "asleep")
		killAfter(h, "decide the restore", "snapshot restore stopped")
		h.Fails(80, args("snapshot save halfway"), "not finished")
		killAfter(h, "delete the nodes that the snapshot lacks", "start")
		h.Start()
		equal(t, "the state", state(t, h), "stopped")
	})

	h.Step("a deleted cluster comes back from a snapshot's name", func(t *testing.T, h *harness.H) {
		h.Must("delete")
		h.Profile += "-b"
		h.Start("--from-snapshot", "before-restore")
		equal(t, "the state", state(t, h), "asleep")
	})
}

// killAfter kills a command as soon as it has taken a step.
func killAfter(h *harness.H, step, command string) {
	h.T.Helper()
	h.CutAt(os.Kill, "] "+step, args(command)...)
}
