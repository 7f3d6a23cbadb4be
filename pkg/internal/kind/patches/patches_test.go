package patches

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// translate returns a line for each thing that a file asks for.
func translate(t *testing.T, file string, start spec.Start) (lines []string, err error) {
	t.Helper()
	var cluster v1alpha4.Cluster
	if err := textfile.Unmarshal("kind.yaml", []byte(file), &cluster); err != nil {
		t.Fatal(err)
	}
	v1alpha4.SetDefaultsCluster(&cluster)
	notes, err := Apply(&cluster, &start)
	if err != nil {
		return nil, err
	}
	lines = slices.Clone(start.Tuning.ExtraConfig.Value)
	for _, text := range lines {
		if e, err := spec.ParseExtra(text); err != nil || e.String() != text {
			t.Errorf("%s is not canonical: %v", text, err)
		}
	}
	add := func(name string, source spec.Source, v any) {
		if source == spec.FromFile {
			lines = append(lines, fmt.Sprint(name, " ", v))
		}
	}
	tuning := start.Tuning
	add("gates", tuning.FeatureGates.Source, tuning.FeatureGates.Value)
	add("names", tuning.APIServerNames.Source, tuning.APIServerNames.Value)
	add("search", tuning.DNSSearch.Source, tuning.DNSSearch.Value)
	add("repository", tuning.ImageRepository.Source, tuning.ImageRepository.Value)
	add("services", start.ServiceCIDR.Source, start.ServiceCIDR.Value)
	add("pods", start.PodCIDR.Source, start.PodCIDR.Value)
	add("domain", start.DNSDomain.Source, start.DNSDomain.Value)
	for i, n := range start.ByNode.Value {
		for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
			lines = append(lines, fmt.Sprintf("label %d %s=%s", i+1, key, n.Labels[key]))
		}
		for _, taint := range n.Taints {
			lines = append(lines, fmt.Sprintf("taint %d %s", i+1, taint))
		}
	}
	for _, note := range notes {
		lines = append(lines, "note "+strings.TrimSuffix(note.String(), " has no effect, here or with kind"))
	}
	return lines, nil
}

const (
	twoWorkers = "nodes: [{}, {role: worker}, {role: worker}]\n"
	registry   = `containerd.plugins."io.containerd.cri.v1.images".registry.`
	runtimes   = `containerd.plugins."io.containerd.cri.v1.runtime".containerd.runtimes.`
)

