package kind_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func freePort(t *testing.T) int {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	return socket.Addr().(*net.TCPAddr).Port
}

// podOn runs a pod of an image on one node, whatever its taints.
func podOn(h *harness.H, node, pod, image, policy, script string) {
	h.T.Helper()
	h.RunPod(pod, script, "--image", image, "--image-pull-policy", policy, "--overrides", `{"spec": {"nodeName": "`+node+`"}}`)
}

func TestAProjectsCluster(t *testing.T) {
	t.Parallel()
	k := harness.New(t).Kind()
	name, apiPort, webPort := k.Profile, freePort(t), freePort(t)
	first, worker, worker2 := name+"-control-plane", name+"-worker", name+"-worker2"
	app := "example.test/team/" + name + ":e2e"
	k.Save(map[string]string{"zone/name": "here"})
	sleepy := k.With(k.H.With(t))
	sleepy.Env = append(sleepy.Env, "DOZEKUBE_AUTO_PAUSE_INTERVAL=1h")

	created := sleepy.Create(fmt.Sprintf(`
networking: {apiServerPort: %d, podSubnet: 10.110.0.0/16, serviceSubnet: 10.115.0.0/24}
nodes:
  - role: worker
    labels: {fast: true}
    extraMounts: [{hostPath: ./zone, containerPath: /zone, readOnly: true}, {hostPath: data/new, containerPath: /new}]
  - role: control-plane
  - role: worker
    extraPortMappings: [{containerPort: 30080, hostPort: %d, listenAddress: 127.0.0.1, protocol: tcp}]
`, apiPort, webPort), "-v", "4", "--retain", "--wait=5m", "--image=kindest/node:"+harness.PackagedKubernetes+"@sha256:"+strings.Repeat("0", 64))

	k.Step("it has kind's names and the file's settings", func(t *testing.T, h *harness.H) {
		k := k.With(h)
		wantText(t, "the notes", created.Stderr, `Creating cluster "`+name+`" ...`, `Set kubectl context to "kind-`+name+`"`)
		wantLines(t, "the output", created.Stdout)
		wantLines(t, "the clusters", k.MustKind("get", "clusters", "-q"), name)
		wantLines(t, "the nodes", k.MustKind("get", "nodes", "--name", name), first, worker, worker2)
		wantLines(t, "the context", h.Kubectl("config", "current-context"), "kind-"+name)
		wantText(t, "the kubeconfig", k.MustKind("get", "kubeconfig", "-n", name), fmt.Sprintf("server: https://127.0.0.1:%d\n", apiPort), "current-context: kind-"+name)
		v := harness.PackagedKubernetes
		wantLines(t, "the cluster's nodes", h.Kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.nodeInfo.kubeletVersion} {.metadata.labels.fast} {.spec.taints[*].key}{"\n"}{end}`),
			first+" "+v+"  node-role.kubernetes.io/control-plane", worker+" "+v+" true ", worker2+" "+v+"  ")
		wantText(t, "the mounts", harness.Engine(t, "exec", worker, "sh", "-c", "cat /zone/name; touch /zone/x /new/x 2>&1; ls /new"), "here", "Read-only", "x\n")
		refused(k, "", "create cluster --name "+name, `node(s) already exist for a cluster with the name "`+name+`"`)
		wantLines(t, "the clusters after a refusal", k.MustKind("get", "clusters"), name)
	})

	image, archive := k.AppImage(app, 1<<20)
	k.PutInEngine(app, archive)
	k.Step("images reach the nodes that are named", func(t *testing.T, h *harness.H) {
		k := k.With(h)
		holders := func(tag string) (nodes string) {
			for _, node := range []string{first, worker, worker2} {
				if strings.Contains(harness.Engine(t, "exec", node, "ctr", "-n", "k8s.io", "images", "ls", "-q"), tag) {
					nodes += node + "\n"
				}
			}
			return nodes
		}
		refused(k, "", "load docker-image absent.test/app:1 -n "+name, "absent.test/app:1", "Build or pull")
		refused(k, "", "load docker-image "+app+" --nodes="+worker+",other -n "+name, `"other"`)
		wantLines(t, "the holders after a refusal", holders(app))
		k.MustKind("load", "docker-image", "--name="+name, "--nodes="+worker+","+worker2, app)
		wantLines(t, "the holders", holders(app), worker, worker2)

		const other = "example.test/other:1"
		_, file := h.AppImage(other, 1<<10)
		h.Env = append(h.Env, "KIND_CLUSTER_NAME="+name)
		k.MustKind("load", "image-archive", file)
		wantLines(t, "the archive's holders", holders(other), first, worker, worker2)
		wantText(t, "crictl's list", harness.Engine(t, "exec", first, "crictl", "images"), "example.test/other")
	})

	k.Step("a worker's port leads to a pod on another", func(t *testing.T, h *harness.H) {
		podOn(h, worker, "web", app, "Never", "echo serving; mkdir /www; echo -n page >/www/index.html; httpd -f -p 80 -h /www")
		h.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {run: web}, ports: [{port: 80, nodePort: 30080}]}}`)
		harness.WaitForPage(t, fmt.Sprintf("http://127.0.0.1:%d/", webPort), "page")
		wantText(t, "the addresses", h.Kubectl("get", "pod/web", "service/web", "-o", "jsonpath={.items[0].status.podIP} {.items[1].spec.clusterIP}"), "10.110.1.", " 10.115.0.")
	})

	registry := name + "-registry"
	k.Step("the local registry's recipe works", func(t *testing.T, h *harness.H) {
		behind := h.Registry()
		behind.Push("app:1", image)
		host, port, _ := net.SplitHostPort(behind.Host)
		runContainer(t, registry, "--network", k.Network, "--entrypoint", "nc", app, "-ll", "-p", "5000", "-e", "nc", host, port)
		for node := range strings.FieldsSeq(k.With(h).MustKind("get", "nodes", "--name", name)) {
			const dir = "/etc/containerd/certs.d/localhost:5001"
			harness.Engine(t, "exec", node, "mkdir", "-p", dir)
			write := exec.Command(harness.EngineName(), "exec", "-i", node, "cp", "/dev/stdin", dir+"/hosts.toml")
			write.Stdin = strings.NewReader(`[host."http://` + registry + `:5000"]` + "\n")
			if r := harness.Finish(write); r.Code != 0 {
				t.Fatal(r)
			}
		}
		podOn(h, worker2, "pulled", "localhost:5001/app:1", "Always", "sleep 1d")
		if r := h.TrySSH(worker2, "timeout 20 getent hosts example.test"); r.Code != 2 {
			t.Errorf("an isolated node must find no other name at once: %s", r)
		}
	})

	k.Step("a neighbour wakes it with the internal kubeconfig", func(t *testing.T, h *harness.H) {
		k := k.With(h)
		k.MustKind("export", "kubeconfig", "--name", name, "--internal", "--kubeconfig", "data/new/kubeconfig")
		h.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
		h.WaitFrozen()

		dir := filepath.Join("artifacts", "logs")
		wantLines(t, "the folder", k.MustKind("export", "logs", "--name="+name, dir), dir)
		for pattern, text := range map[string]string{
			"kind-version.txt": "kind v", first + "/kube-apiserver.log": "kube-apiserver", worker + "/kubelet.log": "kubelet", worker2 + "/journal.log": "containerd",
			first + "/kubernetes-version.txt": harness.PackagedKubernetes, worker + "/pods/default_web_*/web/0.log": "serving", worker + "/containers/web_default_*.log": "serving",
		} {
			found, _ := filepath.Glob(filepath.Join(h.Dir, dir, pattern))
			data, _ := os.ReadFile(append(found, "")[0])
			wantText(t, pattern, string(data), text)
		}
		if !h.Frozen() {
			t.Error("the export has woken the cluster")
		}
		wantText(t, "the answer", h.SSHOn(worker, "kubectl --kubeconfig /new/kubeconfig get pods"), "web")
		h.Must("addons", "disable", "auto-pause")
	})

	k.Step("its cluster file asks for no change", func(t *testing.T, h *harness.H) {
		h.Must("profile", "export", "-f", "dozekube.yaml")
		wantText(t, "the dry run", h.Run("start", "-f", "dozekube.yaml", "--dry-run").String(), "has these settings already")
	})

	k.Step("delete leaves only the network", func(t *testing.T, h *harness.H) {
		k := k.With(h)
		h.Env = append(h.Env, "KIND_EXPERIMENTAL_PROVIDER="+harness.EngineName())
		r := k.TryKind("", "delete", "cluster", "--name", name, "--kubeconfig", "data/new/kubeconfig")
		wantText(t, "the notes", r.Stderr, fmt.Sprintf("Deleted nodes: %q", []string{first, worker, worker2}))
		wantLines(t, "the containers", harness.Engine(t, "ps", "--all", "--quiet", "--filter", "network="+k.Network))
		harness.Engine(t, "network", "inspect", k.Network)
		for _, file := range []string{h.Kubeconfig, filepath.Join(h.Dir, "data/new/kubeconfig")} {
			if text, err := os.ReadFile(file); err != nil || strings.Contains(string(text), name) {
				t.Errorf("%s still has the cluster, or: %v", file, err)
			}
		}
	})

	k.Step("a container of the real kind stays", func(t *testing.T, h *harness.H) {
		k := k.With(h)
		runContainer(t, first, "--network", k.Network, "--label", "io.x-k8s.kind.cluster="+name, "--entrypoint", "sleep", app, "1d")
		refused(k, "", "create cluster --name "+name, first, "the real kind")
		k.MustKind("delete", "cluster", "--name", name)
		wantLines(t, "its state", harness.Engine(t, "inspect", "--format", "{{.State.Status}}", first), "running")
		wantLines(t, "the clusters", k.MustKind("get", "clusters"))
	})
}
