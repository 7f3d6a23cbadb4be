package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// BenchmarkSnapshot measures a second save and a restore, on a cluster with three addons and 1 GiB in a volume.
func BenchmarkSnapshot(b *testing.B) {
	h, mib := harness.New(b), sized(1024, 16)
	fill := func() {
		began := time.Now()
		h.Start("--addons", "metrics-server,ingress,pod-reaper")
		snapshotBenchVolume(h)
		snapshotBenchWrite(h, "first", mib)
		snapshotBenchReady(h, began)
	}
	fill()
	h.Must("snapshot", "save", "first")
	first := snapshotBenchDisk(h)
	h.Kubectl("create", "configmap", "little")
	snapshotBenchWrite(h, "little", 1)
	pause := snapshotBenchPause(h, func() { h.Must("snapshot", "save", "second") })
	second := snapshotBenchDisk(h) - first

	h.Kubectl("exec", "db", "--", "rm", "/data/little")
	restore := harness.Time(func() {
		began := time.Now()
		h.Must("snapshot", "restore", "second")
		snapshotBenchReady(h, began)
	})
	anew := harness.Time(func() {
		h.Must("delete")
		fill()
	})
	share, ratio := second/first, restore.Seconds()/anew.Seconds()
	harness.Table(fmt.Sprintf("Snapshots of a cluster with three addons and %d MiB in a volume", mib),
		[]string{"What", "Measured", "Target"},
		[]string{"Pause seen by a client during a second save", fmt.Sprintf("%.2f s", pause.Seconds()), "at most 1 s: " + harness.Verdict(pause <= time.Second)},
		[]string{"Disk used by that second snapshot", fmt.Sprintf("%.1f of %.0f MiB, %.1f%%", second, first, 100*share), "at most 5%: " + harness.Verdict(share <= 0.05)},
		[]string{"Restore, against delete, start and filling again", fmt.Sprintf("%.1f s against %.1f s, %.2f", restore.Seconds(), anew.Seconds(), ratio), "at most 0.5: " + harness.Verdict(ratio <= 0.5)})
}

// BenchmarkSnapshotRestore times a restore and a new cluster, each until a new pod runs. The cluster has 1 GiB in a volume, and little has changed.
func BenchmarkSnapshotRestore(b *testing.B) {
	h, mib, rounds := harness.New(b), sized(1024, 16), sized(3, 1)
	untilAPodRuns := func(command ...string) time.Duration {
		return harness.Time(func() {
			h.Must(command...)
			h.RunPod("new", "sleep infinity")
		})
	}
	h.Start() // The first start builds the node's image.
	var anew, restores []time.Duration
	for range rounds {
		h.Must("delete")
		anew = append(anew, untilAPodRuns("start"))
	}
	h.Kubectl("delete", "pod", "new")
	snapshotBenchVolume(h)
	snapshotBenchWrite(h, "first", mib)
	h.Must("snapshot", "save", "filled")
	for range rounds {
		h.Kubectl("create", "configmap", "little")
		h.InPod("db", "test -s /data/first && test ! -e /data/little")
		snapshotBenchWrite(h, "little", 1)
		restores = append(restores, untilAPodRuns("snapshot", "restore", "filled"))
	}
	slices.Sort(anew)
	slices.Sort(restores)
	restore, start := restores[rounds/2].Seconds(), anew[rounds/2].Seconds()
	harness.Table(fmt.Sprintf("Until a new pod runs, with %d MiB in a volume and little changed: medians of %d", mib, rounds),
		[]string{"Restore", "New cluster", "Ratio", "Target"},
		[]string{fmt.Sprintf("%.1f s", restore), fmt.Sprintf("%.1f s", start), fmt.Sprintf("%.2f", restore/start), "at most 0.7: " + harness.Verdict(restore <= 0.7*start)})
}

