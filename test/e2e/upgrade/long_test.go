//go:build long

package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// policy's v1beta1 is gone in 1.34.
const policy = `apiVersion: admissionregistration.k8s.io/%s
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}
  validations: [{expression: "true"}]
`

func TestLongUpgradeKeepsTheDataOrGoesBack(t *testing.T) {
	harness.StandIns(t, "older_kubernetes", "restic")
	h := harness.New(t)
	// 1.34 no longer knows this gate, and does not start with it.
	h.Start("--kubernetes-version", v133, "--nodes", "2", "--feature-gates", "PodDisruptionConditions=true",
		"--extra-config", "apiserver.runtime-config=admissionregistration.k8s.io/v1beta1=true")
	h.Apply(fmt.Sprintf(policy, "v1beta1", "dated") + "---\n" + fmt.Sprintf(policy, "v1", "current"))
	data := fill(h)
	const listed = "ValidatingAdmissionPolicy dated (admissionregistration.k8s.io/v1beta1, removed in v1.34)"
	snapshot := "before-upgrade-from-" + v133

	h.Step("a dry run and a version that cannot be had change nothing", func(_ *testing.T, h *harness.H) {
		r := h.Run("start", "--dry-run", "--kubernetes-version", v134)
		has(h, strings.Join(strings.Fields(r.Stdout), " "), "kubernetesVersion "+v133+" "+v134)
		has(h, r.Stderr, listed, "!Policy current")
		h.Fails(40, []string{"start", "--kubernetes-version", "v1.34.99"}, "v1.34.99")
		has(h, h.Must("snapshot", "list", "-o", "json"), "!"+snapshot)
		runs(h, v133, 2)
	})
	h.Step("one that fails goes back by itself", func(_ *testing.T, h *harness.H) {
		h.Fails(100, []string{"start", "--kubernetes-version", v134}, listed, "failed and was undone", "PodDisruptionConditions")
		runs(h, v133, 2)
		holds(h, data)
	})
	h.Step("one that works keeps the data, and brings the parts up to date", func(t *testing.T, h *harness.H) {
		// The cluster passes for one with an older etcd, which a plain start leaves alone.
		const stamp = "/opt/dozekube/bin/.etcd.sha256"
		current, etcd := h.SSH("cat "+stamp), parts(h)["Etcd"]
		h.SSH("printf '%064d\\n' 0 >" + stamp)
		config := filepath.Join(h.Home, "profiles", h.Profile, "config.json")
		text, _ := os.ReadFile(config)
		if err := os.WriteFile(config, []byte(strings.Replace(string(text), etcd, "v3.5.21", 1)), 0o600); err != nil {
			t.Fatal(err)
		}

		r := h.Run("start", "--kubernetes-version", v134, "--feature-gates=")
		if r.Code != 0 {
			t.Fatal(r)
		}
		t.Log(r.Stderr)
		inOrder(h, r.Stderr, listed, "Saving snapshot "+snapshot, "Upgrading node "+h.Profile+" to", "Upgrading node "+h.Profile+"-m02 to")
		runs(h, v134, 2)
		holds(h, data)
		h.Kubectl("get", "validatingadmissionpolicy", "dated")
		if got := h.SSH("cat " + stamp); got != current || parts(h)["Etcd"] != etcd {
			t.Fatalf("etcd is %s, and the profile has %v", got, parts(h))
		}
		h.Kubectl("delete", "pod", "store-0")
		holds(h, data)
	})
	h.Step("a downgrade is refused, and the snapshot that it names leads back", func(_ *testing.T, h *harness.H) {
		h.Fails(14, []string{"start", "--kubernetes-version", v133}, "cannot be downgraded", "dozekube snapshot restore "+snapshot)
		h.Fails(14, []string{"start", "--kubernetes-version", v132}, "no snapshot of that version")
		h.Must("snapshot", "restore", snapshot)
		runs(h, v133, 2)
		holds(h, data)
	})
}

func TestLongMainJobOnOtherVersions(t *testing.T) {
	harness.StandIns(t, "older_kubernetes", "newer_kubernetes", "restic")
	for _, version := range []string{v132, v133, harness.DefaultKubernetes} {
		t.Run(version, func(t *testing.T) {
			h := harness.New(t)
			h.Start("--kubernetes-version", version, "--auto-pause", "--auto-pause-interval=3s")
			runs(h, version, 1)
			data := fill(h)
			h.Step("each component takes its flags and configuration", func(_ *testing.T, h *harness.H) {
				journal := h.SSH("journalctl -q -o cat -u 'kube*.service' | grep -iE 'strict decoding|unknown field|unknown flag|unrecognized feature|Flag --.* has been deprecated' || true")
				if journal != "" {
					h.T.Error(journal)
				}
				if err := h.AnswersAnonymously(map[string]int{"/readyz": 200, "/livez": 200, "/version": 401, "/api/v1/pods": 401}); err != nil {
					h.T.Error(err)
				}
			})
			h.Step("it sleeps and wakes", sleepsAndWakes)
			if version == v132 {
				h.Step("an upgrade by two versions is killed, and the next start finishes it", func(t *testing.T, h *harness.H) {
					h.WaitFrozen()
					h.CutAt(os.Kill, "to Kubernetes "+v133+" ", "start", "--kubernetes-version", v134)
					r := h.Run("start")
					if r.Code != 0 {
						t.Fatal(r)
					}
					inOrder(h, r.Stderr, "Finishing the upgrade", h.Profile+" to Kubernetes "+v133, h.Profile+" to Kubernetes "+v134, "before-upgrade-from-"+v132)
					runs(h, v134, 1)
					holds(h, data)
				})
				h.Step("it still sleeps and wakes", sleepsAndWakes)
			}
		})
	}
}

func sleepsAndWakes(t *testing.T, h *harness.H) {
	h.WaitFrozen()
	asleep := h.Status()
	if asleep.Code != 0 || asleep.AutoPause.State != "Paused" {
		t.Fatalf("asleep, the status is %+v", asleep)
	}
	h.RunPod("after-sleep", "sleep 100d")
	has(h, h.Kubectl("exec", "after-sleep", "--", "nslookup", "kubernetes.default.svc.cluster.local"), "10.96.0.1")
	h.Kubectl("delete", "pod", "after-sleep")
	if wakes := h.Status().AutoPause.Wakes; wakes <= asleep.AutoPause.Wakes {
		t.Fatalf("it has woken %d times, as before", wakes)
	}
}

func parts(h *harness.H) map[string]string {
	h.T.Helper()
	var profile struct{ Parts map[string]string }
	text, err := os.ReadFile(filepath.Join(h.Home, "profiles", h.Profile, "config.json"))
	if err == nil {
		err = json.Unmarshal(text, &profile)
	}
	if err != nil {
		h.T.Fatal(err)
	}
	return profile.Parts
}
