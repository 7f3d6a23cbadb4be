package core

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const workload = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers:
    - name: web
      image: ` + harness.Busybox + `
      command: [sh, -c, "trap 'exit 0' TERM; httpd -f -p 80 -h /data & wait"]
      volumeMounts: [{name: data, mountPath: /data}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
`

// partners has two containers that each end in good order only if the other is asked to end meanwhile.
const partners = `
apiVersion: v1
kind: Pod
metadata: {name: partners}
spec:
  containers:
    - &partner
      name: one
      image: ` + harness.Busybox + `
      command:
        - sh
        - -c
        - trap 'mktemp -p /notes asked-XXXXXX; until [ $(ls /notes/asked-* | wc -l) = 2 ]; do sleep 0.1; done; echo saved >>/notes/log; exit' TERM; sleep 1d & wait
      volumeMounts: [{name: notes, mountPath: /notes}]
    - {<<: *partner, name: two}
  volumes: [{name: notes, hostPath: {path: /var/partners, type: DirectoryOrCreate}}]
`

const invocations = "systemctl show -p Id,InvocationID $(ls /etc/systemd/system/dozekube.target.wants); crictl ps -q | sort"

func TestLifecycle(t *testing.T) {
	t.Parallel()
	h := harness.New(t)

	h.Step("an interrupted start can be run again", func(t *testing.T, h *harness.H) {
		killStartAt(t, h, "Starting Kubernetes")
		h.Start()
	})
	h.Step("a pod runs and resolves a Service as soon as start returns", func(t *testing.T, h *harness.H) {
		h.RunPod("first", "sleep 1d")
		contains(t, h.Kubectl("exec", "first", "--", "nslookup", "kubernetes.default.svc.cluster.local"), "10.96.0.1")
		h.Apply(workload)
		h.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/web")
		h.Kubectl("exec", "web", "--", "sh", "-c", "echo kept >/data/index.html")
		servesKept(t, h)
	})
	h.Step("a pod can have users of its own", func(t *testing.T, h *harness.H) {
		h.RunPod("own-users", "sleep 1d", "--overrides", `{"spec": {"hostUsers": false}}`)
		if ids := strings.Fields(h.InPod("own-users", "cat /proc/self/uid_map")); len(ids) != 3 || ids[0] != "0" || ids[1] == "0" {
			t.Errorf("the pod's users are mapped as %v", ids)
		}
		h.Kubectl("delete", "pod", "own-users")
	})
	h.Step("a second start restarts nothing", func(t *testing.T, h *harness.H) {
		before := h.SSH(invocations)
		h.Start()
		if after := h.SSH(invocations); after != before {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	h.Step("etcd, the kubelet and the API refuse strangers", requiresCredentials)
	h.Step("ssh, kubectl and ip", func(t *testing.T, h *harness.H) {
		h.Fails(42, args("ssh -- exit 42"))
		h.Fails(43, []string{"kubectl", "--", "exec", "first", "--", "sh", "-c", "exit 43"})
		h.Fails(14, args("ssh -n nowhere -- true"), "nowhere")
		if got := h.RunInput("typed", "ssh", "--", "cat").Stdout; got != "typed" {
			t.Fatalf("cat gave %q", got)
		}
		term := h.Terminal("ssh")
		term.Send("tty; exit 3\r")
		if r := term.Wait(); r.Code != 3 || !strings.Contains(r.Stdout, "/dev/pts/") {
			t.Fatal(r)
		}
		want := h.Must("kubectl", "--", "get", "node", h.Profile, "-o", "jsonpath={.status.addresses[0].address}")
		if got := h.Must("ip"); got != want+"\n" {
			t.Fatalf("ip says %q and the node %q", got, want)
		}
	})
	h.Step("what cannot change is refused", func(t *testing.T, h *harness.H) {
		h.Fails(14, args("start --kubernetes-version v1.33.5"), "--kubernetes-version")
		h.Fails(14, args("start --nodes 2"), "node add")
		h.Fails(14, args("start --container-runtime cri-o"), "containerd")
	})
	h.Step("a pause by hand holds until unpause", func(t *testing.T, h *harness.H) {
		h.Must("pause")
		if status := h.Status(); status.Code != 2 || status.Kubelet != "Paused" || !h.Frozen() {
			t.Fatalf("%+v", status)
		}
		h.Fails(11, args("kubectl -- get pods"), "dozekube unpause")
		h.Fails(11, args("start"), "dozekube unpause")
		h.Must("unpause")
		servesKept(t, h)
	})
	h.Step("start repairs the node and the kubeconfig", func(t *testing.T, h *harness.H) {
		if err := os.Remove(h.Kubeconfig); err != nil {
			t.Fatal(err)
		}
		if status := h.Status(); status.Code != 4 {
			t.Fatalf("with no kubeconfig: %+v", status)
		}
		h.SSH("systemctl stop kube-apiserver; echo broken >/etc/dozekube/kubelet.yaml")
		if status := h.Status(); status.Code != 2 || status.APIServer != "Stopped" {
			t.Fatalf("with no API server: %+v", status)
		}
		contains(t, h.Must("logs"), "kubelet.service")
		h.Start()
		servesKept(t, h)
	})
	h.Step("start names a limit that is used up, and puts back a deleted program", namesALimitAndRestoresTheProgram)
	h.Step("workloads and data survive stop and start", func(t *testing.T, h *harness.H) {
		h.Apply(partners)
		h.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/partners")
		h.Must("stop")
		h.Must("stop")
		if status := h.Status(); status.Code != 7 || status.Host != "Stopped" {
			t.Fatalf("%+v", status)
		}
		h.Start()
		servesKept(t, h)
		contains(t, h.SSH("cat /var/partners/log"), "saved\nsaved\n")
	})
	h.Step("another profile beside it is interrupted and deleted cleanly", func(t *testing.T, h *harness.H) {
		other := h.With(t)
		other.Profile += "-two"
		killStartAt(t, other, "Starting node")
		other.Must("delete")
		gone(t, other)
		servesKept(t, h)
	})
	h.Step("delete leaves nothing", func(t *testing.T, h *harness.H) {
		h.Must("delete")
		gone(t, h)
	})
}

func TestTwoProfilesSideBySide(t *testing.T) {
	t.Parallel()
	first := harness.New(t)
	second := first.With(t)
	second.Profile += "-two"
	results := make(chan harness.Result)
	for _, h := range []*harness.H{first, second} {
		go func() { results <- h.Run("start", "--isolated") }()
	}
	if err := errors.Join((<-results).Err(), (<-results).Err()); err != nil {
		t.Fatal(err)
	}
	for _, h := range []*harness.H{first, second} {
		if got := h.Kubectl("get", "nodes", "-o", "name"); got != "node/"+h.Profile+"\n" {
			t.Fatalf("%s has %q", h.Profile, got)
		}
	}
	first.Must("delete")
	second.Kubectl("get", "nodes")
}

func TestBadStartCreatesNothing(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	for flags, want := range map[string]string{
		"--addons ingres":             "ingress",
		"--auto-pause-interval 5":     "5m",
		"--container-runtime cri-o":   "containerd",
		"--driver virtualbox":         "podman",
		"--kubernetes-version v1.9.0": "v1.9.0",
		"--nodes 0":                   "--nodes",
		"--cpus many":                 "many",
		"--memory 12":                 "--memory",
		"--ports web":                 "web",
		"--driver ssh":                "--ssh-ip-address",
	} {
		h.Fails(14, args("start "+flags), want)
	}
	h.Env = append(h.Env, "DOZEKUBE_CACHE="+t.TempDir())
	h.Fails(40, args("start --isolated"), "make bundle")
	gone(t, h)
}

// killStartAt kills a start once it has printed the text.
func killStartAt(t *testing.T, h *harness.H, text string) {
	t.Helper()
	cmd := h.Command("start", "--isolated")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var said string
	for lines := bufio.NewScanner(stderr); !strings.Contains(said, text) && lines.Scan(); {
		said += lines.Text() + "\n"
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	contains(t, said, text)
}

func servesKept(t *testing.T, h *harness.H) {
	t.Helper()
	harness.Eventually(t, "the Service to serve the volume's file", func() error {
		r := h.TryKubectl("exec", "first", "--", "timeout", "5", "wget", "-qO-", "http://web")
		if r.Stdout != "kept\n" {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
}

func requiresCredentials(t *testing.T, h *harness.H) {
	const badToken = "KUBECONFIG=/dev/null kubectl --insecure-skip-tls-verify --token=none get --raw "
	const apiClient = "kubectl --kubeconfig /etc/dozekube/kube-scheduler.kubeconfig --insecure-skip-tls-verify get --raw "
	const etcdClient = "KUBECONFIG=/dev/null kubectl --insecure-skip-tls-verify --client-certificate /etc/dozekube/pki/apiserver-etcd-client.crt " +
		"--client-key /etc/dozekube/pki/apiserver-etcd-client.key get --raw "
	contains(t, h.SSH(etcdClient+"/version --server https://127.0.0.1:2379"), "etcdserver")
	for call, want := range map[string]string{
		badToken + "/version --server https://127.0.0.1:2379":                                                                   "",
		apiClient + "/version --server https://127.0.0.1:2379":                                                                  "",
		badToken + "/pods --server https://127.0.0.1:10250":                                                                     "logged in",
		apiClient + "/pods --server https://127.0.0.1:10250":                                                                    "Forbidden",
		badToken + "/api/v1/secrets --server https://127.0.0.1:8443":                                                            "logged in",
		"kubectl --kubeconfig /etc/dozekube/kubelet.kubeconfig label node " + h.Profile + " node-restriction.kubernetes.io/x=y": "not allowed",
	} {
		if r := h.TrySSH("", call); r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want a refusal with %q from %s", want, r)
		}
	}
	for path, want := range map[string]string{
		"8443/healthz": "200", "8443/livez": "200", "8443/readyz": "200",
		"8443/version": "401", "8443/api": "401", "8443/openid/v1/jwks": "403", "10250/pods": "401",
	} {
		if got := h.SSH("curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:" + path); got != want {
			t.Errorf("with no credentials, %s answers %s, want %s", path, got, want)
		}
	}
	for line := range strings.Lines(harness.Engine(t, "port", h.Profile)) {
		contains(t, line, "-> 127.0.0.1:")
	}
}

// gone checks that no container, volume, network, folder or context of the profile is left.
func gone(t *testing.T, h *harness.H) {
	t.Helper()
	kubeconfig, _ := os.ReadFile(h.Kubeconfig)
	profiles, _ := filepath.Glob(filepath.Join(h.Home, "profiles", "[^.]*"))
	left := strings.Join(profiles, "\n") + string(kubeconfig) +
		harness.Engine(t, "ps", "-a", "--format", "{{.Names}}") + harness.Engine(t, "volume", "ls") + harness.Engine(t, "network", "ls")
	for line := range strings.Lines(left) {
		if strings.Contains(line, h.Profile) {
			t.Errorf("left behind: %s", line)
		}
	}
}
