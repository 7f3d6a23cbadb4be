//go:build long

package model

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dozekube/dozekube/internal/model"
	"github.com/dozekube/dozekube/test/internal/harness"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the commands")
	commands = flag.Int("commands", 200, "how many commands to run")

	versions = []string{"v1.32.3", "v1.33.4", harness.PackagedKubernetes}
)

// addon takes a node and a size. Kubernetes deletes its claim with it, and a new size needs a new StatefulSet.
const addon = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store, namespace: default}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %s}
      terminationGracePeriodSeconds: 0
      containers: [{name: store, image: "` + harness.Busybox + `", command: [sleep, 100d], volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %dGi}}}}
`

// static takes a name, a node and a path.
const static = `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {storageClassName: manual, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  hostPath: {path: %[3]s}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s}, spec: {storageClassName: manual, volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`

func TestLongRandomCommandsLoseNothing(t *testing.T) {
	harness.StandIns(t, "older_kubernetes", "restic")
	c := &cluster{H: harness.New(t), lines: map[model.Kind]int{}, listed: map[string]model.Records{}}
	c.Start("--kubernetes-version", versions[0])
	c.writeAddon()
	c.Must("addons", "add", "./store.yaml", "--name", "store")
	c.Must("addons", "enable", "store")
	c.Apply(fmt.Sprintf(static, "tutorial", c.Profile, "/mnt/data"))

	m := model.New(t, c)
	m.Run(*seed, *commands)
	t.Logf("of %d commands, %d succeeded and %d were cut short. All %d records that are owed are there.", c.ran, c.succeeded, c.cut, m.Written())
}

type cluster struct {
	*harness.H
	size int
	// lines is how many each kind of command printed when it last succeeded.
	lines map[model.Kind]int
	// listed holds the records of each of the store's trees.
	listed map[string]model.Records

	ran, succeeded, cut int
}

func (c *cluster) writeAddon() {
	c.size++
	if err := os.WriteFile(filepath.Join(c.Dir, "store.yaml"), fmt.Appendf(nil, addon, c.Profile, c.size), 0o600); err != nil {
		c.T.Fatal(err)
	}
}

func (c *cluster) HasWorker() bool {
	return strings.Contains(c.Run("node", "list").Stdout, model.Worker)
}

func (c *cluster) args(command model.Command) []string {
	var stored struct{ KubernetesVersion string }
	c.decode(&stored, "profiles", c.Profile, "config.json")
	newer := "--kubernetes-version=" + versions[min(slices.Index(versions, stored.KubernetesVersion)+1, len(versions)-1)]
	words := strings.Fields(string(command.Kind))
	switch command.Kind {
	case model.UpdateAddon:
		c.writeAddon()
		return append(words, "store")
	case model.EnableAddon, model.DisableAddon:
		return append(words, "store")
	case model.Save, model.Restore, model.DeleteSnapshot:
		return append(words, command.Snapshot)
	case model.DeleteNode, model.ForceDeleteNode:
		return append(words, model.Worker)
	case model.AddNode:
		if c.HasWorker() {
			return []string{"node", "start", model.Worker}
		}
	case model.Upgrade:
		return []string{"start", newer, "--extra-config="}
	case model.FailingUpgrade:
		return []string{"start", newer, "--extra-config=apiserver.no-such-flag=1"}
	case model.Retune:
		// Another port takes a new container.
		return []string{"start", fmt.Sprint("--extra-config=kubelet.max-pods=", 100+c.ran), fmt.Sprint("--apiserver-port=", 6443+c.ran%2)}
	case model.Start:
		return []string{"start", "--extra-config="}
	}
	return words
}

func (c *cluster) Do(command model.Command) bool {
	began, args := time.Now(), c.args(command)
	signal, left := syscall.SIGKILL, -1
	if command.Cut != "" {
		usual, known := c.lines[command.Kind]
		if !known {
			usual = 20
		}
		left = 1 + int(command.At*float64(usual))
	}
	if command.Cut == model.Interrupt {
		signal = syscall.SIGINT
	}
	r := c.RunUntil(signal, func(string) bool { left--; return left == 0 }, append(args, "--verbose")...)
	if c.ran++; left <= 0 && command.Cut != "" && r.Code != 0 {
		c.cut++
	}
	lines := strings.Split(strings.TrimSpace(r.Stderr), "\n")
	if r.Code == 0 {
		c.succeeded, c.lines[command.Kind], lines = c.succeeded+1, len(lines), nil
		c.giveTheWorkerAVolume(command.Kind)
	}
	c.T.Logf("%d. %s: exit %d after %.0f s %s", c.ran, command, r.Code, time.Since(began).Seconds(), strings.Join(lines[max(len(lines)-2, 0):], " "))
	return r.Code == 0
}

// giveTheWorkerAVolume does so for most workers, and clears away the claim of one that is gone.
func (c *cluster) giveTheWorkerAVolume(kind model.Kind) {
	if kind == model.AddNode && c.ran%3 > 0 {
		c.Apply(fmt.Sprintf(static, "worker", c.Profile+"-"+model.Worker, "/var/lib/mydb"))
	} else if kind == model.ForceDeleteNode {
		c.Kubectl("delete", "--ignore-not-found", "pvc/worker", "pv/worker")
	}
}