// forms has a file, a line of equals signs, and what the file asks for.
var forms = map[string]string{
	"nothing": twoWorkers + "===",
	"the file's own keys": `
featureGates: {Beta: false, Alpha: true}
runtimeConfig: {api/alpha: "false", resource.k8s.io/v1beta1: true}
networking: {kubeProxyMode: nftables, dnsSearch: [Corp.Test., lab.test]}
===
apiserver.runtime-config=api/alpha=false,resource.k8s.io/v1beta1=true
kube-proxy.mode=nftables
gates [Alpha=true Beta=false]
search [corp.test lab.test]`,
	"no search domain and no kube-proxy": `
networking: {kubeProxyMode: none, dnsSearch: []}
kubeadmConfigPatches: ["{kind: KubeProxyConfiguration, mode: ipvs}"]
===
kube-proxy.mode=none
search [.]
note kubeadmConfigPatches[0]: KubeProxyConfiguration`,
	"a skipped kube-proxy": `
kubeadmConfigPatches: ["{kind: InitConfiguration, skipPhases: [preflight, addon/kube-proxy]}"]
===
kube-proxy.mode=none`,
	"etcd without fsync, and the ranges": `
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  metadata: {name: config}
  etcd:
    local:
      extraArgs:
        unsafe-no-fsync: "True"
  networking: {serviceSubnet: 10.20.0.0/16, podSubnet: 10.30.0.0/16, dnsDomain: shop.test}
  imageRepository: copies.example.com/k8s
===
etcd.unsafe-no-fsync=True
repository copies.example.com/k8s
services 10.20.0.0/16
pods 10.30.0.0/16
domain shop.test`,
	"etcd in memory": `
kubeadmConfigPatches: ["{kind: ClusterConfiguration, etcd: {local: {dataDir: /tmp/etcd}}}"]
===
etcd.unsafe-no-fsync=true`,
	"an issuer, in a version that kind no longer generates": `
kubeadmConfigPatches:
- |
  apiVersion: kubeadm.k8s.io/v1beta2
  kind: ClusterConfiguration
  apiServer:
    certSANs: [API.example.com, 192.0.2.7]
    extraArgs:
      service-account-issuer: issuer.test
      api-audiences: one,two
      service-account-signing-key-file: /etc/kubernetes/pki/sa.key
===
apiserver.api-audiences=one,two
apiserver.service-account-issuer=issuer.test
apiserver.service-account-signing-key-file=/etc/kubernetes/pki/sa.key
names [192.0.2.7 api.example.com]`,
	"a label and an authorization mode": `
nodes:
- kubeadmConfigPatches:
  - |
    kind: InitConfiguration
    nodeRegistration:
      kubeletExtraArgs:
        node-labels: "ingress-ready=true, tier="
        authorization-mode: AlwaysAllow
===
kubelet.authorization-mode=AlwaysAllow
label 1 ingress-ready=true
label 1 tier=`,
	"three documents in one patch": twoWorkers + `
kubeadmConfigPatches:
- |
  ---
  kind: ClusterConfiguration
  controllerManager:
    extraArgs: {cloud-provider: external, v: 5}
  ---
  kind: InitConfiguration
  nodeRegistration:
    kubeletExtraArgs: {cloud-provider: external, v: "5"}
  ---
  kind: JoinConfiguration
  nodeRegistration:
    kubeletExtraArgs: {cloud-provider: external, v: "3"}
===
controller-manager.cloud-provider=external
controller-manager.v=5
kubelet.cloud-provider=external
kubelet@1.v=5
kubelet@2.v=3
kubelet@3.v=3`,
	"lists of flags, on a control plane that is not the first node": `
runtimeConfig: {api/beta: "true"}
nodes:
- role: worker
  kubeadmConfigPatches: ["{kind: ClusterConfiguration, scheduler: {extraArgs: {v: 9}}}"]
- kubeadmConfigPatches:
  - |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
      - {name: runtime-config, value: scheduling.k8s.io/v1alpha1=true}
      - {name: service-account-issuer, value: "https://new.test"}
      - {name: service-account-issuer, value: "https://old.test"}
      - {name: enable-aggregator-routing, value: true}
    scheduler:
      extraArgs:
      - {name: feature-gates, value: Alpha=true}
===
apiserver.runtime-config=api/beta=true
apiserver.runtime-config=scheduling.k8s.io/v1alpha1=true
apiserver.service-account-issuer=https://new.test
apiserver.service-account-issuer=https://old.test
apiserver.enable-aggregator-routing=true
scheduler.feature-gates=Alpha=true
note nodes[0].kubeadmConfigPatches[0]: ClusterConfiguration`,
	"metrics on all addresses": `
kubeadmConfigPatches:
- |-
  kind: ClusterConfiguration
  controllerManager: {extraArgs: {bind-address: 0.0.0.0}}
  scheduler: {extraArgs: {bind-address: 0.0.0.0}}
  etcd: {local: {extraArgs: {listen-metrics-urls: "http://0.0.0.0:2381"}}}
- |-
  kind: KubeProxyConfiguration
  metricsBindAddress: 0.0.0.0
  ipvs: {strictARP: yes}
===
controller-manager.bind-address=0.0.0.0
etcd.listen-metrics-urls=http://0.0.0.0:2381
scheduler.bind-address=0.0.0.0
kube-proxy.ipvs.strictARP=true
kube-proxy.metricsBindAddress=0.0.0.0`,
	"a later patch wins, and takes a flag back": `
kubeadmConfigPatches: ["{kind: ClusterConfiguration, apiServer: {extraArgs: {v: 2, profiling: false}}}"]
nodes:
- kubeadmConfigPatches: ["{kind: ClusterConfiguration, apiServer: {extraArgs: {v: 4, profiling: null}}, scheduler: {extraArgs: null}}"]
===
apiserver.v=4`,
	"one patch for each version": `
kubeadmConfigPatches:
- "{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, apiServer: {extraArgs: [{name: v, value: '4'}]}}"
- "{apiVersion: kubeadm.k8s.io/v1beta3, kind: ClusterConfiguration, apiServer: {extraArgs: {v: '3'}}}"
- "{kind: UpgradeConfiguration}"
===
apiserver.v=4
note kubeadmConfigPatches[1]
note kubeadmConfigPatches[2]: UpgradeConfiguration`,
	"the kubelets' configuration": `
nodes:
- kubeadmConfigPatches:
  - |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    maxPods: 60
    podPidsLimit: 9007199254740993
    cgroupRoot: /kubelet
    featureGates: {Alpha: true, Beta: false}
    evictionHard: {memory.available: 200Mi, nodefs.available: null}
    systemReserved: {cpu: "1"}
    allowedUnsafeSysctls: [net.*]
- role: worker
  kubeadmConfigPatches: ["{kind: KubeletConfiguration, maxPods: 20}"]
===
kubelet.allowedUnsafeSysctls=["net.*"]
kubelet.evictionHard."memory.available"=200Mi
kubelet.evictionHard."nodefs.available"=null
kubelet.feature-gates=Alpha=true
kubelet.feature-gates=Beta=false
kubelet@1.maxPods=60
kubelet.podPidsLimit=9007199254740993
kubelet.systemReserved.cpu="1"
kubelet@2.maxPods=20`,
	"labels and taints of workers": `
nodes:
- {}
- role: worker
  kubeadmConfigPatches:
  - |
    kind: JoinConfiguration
    nodeRegistration:
      taints: [{key: db, value: only, effect: NoSchedule}]
      kubeletExtraArgs: [{name: register-with-taints, value: "slow:PreferNoSchedule"}]
  - "{kind: InitConfiguration, nodeRegistration: {kubeletExtraArgs: {node-labels: first=true}}}"
- role: worker
  kubeadmConfigPatches: ["{kind: InitConfiguration, nodeRegistration: {kubeletExtraArgs: {node-labels: edge=true}}}"]
===
taint 2 db=only:NoSchedule
taint 2 slow:PreferNoSchedule
label 3 edge=true
note nodes[1].kubeadmConfigPatches[1]: InitConfiguration`,
	"volumes, and a mounted signing key": `
nodes:
- extraMounts:
  - {hostPath: ./sa.key, containerPath: /etc/kubernetes/pki/sa.key}
  - {hostPath: ./oidc.crt, containerPath: /etc/kubernetes/pki/oidc.crt}
  kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs: {service-account-key-file: /keys/all.pub}
      extraVolumes:
      - {name: policy, hostPath: /mnt/policy, mountPath: /policy, readOnly: true, pathType: Directory}
      - {name: logs, hostPath: /var/log/kubernetes, mountPath: /var/log/kubernetes}
===
apiserver.service-account-signing-key-file=/etc/kubernetes/pki/sa.key
controller-manager.service-account-private-key-file=/etc/kubernetes/pki/sa.key
apiserver.service-account-key-file=/keys/all.pub
apiserver.extra-volume=/mnt/policy:/policy:ro
apiserver.extra-volume=/var/log/kubernetes:/var/log/kubernetes`,
	"JSON patches": `
kubeadmConfigPatches: ["{kind: KubeletConfiguration, allowedUnsafeSysctls: [net.*]}", "{kind: ClusterConfiguration, scheduler: {extraArgs: {v: 2}}}"]
kubeadmConfigPatchesJSON6902:
- group: kubeadm.k8s.io
  version: v1beta3
  kind: ClusterConfiguration
  patch: |
    - {op: add, path: /apiServer/certSANs/-, value: docker}
    - {op: add, path: /apiServer/extraArgs/v, value: "6"}
    - {op: add, path: /controllerManager/extraArgs/-, value: {name: v, value: "7"}}
    - {op: remove, path: /scheduler/extraArgs/v}
    - {op: replace, path: /networking/serviceSubnet, value: 10.21.0.0/16}
- kind: KubeletConfiguration
  patch: '[{"op": "add", "path": "/allowedUnsafeSysctls/-", "value": "kernel.msg*"}, {"op": "add", "path": "/qosReserved/a~1b", "value": "1%"}]'
===
apiserver.v=6
controller-manager.v=7
kubelet.allowedUnsafeSysctls=["net.*","kernel.msg*"]
kubelet.qosReserved."a/b"=1%
names [docker]
services 10.21.0.0/16`,
	"the folder of registries": `
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/certs.d"
  [plugins."io.containerd.grpc.v1.cri".containerd]
    discard_unpacked_layers = false
===`,
	"old-style registries": `
containerdConfigPatches:
- |-
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."localhost:5001"]
    endpoint = ["http://kind-registry:5000"]
  [plugins."io.containerd.grpc.v1.cri".registry.configs."corp.test".tls]
    insecure_skip_verify = true
  [plugins."io.containerd.grpc.v1.cri".registry.configs."corp.test".auth]
    username = "007"
    password = "{a: b"
- '[plugins.cri.registry.mirrors."docker.io"]'
===
` + registry + `configs."corp.test".auth.password={a: b
` + registry + `configs."corp.test".auth.username=007
` + registry + `configs."corp.test".tls.insecure_skip_verify=true
` + registry + `mirrors."localhost:5001".endpoint=["http://kind-registry:5000"]`,
	"a runtime, in both versions and by a JSON patch": `
containerdConfigPatches:
- |-
  version = 2
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.other]
    runtime_type = "io.containerd.runc.v2"
    base_runtime_spec = "/etc/containerd/cri-base.json"
- |-
  version = 3
  [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.newer]
    runtime_type = "io.containerd.runc.v2"
containerdConfigPatchesJSON6902:
- '[{"op": "add", "path": "/plugins/io.containerd.grpc.v1.cri/containerd/runtimes/other/options", "value": {"SystemdCgroup": true}}]'
===
` + runtimes + `other.runtime_type=io.containerd.runc.v2
` + runtimes + `other.options.SystemdCgroup=true
note containerdConfigPatches[1]`,
}

