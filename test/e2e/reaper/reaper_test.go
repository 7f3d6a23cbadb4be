// Package reaper tests the pod-reaper addon on a real cluster.
package reaper

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestPodReaper(t *testing.T) {
	h := harness.New(t)
	h.Start()
	for _, step := range []struct {
		name string
		run  func(node)
	}{
		{"on by default, with the least rights", leastRights},
		{"deleted, force-deleted and evicted pods", removal},
		{"configured live", configure},
		{"never what is not its own to remove", nevers},
		{"a sleeping cluster holds no dead containers", sleep},
		{"disable", disable},
	} {
		h.Step(step.name, func(_ *testing.T, h *harness.H) { step.run(node{h}) })
	}
}

func leastRights(n node) {
	n.awaitStatus("the reaper's watch", watching)
	rights := func(group string) []string {
		var rows []string
		for row := range strings.Lines(n.Kubectl("auth", "can-i", "--list", "--no-headers", "--as=someone", "--as-group="+group)) {
			rows = append(rows, strings.Join(strings.Fields(row), " "))
		}
		return rows
	}
	everyone := rights("nobody")
	extra := slices.DeleteFunc(rights("dozekube:addon:pod-reaper"), func(row string) bool { return slices.Contains(everyone, row) })
	if !slices.Equal(extra, []string{"pods [] [] [list watch]"}) {
		n.T.Errorf("the reaper may also: %q", extra)
	}
}

