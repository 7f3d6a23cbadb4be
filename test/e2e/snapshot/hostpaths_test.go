package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// hostFiles are those that the pod of useHostPaths has on the node.
const hostFiles = "/v/mnt/file /v/lib/file /v/new/file /v/tmp/file /v/data/file /v/single"

func useHostPaths(h *harness.H) {
	h.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: tutorial},
  spec: {storageClassName: manual, capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /mnt/data}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: tutorial},
  spec: {storageClassName: manual, volumeName: tutorial, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {terminationGracePeriodSeconds: 0,
  volumes: [{name: mnt, persistentVolumeClaim: {claimName: tutorial}}, {name: lib, hostPath: {path: /var/lib/mydb}}, {name: new, hostPath: {path: /new/db}},
    {name: tmp, hostPath: {path: /tmp/db}}, {name: data, hostPath: {path: /data/db}}, {name: single, hostPath: {path: /opt/db.conf, type: FileOrCreate}},
    {name: log, hostPath: {path: /var/log}}],
  containers: [{name: db, image: "` + harness.Busybox + `", command: [sh, -c, "trap exit TERM; sleep infinity & wait"],
    volumeMounts: [{name: mnt, mountPath: /v/mnt}, {name: lib, mountPath: /v/lib}, {name: new, mountPath: /v/new}, {name: tmp, mountPath: /v/tmp},
      {name: data, mountPath: /v/data}, {name: single, mountPath: /v/single}, {name: log, mountPath: /v/log}]}]}}`)
}

func writeHostFiles(h *harness.H, text string) { inPod(h, "echo "+text+" | tee "+hostFiles) }

func wantHostFiles(t *testing.T, h *harness.H, text string) {
	t.Helper()
	equal(t, hostFiles, inPod(h, "cat "+hostFiles+" 2>&1 || true"), strings.Repeat(text+"\n", len(strings.Fields(hostFiles))))
}

// sharedFolder has one file, mine.
func sharedFolder(t *testing.T) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "mine"), []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

// bin is where containerd has an image's /bin.
const bin = "/var/lib/dozekube/containerd/layer/bin"

func TestWhatPodsStoreOnTheNodeLasts(t *testing.T) {
	h := harness.New(t)
	h.Start()
	useHostPaths(h)
	writeHostFiles(h, "saved")
	h.SSH(fmt.Sprintf("mkdir -p %s; ln -s usr/bin %s", filepath.Dir(bin), bin))

	h.Step("save names the system's paths", func(t *testing.T, h *harness.H) {
		if r := h.Run("snapshot", "save", "filled"); r.Code != 0 || !strings.Contains(r.Stderr, "leaves out: /var/log\n") {
			t.Fatal(r)
		}
	})

	h.Step("a new container has it all", func(t *testing.T, h *harness.H) {
		writeHostFiles(h, "later")
		h.SSH("mkdir /later /var/lib/later; touch /later/file /var/lib/later/file /mnt/later")
		h.Start("--memory=3g")
		wantHostFiles(t, h, "later")
		h.SSH("ls /later/file /var/lib/later/file /mnt/later")
	})

	h.Step("a restore brings it back, also a link that has become a folder", func(t *testing.T, h *harness.H) {
		h.SSH(fmt.Sprintf("rm %[1]s; mkdir %[1]s; touch %[1]s/sh", bin))
		h.Must("snapshot", "restore", "filled")
		wantHostFiles(t, h, "saved")
		equal(t, "the link, and later files", h.SSH("readlink "+bin+"; ls -d /later /var/lib/later /mnt/later 2>/dev/null; :"), "usr/bin")
	})

	shared := sharedFolder(t)
	h.Step("a copy has it, beside a folder that the original did not mount", func(t *testing.T, h *harness.H) {
		h.Must("delete")
		h.Start("--from-snapshot", "filled", "--mount-string", shared+":/data/share")
		wantHostFiles(t, h, "saved")
		equal(t, "the mounted folder, and failed units", h.SSH("cat /data/share/mine; systemctl -q --failed"), "mine")
	})

	h.Step("another profile's snapshot is restored around that folder, with the node up", func(t *testing.T, h *harness.H) {
		check(t, os.Rename(filepath.Join(h.Home, "snapshots", h.Profile), filepath.Join(h.Home, "snapshots", "shop")))
		h.Fails(14, args("snapshot restore filled"), "snapshot restore filled@shop")
		h.Fails(14, args("snapshot restore filled@../shop"), "../shop")
		writeHostFiles(h, "later")
		boot := h.SSH(bootTime)
		h.Must("snapshot", "restore", "filled@shop")
		wantHostFiles(t, h, "saved")
		equal(t, "the mounted folder, and the node's boot", h.SSH("cat /data/share/mine; "+bootTime), "mine"+boot)
		equal(t, "the snapshots", names(t, h), "before-restore")
	})

	h.Step("no unit of ours fails unreported", func(t *testing.T, h *harness.H) {
		h.SSH("for unit in dozekube-docker-test other; do ! systemd-run -q --wait -u $unit false; done")
		for _, command := range []string{"status", "start"} {
			if r := h.Run(command); r.Code != 0 || !strings.Contains(r.Stderr, "dozekube-docker-test.service has failed") || strings.Contains(r.Stderr, "other.service") {
				t.Fatal(r)
			}
		}
		h.SSH("mv /etc/sudoers.d /etc/away; ! systemctl restart dozekube-guest.service")
		h.Fails(80, args("start"), "dozekube-guest.service has failed", "/etc/sudoers.d")
	})
}