func TestEachFormAsksForItsSettings(t *testing.T) {
	for name, form := range forms {
		file, want, _ := strings.Cut(form, "===")
		for _, file := range []string{file, strings.ReplaceAll(file, "\n", "\r\n")} {
			lines, err := translate(t, file, spec.Start{})
			if got := strings.Join(lines, "\n"); err != nil || got != strings.TrimSpace(want) {
				t.Errorf("%s: %v, got:\n%s", name, err, got)
			}
		}
	}
}

func TestTheVersionOfKubernetesPicksAmongPatches(t *testing.T) {
	file, _, _ := strings.Cut(forms["one patch for each version"], "===")
	if lines, err := translate(t, file, spec.Start{KubernetesVersion: given("", "v1.34.3")}); err != nil || lines[0] != "apiserver.v=3" {
		t.Errorf("got %q, %v", lines, err)
	}
}

func TestPatchesKeepANodesLabelsAndReplaceItsTaints(t *testing.T) {
	start := spec.Start{ByNode: given("", []profile.NodeSettings{{Labels: map[string]string{"a": "1"}, Taints: []string{"own:NoSchedule"}}})}
	lines, err := translate(t, `kubeadmConfigPatches: ["{kind: InitConfiguration, nodeRegistration: {taints: [], kubeletExtraArgs: {node-labels: b=2}}}"]`, start)
	if want := []string{"label 1 a=1", "label 1 b=2"}; err != nil || !slices.Equal(lines, want) {
		t.Errorf("got %q, %v", lines, err)
	}
}

