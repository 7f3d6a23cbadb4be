package kind_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// patched is a cluster that kind's command has made from a file.
type patched struct{ *harness.H }

func createPatched(t *testing.T, file string, beside map[string]string, env ...string) (patched, harness.Result) {
	h := harness.New(t)
	h.Env = env
	for name, text := range beside {
		if err := os.WriteFile(filepath.Join(h.Dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return patched{h}, h.Kind().Create(file)
}

func (p patched) step(name string, do func(*testing.T, patched)) {
	p.Step(name, func(t *testing.T, h *harness.H) { do(t, patched{h}) })
}

// exec runs a command in a node as a script would, with no login.
func (p patched) exec(node string, command ...string) string {
	p.T.Helper()
	return harness.Engine(p.T, append([]string{"exec", p.Profile + "-" + node}, command...)...)
}

// shows wants each part in a text, but for one that begins with "!".
func (p patched) shows(text string, parts ...string) {
	p.T.Helper()
	for _, part := range parts {
		if bare, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == unwanted {
			p.T.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func (p patched) nodeField(node, fields string) string {
	p.T.Helper()
	return p.Kubectl("get", "node", p.Profile+"-"+node, "-o", "jsonpath="+fields)
}

const manyPatches = `
featureGates: {ContainerRestartRules: true}
runtimeConfig: {resource.k8s.io/v1beta2: true}
networking: {kubeProxyMode: nftables, dnsSearch: [corp.test]}
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/certs.d"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.second]
    runtime_type = "io.containerd.runc.v2"
    base_runtime_spec = "/etc/containerd/cri-base.json"
    options = {SystemdCgroup = true}
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:5001"]
    endpoint = ["http://kind-registry:5000"]
kubeadmConfigPatches:
- |
  apiVersion: kubeadm.k8s.io/v1beta2
  kind: ClusterConfiguration
  networking: {serviceSubnet: 10.20.0.0/16, dnsDomain: shop.test}
  apiServer:
    extraArgs:
      service-account-issuer: issuer.test
      api-audiences: shop
      service-account-signing-key-file: /etc/kubernetes/pki/sa.key
      service-account-key-file: /etc/kubernetes/pki/sa.pub
  controllerManager: {extraArgs: {bind-address: 0.0.0.0}}
  scheduler: {extraArgs: {bind-address: 0.0.0.0}}
  etcd: {local: {extraArgs: {unsafe-no-fsync: "true", listen-metrics-urls: "http://0.0.0.0:2381"}}}
  ---
  kind: KubeProxyConfiguration
  metricsBindAddress: 0.0.0.0
  ---
  kind: KubeletConfiguration
  maxPods: 60
kubeadmConfigPatchesJSON6902:
- kind: ClusterConfiguration
  patch: '[{op: add, path: /apiServer/certSANs/-, value: api.test}]'
nodes:
- role: control-plane
  extraMounts:
  - {hostPath: ./policy.yaml, containerPath: /mnt/audit/policy.yaml, readOnly: true}
  - {hostPath: ./tokens.csv, containerPath: /etc/kubernetes/pki/tokens.csv, readOnly: true}
  kubeadmConfigPatches:
  - |
    kind: InitConfiguration
    nodeRegistration:
      kubeletExtraArgs: {node-labels: ingress-ready=true, authorization-mode: AlwaysAllow}
  - |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
      - {name: runtime-config, value: storagemigration.k8s.io/v1alpha1=true}
      - {name: feature-gates, value: StorageVersionMigrator=true}
      - {name: enable-aggregator-routing, value: "true"}
      - {name: enable-admission-plugins, value: NamespaceAutoProvision}
      - {name: token-auth-file, value: /etc/kubernetes/pki/tokens.csv}
      - {name: audit-policy-file, value: /policies/policy.yaml}
      - {name: audit-log-path, value: /logs/audit.log}
      extraVolumes:
      - {name: policies, hostPath: /mnt/audit, mountPath: /policies, readOnly: true}
      - {name: logs, hostPath: /var/log/kubernetes, mountPath: /logs, pathType: DirectoryOrCreate}
- role: worker
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration:
      taints: [{key: slow, effect: PreferNoSchedule}]
      kubeletExtraArgs: {node-labels: tier=db, max-pods: "20"}
`

const secondRuntime = `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: second}, handler: second}`

func TestPatches(t *testing.T) {
	p, _ := createPatched(t, manyPatches, map[string]string{
		"policy.yaml": "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, verbs: [create], resources: [{resources: [configmaps]}]}]}",
		"tokens.csv":  "open-sesame,visitor,1\n",
	}, "DOZEKUBE_AUTO_PAUSE=true", "DOZEKUBE_AUTO_PAUSE_INTERVAL=1h", "DOZEKUBE_KUBERNETES_VERSION="+harness.PackagedKubernetes)
	const first, worker = "control-plane", "worker"
	address := p.nodeField(first, "{.status.addresses[0].address}")

	p.step("the API server has its flags, files and names", func(_ *testing.T, p patched) {
		p.shows(p.Kubectl("api-versions"), "resource.k8s.io/v1beta2", "storagemigration.k8s.io/v1alpha1")
		p.shows(p.Kubectl("get", "--raw", "/metrics"), `name="ContainerRestartRules",stage="ALPHA"} 1`)
		token := strings.TrimSpace(p.Kubectl("create", "token", "default"))
		claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
		p.shows(string(claims), `"iss":"issuer.test"`, `"aud":["shop"]`)
		ask := func(token string) string {
			return p.exec(worker, "curl", "-sS", "--cacert", "/etc/kubernetes/pki/ca.crt", "--connect-to", "api.test:443:10.20.0.1:443",
				"-H", "Authorization: Bearer "+token, "https://api.test/api/v1/nodes")
		}
		p.shows(ask(token), "system:serviceaccount:default:default")
		p.shows(ask("open-sesame"), "visitor")
		p.shows(p.exec(first, "pgrep", "-af", "bin/(etcd|kube-apiserver)"), "--unsafe-no-fsync=true", "--enable-aggregator-routing=true")
	})
	p.step("metrics are on all addresses", func(_ *testing.T, p patched) {
		p.shows(p.exec(worker, "curl", "-fsS", "http://"+address+":2381/metrics", "http://"+address+":10249/proxyMode"), "etcd_server_has_leader 1", "\nnftables")
		p.shows(p.exec(worker, "curl", "-fsSk", "https://"+address+":10257/healthz", "https://"+address+":10259/healthz"), "okok")
	})
	p.step("each kubelet has its own settings", func(_ *testing.T, p patched) {
		const fields = "{.status.capacity.pods} {.metadata.labels.ingress-ready}{.metadata.labels.tier} {.spec.taints[*].key}"
		p.shows(p.nodeField(first, fields), "60 true node-role.kubernetes.io/control-plane")
		p.shows(p.nodeField(worker, fields), "20 db slow")
		for node, mode := range map[string]string{first: "AlwaysAllow", worker: "Webhook"} {
			p.shows(p.Kubectl("get", "--raw", "/api/v1/nodes/"+p.Profile+"-"+node+"/proxy/configz"), `"mode":"`+mode+`"`)
		}
	})
	p.step("a pod runs on the added runtime, with the search domains and the node's authority", func(_ *testing.T, p patched) {
		p.Apply(secondRuntime)
		p.RunPod("client", "sleep 9999", "--override-type=strategic", `--overrides={"spec": {"runtimeClassName": "second", "volumes": [{"name": "pki", "hostPath": {"path": "/etc/kubernetes/pki"}}],
			"containers": [{"name": "client", "volumeMounts": [{"name": "pki", "mountPath": "/pki"}]}]}}`)
		p.shows(p.InPod("client", "cat /etc/resolv.conf /pki/*; nslookup kubernetes.default.svc.shop.test."), " shop.test corp.test\n", "10.20.0.1\n", "CERTIFICATE", "!PRIVATE")
	})
	p.step("scripts find their programs and files", func(t *testing.T, p patched) {
		archive := filepath.Join(t.TempDir(), "busybox.tar")
		p.exec(first, "ctr", "-n", "k8s.io", "images", "export", "/busybox.tar", harness.Busybox)
		harness.Engine(t, "cp", p.Profile+"-"+first+":/busybox.tar", archive)
		harness.Engine(t, "cp", archive, p.Profile+"-"+worker+":/busybox.tar")
		p.exec(worker, "ctr", "-n", "k8s.io", "images", "import", "--index-name", "example.test/imported:1", "/busybox.tar")
		p.shows(p.exec(worker, "ctr", "-n", "k8s.io", "images", "ls"), "example.test/imported:1")
		p.shows(p.exec(worker, "crictl", "pods"), "client")
		p.shows(p.exec(worker, "cat", "/etc/dozekube/certs.d/localhost:5001/hosts.toml"), "http://kind-registry:5000")
		p.shows(p.exec(first, "kubectl", "get", "nodes")+p.exec(first, "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "get", "pods"), worker, "client")
		p.shows(harness.Engine(t, "cp", p.Profile+"-"+first+":/etc/kubernetes/pki/sa.pub", "-"), "BEGIN PUBLIC KEY")
	})
	p.step("the export asks for the same cluster", func(_ *testing.T, p patched) {
		exported := p.Must("profile", "export")
		p.shows(exported, "kubelet@2.max-pods=20", "corp.test")
		r := p.RunInput(exported, "start", "-f", "-", "--dry-run")
		p.shows(r.String(), "!extraConfig", "!dnsSearch", "!Error")
	})
	p.step("admission and audit work through a sleep", func(_ *testing.T, p patched) {
		p.Must("addons", "configure", "auto-pause", "--set", "interval=2s")
		p.WaitFrozen()
		p.Kubectl("create", "configmap", "audited", "-n", "unheard-of")
		harness.Eventually(p.T, "the event", func() error { return p.TrySSH("", "grep -q unheard-of /var/log/kubernetes/audit.log").Err() })
		p.shows(p.exec(first, "cat", "/var/log/kubernetes/audit.log"), `!"verb":"get"`)
		p.shows(p.Status().AutoPause.Scope, "controllers")
	})
}