// BenchmarkSnapshotMemory compares the peak memory of save and restore with 10 GiB and with 1 GiB. It needs 35 GiB of disk.
func BenchmarkSnapshotMemory(b *testing.B) {
	h, mib := harness.New(b), sized(1024, 16)
	h.Start("--addons", "metrics-server,ingress,pod-reaper")
	snapshotBenchVolume(h)
	measure := func(name string, files int) (save, restore float64) {
		for i := range files {
			snapshotBenchWrite(h, fmt.Sprint(name, i), mib)
		}
		save = snapshotBenchPeak(h, "save", name)
		h.Kubectl("exec", "db", "--", "sh", "-c", "rm /data/*") // So that all of it has to come from the store.
		began := time.Now()
		restore = snapshotBenchPeak(h, "restore", name)
		snapshotBenchReady(h, began)
		return save, restore
	}
	smallSave, smallRestore := measure("small", 1)
	largeSave, largeRestore := measure("large", 9)
	row := func(what string, small, large float64) []string {
		return []string{what, fmt.Sprintf("%.0f MiB", small), fmt.Sprintf("%.0f MiB", large), fmt.Sprintf("%.2f", large/small), "at most 1.5: " + harness.Verdict(large <= 1.5*small)}
	}
	harness.Table("Peak memory of the CLI plus that of restic on the node",
		[]string{"Command", fmt.Sprintf("%d MiB in a volume", mib), fmt.Sprintf("%d MiB", 10*mib), "Ratio", "Target"},
		row("save", smallSave, largeSave), row("restore", smallRestore, largeRestore))
}

func snapshotBenchVolume(h *harness.H) {
	h.Apply(`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "db"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}}}`)
	h.RunPod("db", "sleep infinity", "--override-type=strategic", `--overrides={"spec": {
		"containers": [{"name": "db", "volumeMounts": [{"name": "db", "mountPath": "/data"}]}],
		"volumes": [{"name": "db", "persistentVolumeClaim": {"claimName": "db"}}]}}`)
}

// snapshotBenchWrite adds data that neither compresses nor repeats.
func snapshotBenchWrite(h *harness.H, name string, mib int) {
	h.Kubectl("exec", "db", "--", "dd", "if=/dev/urandom", "of=/data/"+name, "bs=1M", "count="+strconv.Itoa(mib))
}

// snapshotBenchReady goes by the containers' start, since a restored pod is at first as Ready as it was.
func snapshotBenchReady(h *harness.H, since time.Time) {
	harness.Eventually(h.T, "all pods to be Ready", func() error {
		var pods corev1.PodList
		if err := json.Unmarshal([]byte(h.Kubectl("get", "pods", "-A", "-o", "json")), &pods); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if all := pod.Status.ContainerStatuses; pod.Status.Phase != corev1.PodSucceeded && (len(all) == 0 || slices.ContainsFunc(all, func(c corev1.ContainerStatus) bool {
				return !c.Ready || c.State.Running == nil || c.State.Running.StartedAt.Time.Before(since)
			})) {
				return fmt.Errorf("%s is not", pod.Name)
			}
		}
		return nil
	})
}

// snapshotBenchDisk is the size of the store in MiB.
func snapshotBenchDisk(h *harness.H) (mib float64) {
	err := filepath.Walk(filepath.Join(h.Home, "snapshots"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			mib += float64(info.Size()) / (1 << 20)
		}
		return err
	})
	if err != nil {
		h.T.Fatal(err)
	}
	return mib
}

// snapshotBenchPause is the longest that a client, which asks a hundred times a second, waits during do.
func snapshotBenchPause(h *harness.H, do func()) time.Duration {
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig)
	if err != nil {
		h.T.Fatal(err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		h.T.Fatal(err)
	}
	done, result := make(chan struct{}), make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		for {
			select {
			case <-done:
				result <- longest
				return
			case <-time.After(10 * time.Millisecond):
			}
			longest = max(longest, harness.Time(func() {
				response, err := client.Get(config.Host + "/api/v1/namespaces/default")
				if err != nil {
					h.T.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}))
		}
	}()
	func() {
		defer close(done)
		do()
	}()
	return <-result
}

// snapshotBenchPeak runs a snapshot command, and returns its peak memory plus restic's, in MiB.
func snapshotBenchPeak(h *harness.H, args ...string) float64 {
	const log = "/var/tmp/restic-peaks"
	// A restore restarts a node that has such a unit, by when restic is done.
	h.SSH(`systemctl stop peaks 2>/dev/null; : >` + log + `; systemd-run -q --collect -u peaks sh -c '` +
		`while sleep 0.1; do pgrep -x restic | xargs -I{} grep -s VmHWM /proc/{}/status >>` + log + `; done'`)
	cmd := h.Command(append([]string{"snapshot"}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		h.T.Fatalf("%v: %s", err, out)
	}
	restic, err := strconv.ParseFloat(strings.TrimSpace(h.SSH("tr -dc '0-9\\n' <"+log+" | sort -n | tail -n 1")), 64)
	if err != nil {
		h.T.Fatal(err)
	}
	return (restic + float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)) / 1024
}