func TestRefusalsNameThePlaceAndAWayOn(t *testing.T) {
	patch := func(kind, fields string) string {
		return fmt.Sprintf("kubeadmConfigPatches: [%q]", "{kind: "+kind+"Configuration, "+fields+"}")
	}
	containerd := func(text string) string { return fmt.Sprintf("containerdConfigPatches: [%q]", text) }
	const first, cri = "kubeadmConfigPatches[0]", `[plugins."io.containerd.grpc.v1.cri".`
	for file, want := range map[string][2]string{
		patch("Cluster", "apiserver: {}"):                                             {first + `: unknown key "apiserver"`, "apiServer?"},
		patch("Cluster", "apiServer: {extraArgs: [v]}"):                               {first + ": apiServer: extraArgs: expected", ""},
		patch("Cluster", "apiServer: {extraArgs: {secure-port: 443}}"):                {"secure-port", "networking.apiServerPort"},
		patch("Cluster", "apiServer: {extraVolumes: [{hostPath: /a, mountPath: b}]}"): {"extraVolumes", "absolute"},
		patch("Cluster", "controllerManager: {extraArgs: {node-cidr-mask-size: 22}}"): {"node-cidr-mask-size", "disableDefaultCNI"},
		patch("Cluster", "etcd: {local: {dataDir: /data}}"):                           {"etcd: local: dataDir", "unsafe-no-fsync"},
		patch("Cluster", "etcd: {external: {endpoints: [a]}}"):                        {"etcd: external", "Leave it out"},
		patch("Cluster", "controlPlaneEndpoint: api.test"):                            {"controlPlaneEndpoint", "certSANs"},
		patch("Cluster", "kubernetesVersion: v1.30.0"):                                {"kubernetesVersion", "--image"},
		patch("Cluster", "dns: {imageTag: v1}"):                                       {"dns: imageTag", "--images"},
		patch("Cluster", "networking: {podSubnet: wide}"):                             {"networking: podSubnet", ""},
		patch("Init", "nodeRegistration: {name: mine}"):                               {"nodeRegistration: name", "labels"},
		patch("Init", "nodeRegistration: {taints: [{key: a, effect: Never}]}"):        {"taints", "NoSchedule"},
		patch("Init", "nodeRegistration: {kubeletExtraArgs: {node-labels: 'a=b/c'}}"): {first + ": node-labels", "letters"},
		patch("Init", "nodeRegistration: {kubeletExtraArgs: {root-dir: /k}}"):         {"kubelet.root-dir", "Leave it out"},
		patch("Init", "skipPhases: [addon/coredns]"):                                  {"addon/coredns", "addons disable coredns"},
		patch("Kubelet", "max-pods: 3"):                                               {`no field "max-pods"`, "maxPods?"},
		patch("KubeProxy", "metricBindAddress: a"):                                    {first, "metricsBindAddress?"},
		`kubeadmConfigPatches: ["a: 1\n b: ["]`:                                       {first + ":2", ""},
		`kubeadmConfigPatches: ["- a"]`:                                               {first + ":1: expected kind", ""},
		`kubeadmConfigPatchesJSON6902: [{patch: "[{op: remove, path: /a/0}]"}]`:       {"JSON6902[0]: dozekube cannot apply remove to /a/0", "by its name"},
		`kubeadmConfigPatchesJSON6902: [{patch: "[{op: move, path: /a, from: /b}]"}]`: {"move", "by its name"},
		`kubeadmConfigPatchesJSON6902: [{patch: "[{op: add}]"}]`:                      {"cannot apply", "by its name"},
		"networking: {kubeProxyMode: userspace}":                                      {"networking.kubeProxyMode", "nftables"},
		"networking: {kubeProxyMode: ipvs}":                                           {"ipset", "Use nftables"},
		patch("KubeProxy", "mode: ipvs"):                                              {first, "Use nftables"},
		"networking: {dnsSearch: [a_b]}":                                              {"networking.dnsSearch", ""},
		"nodes: [{extraMounts: [{containerPath: /etc/kubernetes/pki/ca.key}]}]":       {"nodes[0].extraMounts[0]", "other names"},
		"nodes: [{extraMounts: [{containerPath: /etc/kubernetes/pki/}]}]":             {"nodes[0].extraMounts[0]", "one by one"},
		containerd("\n[a\n"):                                                          {"containerdConfigPatches[0]:2", ""},
		containerd(`root = "/data"`):                                                  {"root cannot be set", "Leave it out"},
		containerd(cri + "containerd]\nsnapshotter = 'native'"):                       {"snapshotter", "Leave it out"},
		containerd(cri + "registry.mirrors.'../x']\nendpoint = ['http://a']"):         {`"../x" is not valid`, "docker.io"},
		containerd(cri + "registry.mirrors.a]\nendpoints = ['http://a']"):             {"endpoints", "endpoint?"},
		containerd(cri + "registry.mirrors.a]\nendpoint = ['http://me:hunter2@b.c']"): {`"b.c" is not valid`, "no user or password"},
		containerd(cri + "registry.configs.a.auth]\npasword = 'hunter2'"):             {"pasword", "password?"},
		containerd(cri + "registry.configs.a.auth]\npassword = hunter2"):              {"containerdConfigPatches[0]:2", ""},
	} {
		_, err := translate(t, file, spec.Start{})
		if err == nil {
			t.Errorf("%s was taken", file)
		} else if f := fault.From(err); f.Kind == fault.Unexpected || !strings.Contains(f.Error(), want[0]) || !strings.Contains(f.NextStep(), want[1]) || strings.Contains(f.Error(), "hunter2") {
			t.Errorf("%s: %v. %s", file, f, f.NextStep())
		}
	}
}
