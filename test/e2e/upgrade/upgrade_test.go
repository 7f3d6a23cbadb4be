package upgrade

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/internal/pins"
	"github.com/dozekube/dozekube/test/internal/harness"
)

var (
	v132 = "v" + pins.Get("packaged-kubernetes-1.32").Version
	v133 = "v" + pins.Get("packaged-kubernetes-1.33").Version
	v134 = harness.PackagedKubernetes
)

const store = `apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: store
          image: ` + harness.Busybox + `
          command: [sleep, 100d]
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}
`

func TestAnUpgradeThatWasCutShortKeepsTheWorkSinceThen(t *testing.T) {
	harness.StandIns(t, "older_kubernetes", "restic")
	h := harness.New(t)
	h.Start("--kubernetes-version", "1.33")
	fill(h)
	undoPoint := "before-upgrade-from-" + v133

	upgrading := false
	r := h.RunUntil(os.Interrupt, func(line string) bool {
		upgrading = upgrading || strings.Contains(line, "Upgrading node")
		return upgrading && strings.HasSuffix(line, "] start Kubernetes")
	}, "start", "--verbose", "--kubernetes-version", "1.34")
	has(h, r.Stderr, "the upgrade is not finished", "snapshot restore "+undoPoint)
	has(h, h.Run("status", "-o", "json").Stdout, "The upgrade to Kubernetes "+v134+" is not finished")
	work := fill(h)
	h.Fails(14, []string{"snapshot", "save", "--force", undoPoint}, "is the way back")

	h.Fails(100, []string{"start", "--extra-config=scheduler.no-such-flag=1"}, "Finishing the upgrade", "unknown flag: --no-such-flag", "The cluster has all its data")
	holds(h, work)
	h.Start("--extra-config=")
	runs(h, v134, 1)
	holds(h, work)
	has(h, h.Must("snapshot", "list"), undoPoint, "!before-restore")
}

// fill starts a StatefulSet, and returns the digest of what it writes to its volume.
func fill(h *harness.H) string {
	h.T.Helper()
	h.Apply(store)
	h.Kubectl("rollout", "status", "statefulset/store", "--timeout", harness.Patience.String())
	return inStore(h, "head -c 1000000 /dev/urandom >/data/rows && sync && sha256sum /data/rows")
}

// inStore waits until the StatefulSet's pod runs a script with success.
func inStore(h *harness.H, script string) string {
	h.T.Helper()
	var r harness.Result
	harness.Eventually(h.T, "the StatefulSet's pod", func() error {
		r = h.TryKubectl("exec", "store-0", "--", "sh", "-c", script)
		return r.Err()
	})
	return r.Stdout
}

func holds(h *harness.H, digest string) {
	h.T.Helper()
	if got := inStore(h, "sha256sum /data/rows || true"); got != digest {
		h.T.Fatalf("the volume has %q, want %s", got, digest)
	}
}

// runs checks the version of the profile, of the API server, and of each running component on every node.
func runs(h *harness.H, version string, nodes int) {
	h.T.Helper()
	has(h, h.Must("profile", "list", "-o", "json"), `"`+version+`"`)
	has(h, h.Kubectl("get", "--raw", "/version"), `"`+version+`"`)
	names := strings.Fields(h.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}"))
	var got []string
	for _, node := range names {
		got = append(got, strings.Fields(h.SSHOn(node, `for pid in $(systemctl show -p MainPID --value 'kube*.service'); do /proc/$pid/exe --version | cut -d ' ' -f 2; done`))...)
	}
	if want := slices.Repeat([]string{version}, 3+2*nodes); len(names) != nodes || !slices.Equal(got, want) {
		h.T.Fatalf("the components of %v run %v, want %v", names, got, want)
	}
}

// has checks that text holds each part, or lacks it if the part starts with "!".
func has(h *harness.H, text string, parts ...string) {
	h.T.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			h.T.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func inOrder(h *harness.H, text string, parts ...string) {
	h.T.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			h.T.Fatalf("want %q, in this order, in:\n%s", parts, text)
		}
	}
}
