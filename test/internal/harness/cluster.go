package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

// Busybox is the workload image. It comes with every node, for the storage provisioner's helper.
const Busybox = "docker.io/library/busybox:1.37"

type shared struct {
	mu      sync.Mutex
	kubectl string
}

// KubectlPath is the cached kubectl that `dozekube kubectl` runs. The profile must exist.
func (h *H) KubectlPath() string {
	h.T.Helper()
	h.shared.mu.Lock()
	defer h.shared.mu.Unlock()
	if h.shared.kubectl == "" {
		h.shared.kubectl = strings.TrimSpace(h.Must("kubectl", "--path"))
	}
	return h.shared.kubectl
}

// KubectlCommand is plain kubectl on the scratch kubeconfig, not yet started.
func (h *H) KubectlCommand(args ...string) *exec.Cmd {
	h.T.Helper()
	cmd := exec.Command(h.KubectlPath(), append([]string{"--context", cmp.Or(h.Context, h.Profile)}, args...)...)
	cmd.Env, cmd.Dir = h.Environ(), h.Dir
	return cmd
}

// TryKubectl runs kubectl, whatever comes of it.
func (h *H) TryKubectl(args ...string) Result {
	h.T.Helper()
	return Finish(h.KubectlCommand(args...))
}

// Kubectl runs kubectl, which must succeed, and returns its standard output.
func (h *H) Kubectl(args ...string) string {
	h.T.Helper()
	return h.must(h.TryKubectl(args...))
}

// Apply applies manifests.
func (h *H) Apply(manifests string) {
	h.T.Helper()
	cmd := h.KubectlCommand("apply", "--validate=false", "-f", "-")
	cmd.Stdin = strings.NewReader(manifests)
	h.must(Finish(cmd))
}

// RunPod starts a busybox pod with a shell script and waits until it is Ready.
// Further arguments go to `kubectl run`.
func (h *H) RunPod(name, script string, args ...string) {
	h.T.Helper()
	run := append([]string{"run", name, "--image", Busybox}, args...)
	// The trap lets the pod end at once when it is deleted.
	h.Kubectl(append(run, "--command", "--", "sh", "-c", "trap 'exit 0' TERM; ("+script+") & wait $!")...)
	h.Kubectl("wait", "--for=condition=Ready", "--timeout", Patience.String(), "pod/"+name)
}

// InPod waits until a pod runs a script with success, and returns its output.
func (h *H) InPod(pod, script string) (out string) {
	h.T.Helper()
	Eventually(h.T, "the pod to run "+script, func() error {
		r := h.TryKubectl("exec", pod, "--", "sh", "-c", script)
		out = r.Stdout
		return r.Err()
	})
	return out
}

// LoadBusybox makes sure that the first node has Busybox.
func (h *H) LoadBusybox() {
	h.T.Helper()
	h.SSH("crictl inspecti " + Busybox + " >/dev/null")
}

// SSH runs a script as root on the first node. It must succeed.
func (h *H) SSH(script string) string {
	h.T.Helper()
	return h.SSHOn("", script)
}

// SSHOn is SSH on a named node.
func (h *H) SSHOn(node, script string) string {
	h.T.Helper()
	return h.must(h.TrySSH(node, script))
}

// TrySSH runs a script as root on a node, whatever comes of it.
func (h *H) TrySSH(node, script string) Result {
	quoted := shellescape.Quote("PATH=/opt/dozekube/bin:$PATH; " + script)
	return h.Run("ssh", "--node", node, "--", `if [ "$(id -u)" = 0 ]; then as=; else as=sudo; fi; $as sh -c `+quoted)
}

// Status is the output of `status -o json`.
type Status struct {
	Name, Host, Kubelet, APIServer, Kubeconfig string
	AutoPause                                  struct {
		Enabled                          bool
		State, Interval, Scope, PausesIn string
		KeptAwakeBy                      []string
		LastWokenBy                      string
		Wakes                            int
		PausedTotal, MemoryKeptBy        string
		MemoryBytes                      int64
		MemoryReleased                   bool
		FrozenPods                       []struct{ Name, Reason, Exempt string }
	}
	Nodes []struct{ Name, Host, Kubelet, IP string }
	Ports []struct {
		Node               string
		HostPort, NodePort int
	}
	// Addons holds what the status command of each other addon prints.
	Addons map[string]json.RawMessage
	// Code is the command's exit code.
	Code int `json:"-"`
}

// Status runs `status -o json`.
func (h *H) Status() Status {
	h.T.Helper()
	r := h.Run("status", "-o", "json")
	status := Status{Code: r.Code}
	if err := json.Unmarshal([]byte(r.Stdout), &status); err != nil {
		h.T.Fatalf("%v in %s", err, r)
	}
	return status
}

// unified sets $cg to the cgroup v2 tree, on hybrid hosts too.
const unified = `cg=/sys/fs/cgroup; [ ! -d $cg/unified ] || cg=$cg/unified; `

// Frozen asks the first node's kernel whether the control plane is frozen.
func (h *H) Frozen() bool {
	h.T.Helper()
	return h.FrozenOn("")
}

// FrozenOn is Frozen for a named node.
func (h *H) FrozenOn(node string) bool {
	h.T.Helper()
	return strings.Contains(h.SSHOn(node, unified+"cat $cg/kube.slice/cgroup.events"), "frozen 1")
}

// WaitFrozen returns when the control plane is frozen.
func (h *H) WaitFrozen() {
	h.T.Helper()
	Eventually(h.T, "the cluster to fall asleep", func() error {
		if h.Frozen() {
			return nil
		}
		return errors.New("still awake")
	})
}

// EngineName is the container engine that dozekube picks on this machine.
var EngineName = sync.OnceValue(func() string {
	if exec.Command("docker", "info").Run() == nil {
		return "docker"
	}
	return "podman"
})

// Engine runs that engine, which must succeed, and returns its standard output.
func Engine(t testing.TB, args ...string) string {
	t.Helper()
	r := Finish(exec.Command(EngineName(), args...))
	if r.Code != 0 {
		t.Fatal(r)
	}
	return r.Stdout
}