func removal(n node) {
	n.Apply(pod("deleted", "Always", forever) + pod("forced", "Always", forever) + pod("evicted", "Always", forever))
	before := n.reaper().Removed
	for name, end := range map[string]func(){
		"deleted": func() { n.Kubectl("delete", "pod", "deleted") },
		"forced":  func() { n.forceDelete("forced") },
		"evicted": func() {
			cmd := n.KubectlCommand("create", "--raw", "/api/v1/namespaces/default/pods/evicted/eviction", "-f", "-")
			cmd.Stdin = strings.NewReader(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}}`)
			if err := harness.Finish(cmd).Err(); err != nil {
				n.T.Fatal(err)
			}
		},
	} {
		uid := n.await(name, ".status.phase", "Running")
		if parts := n.parts(uid); len(parts) != 2 {
			n.T.Fatalf("pod %s has %q, want a sandbox and a container", name, parts)
		}
		end()
		n.awaitRemoval(uid)
	}
	// The kubelet's collection, once a minute, may get to one of them first.
	n.awaitStatus("the count of removals", func(s reaperStatus) bool { return s.Removed >= before+2 })
	if log := n.journal(); strings.Contains(log, ", attempt ") {
		n.T.Errorf("the reaper logged a failure:\n%s", log)
	}
}

func configure(n node) {
	const others = "systemctl show -p MainPID kubelet kube-apiserver containerd"
	pids, before := n.SSH(others), n.reaper()
	n.Fails(14, []string{"addons", "configure", "pod-reaper", "--set", "concurrency=0"}, "concurrency")
	n.Must("addons", "configure", "pod-reaper", "--set", "concurrency=1")

	var shown reaperStatus
	if err := json.Unmarshal(n.Status().Addons["pod-reaper"], &shown); err != nil {
		n.T.Fatal(err)
	}
	if shown.Concurrency != 1 || shown.Removed < before.Removed {
		n.T.Errorf("status shows %+v after %+v, want concurrency 1 and the count kept", shown, before)
	}
	if now := n.SSH(others); now != pids {
		n.T.Errorf("configuring restarted more than the reaper: %q became %q", pids, now)
	}
}

// nevers works with the kubelet stopped, so that every removal is the reaper's.
func nevers(n node) {
	const staticPod = "/etc/kubernetes/manifests/fixed.yaml"
	n.SSH("cat >" + staticPod + " <<'EOF'\n" + pod("fixed", "Never", "true") + "EOF\nsystemctl restart kubelet")
	n.Apply(pod("crashed", "Never", "exit 42") + pod("running", "Always", forever) + pod("first", "Never", "true") + pod("second", "Never", "true") + `---
apiVersion: v1
kind: Pod
metadata: {name: restarted}
spec:
  volumes: [{name: v, emptyDir: {}}]
  containers:
    - name: app
      image: ` + harness.Busybox + `
      volumeMounts: [{name: v, mountPath: /v}]
      command: [sh, -c, "[ -e /v/ran ] || { touch /v/ran; echo first life; exit 3; }; ` + forever + `"]
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: ` + podSpec("Never", "echo job done") + `}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: ` + podSpec("Always", forever) + `}
`)
	n.Kubectl("wait", "--for=condition=Complete", "--timeout", harness.Patience.String(), "job/job")
	n.await("crashed", ".status.phase", "Failed")
	n.await("restarted", ".status.containerStatuses[0].restartCount", "1")
	n.await("fixed-"+n.Profile, ".status.phase", "Succeeded")
	running := n.await("running", ".status.phase", "Running")
	first, second := n.await("first", ".status.phase", "Succeeded"), n.await("second", ".status.phase", "Succeeded")

	// The old web-0 is left in the runtime, to be found beside its replacement.
	oldWeb := n.await("web-0", ".status.phase", "Running")
	n.SSH("systemctl stop pod-reaper")
	n.Kubectl("delete", "pod", "web-0")
	newWeb := n.await("web-0", ".status.phase", "Running")
	if newWeb == oldWeb {
		n.T.Fatal("web-0 was not replaced")
	}
	n.SSH("systemctl stop kubelet")

	// Things that no pod in the API stands for, and a pod with nothing running.
	n.forceDelete("fixed-" + n.Profile)
	n.SSH(`set -e
		echo '{"metadata": {"name": "by-hand", "namespace": "default", "uid": "by-hand"},
			"linux": {"cgroup_parent": "system.slice", "security_context": {"namespace_options": {"network": 2}}}}' >/tmp/by-hand.json
		crictl -t 5m stopp "$(crictl -t 5m runp /tmp/by-hand.json)" "$(crictl pods -q --name web-0 --latest)"
		ctr -n k8s.io containers create ` + harness.Busybox + ` by-hand`)
	doomed := slices.Concat(n.parts(oldWeb), n.parts(first), n.parts(second))
	kept := slices.DeleteFunc(n.everything(), func(id string) bool { return slices.Contains(doomed, id) })

	// With one worker, removing a pod that is deleted later shows that the
	// reaper has been through everything queued before it.
	n.forceDelete("running")
	n.SSH("systemctl start pod-reaper")
	n.awaitStatus("the reaper's watch", watching)
	n.awaitRemoval(oldWeb)
	n.Kubectl("delete", "pod", "first")
	n.awaitRemoval(first)
	n.wantKept(kept)

	// The force-deleted pod goes as soon as its container exits.
	itsParts := n.parts(running)
	n.SSH("crictl -t 5m stop $(crictl ps -q --label io.kubernetes.pod.uid=" + running + ")")
	n.awaitRemoval(running)
	kept = slices.DeleteFunc(kept, func(id string) bool { return slices.Contains(itsParts, id) })

	// A reaper that cannot ask removes nothing, and catches up when it can.
	n.SSH("systemctl stop pod-reaper")
	n.Kubectl("delete", "pod", "second")
	all := n.everything()
	for _, trouble := range []string{"kill -s STOP", "kill -s KILL kube-apiserver; systemctl stop"} {
		n.SSH("systemctl " + trouble + " kube-apiserver; systemctl restart pod-reaper; sleep 3")
		if n.reaper().Watching {
			n.T.Errorf("after systemctl %s, the reaper claims to be watching", trouble)
		}
		n.wantKept(all)
	}
	n.SSH("systemctl start kube-apiserver")
	n.awaitRemoval(second)
	n.wantKept(kept)

	n.SSH("rm " + staticPod + "; ctr -n k8s.io containers rm by-hand; systemctl start kubelet")
	for want, args := range map[string][]string{"job done\n": {"job/job"}, "first life\n": {"restarted", "--previous"}} {
		harness.Eventually(n.T, "the logs of "+args[0], func() error {
			if r := n.TryKubectl(append([]string{"logs"}, args...)...); r.Stdout != want {
				return errors.New(r.String())
			}
			return nil
		})
	}
	if code := n.field("crashed", ".status.containerStatuses[0].state.terminated.exitCode"); code != "42" {
		n.T.Errorf("the crashed pod's exit code is %q, want 42", code)
	}
	n.Kubectl("delete", "statefulset/web", "job/job", "pod/restarted", "pod/crashed")
}

func sleep(n node) {
	// Nothing in the API shows that the force-deleted pod's container is still stopping.
	n.Apply(pod("quick", "Always", forever) + pod("deaf", "Always", "sleep 1000000"))
	uids := []string{n.await("quick", ".status.phase", "Running"), n.await("deaf", ".status.phase", "Running")}
	n.Must("addons", "enable", "auto-pause", "--set", "interval=1s")
	n.Kubectl("delete", "pod", "quick", "--wait=false")
	n.forceDelete("deaf")
	n.WaitFrozen()
	for _, uid := range uids {
		if left := n.parts(uid); len(left) > 0 {
			n.T.Errorf("the sleeping cluster holds %q of pod %s", left, uid)
		}
	}
	if s := n.Status(); len(s.Addons["pod-reaper"]) == 0 {
		n.T.Errorf("status has no figures from the frozen reaper: %+v", s)
	}
	if group := n.SSH("systemctl show -p ControlGroup pod-reaper"); !strings.Contains(group, "/kube.slice/") {
		n.T.Errorf("the reaper does not freeze with the control plane: %s", group)
	}
	n.Must("addons", "disable", "auto-pause")
}

func disable(n node) {
	n.Must("addons", "disable", "pod-reaper")
	if r := n.TrySSH("", "pod-reaper status"); r.Code != 1 || !strings.Contains(r.Stderr, "not running") {
		n.T.Errorf("want no daemon, but %s", r)
	}
	if left := n.Kubectl("get", "clusterrole,clusterrolebinding", "-o", "name"); strings.Contains(left, "pod-reaper") {
		n.T.Errorf("its rights outlive it:\n%s", left)
	}
}
