package setup

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const registryKey = `containerd.plugins."` + spec.CRIPlugin + `".registry.`

func TestFieldsReachTheKubeletOfTheirNode(t *testing.T) {
	tuned := profile.Tuning{ExtraConfig: []string{"kubelet@2.maxPods=7", "kubelet.maxPods=9", `kubelet.evictionHard."nodefs.available"=null`, "kubelet@2.v=4"}}
	for index, want := range []string{"9 3 false", "7 3 true"} {
		files := tunedFilesOf(t, index, plainHost, tuned)
		var config struct {
			MaxPods      int
			EvictionHard map[string]string
		}
		err, unit := yaml.Unmarshal(files["kubelet.yaml"].Data, &config), string(files[Kubelet].Data)
		if got := fmt.Sprint(config.MaxPods, len(config.EvictionHard), strings.Contains(unit, "--v=4")); err != nil || got != want || strings.Contains(unit, "maxPods") {
			t.Errorf("node %d: got %s, %v, want %s", index, got, err, want)
		}
	}
}

func TestContainerdGetsItsFieldsButNoMirrors(t *testing.T) {
	file := tunedFilesOf(t, 0, plainHost, profile.Tuning{ExtraConfig: []string{
		registryKey + "config_path=/mine", registryKey + "mirrors.a.endpoint=[b]", registryKey + "configs.a.tls.ca_file=/ca", registryKey + "configs.a.auth.password=1",
		"containerd.oom_score=5", `containerd.plugins."io.containerd.nri.v1.nri".disable=false`,
	}})["containerd.toml"]
	var config table
	if err := toml.Unmarshal(file.Data, &config); err != nil || !file.Secret || file.Mode != 0o600 {
		t.Fatalf("%v, in %+v", err, file)
	}
	got := fmt.Sprintf("%v %#v %v", config.get("plugins", spec.ImagesPlugin, "registry"), config["oom_score"], config["disabled_plugins"])
	if want := "map[config_path:/mine:/etc/containerd/certs.d:/etc/dozekube/certs.d configs:map[a:map[auth:map[password:1]]]] 5 [io.containerd.internal.v1.opt]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestMirrorsBecomeHostsFiles(t *testing.T) {
	tuned, err := tuningOf(&profile.Profile{Tuning: profile.Tuning{ExtraConfig: []string{
		registryKey + `mirrors."localhost:5001".endpoint=["http://cache:5000/", "corp.test/v2/copies"]`, registryKey + `mirrors."*".endpoint=localhost:7000`,
		registryKey + `configs."corp.test".tls.ca_file=/ca`, registryKey + `configs."corp.test".tls.cert_file=/c`, registryKey + `configs."corp.test".tls.key_file=/k`,
	}}}, profile.Node{})
	const pull, secure = "  capabilities = [\"pull\", \"resolve\"]\n  override_path = ", "  ca = \"/ca\"\n  client = [[\"/c\", \"/k\"]]\n"
	const fallback = "[host.\"http://localhost:7000\"]\n" + pull + "false\n"
	want := map[string]string{
		"localhost:5001": "[host.\"http://cache:5000\"]\n" + pull + "false\n[host.\"https://corp.test/v2/copies\"]\n" + pull + "true\n" + secure,
		"_default":       fallback, "corp.test": secure + fallback,
	}
	if got := tuned.mirrorHosts(); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestVolumesAreForTheirComponentAlone(t *testing.T) {
	files := tunedFilesOf(t, 0, plainHost, profile.Tuning{ExtraConfig: []string{"apiserver.extra-volume=/mnt/50% a:/policy:ro", "apiserver.extra-volume=/logs:/logs"}})
	unit := string(files[APIServer].Data)
	if !strings.Contains(unit, "\nBindReadOnlyPaths=\"/mnt/50%% a\":\"/policy\"\n") || strings.Contains(unit, "/logs") || strings.Contains(string(files[scheduler].Data), "Bind") {
		t.Errorf("got:\n%s", unit)
	}
}

func TestATrialWaitsForContainerdAndForNoAbsentProxy(t *testing.T) {
	tuned := profile.Tuning{ExtraConfig: []string{"kube-proxy.mode=none", "kubelet.healthzPort=9", "containerd.oom_score=1"}}
	probes, err := Probes(&profile.Profile{Tuning: tuned}, profile.Node{Role: profile.Worker})
	unit := string(tunedFilesOf(t, 0, plainHost, tuned)[kubeProxy].Data)
	if err != nil || !slices.Equal(probes, []Probe{{containerd, ""}, {Kubelet, "http://127.0.0.1:9/healthz"}}) || strings.Contains(unit, "--config") {
		t.Errorf("got %v, %v, and:\n%s", probes, err, unit)
	}
}

func TestKubeadmsPaths(t *testing.T) {
	store := pki.NewStore(t.TempDir())
	filesOf := func(p profile.Profile, role profile.Role) (map[string]fileset.File, string) {
		p.Nodes = []profile.Node{{Name: "a", Role: role, IP: "192.168.60.2"}}
		n := Node{Node: p.Nodes[0], Profile: &p, PKI: store}
		credentials, err := n.credentialFiles()
		copies, copyErr := n.kubeadmFiles(credentials)
		if err != nil || copyErr != nil {
			t.Fatal(err, copyErr)
		}
		byName, names := map[string]fileset.File{}, []string{}
		for _, f := range copies {
			name := strings.TrimPrefix(f.Path, kubeadmDir+"/")
			if byName[name], names = f, append(names, name); !f.Optional || strings.Contains(string(f.Data), "PRIVATE KEY") && f.Mode != 0o600 {
				t.Errorf("%s has mode %v, and is optional: %v", name, f.Mode, f.Optional)
			}
		}
		return byName, strings.Join(names, " ")
	}
	files, names := filesOf(profile.Profile{}, profile.ControlPlane)
	for _, name := range strings.Fields("ca.crt ca.key sa.key apiserver.crt front-proxy-ca.crt front-proxy-client.key etcd/ca.crt etcd/server.key etcd/healthcheck-client.crt") {
		if files["pki/"+name].Data == nil {
			t.Errorf("no %s among %s", name, names)
		}
	}
	private, _ := pem.Decode(files["pki/sa.key"].Data)
	public, _ := pem.Decode(files["pki/sa.pub"].Data)
	key, err := x509.ParseECPrivateKey(private.Bytes)
	if parsed, publicErr := x509.ParsePKIXPublicKey(public.Bytes); err != nil || publicErr != nil || !key.PublicKey.Equal(parsed) {
		t.Errorf("sa.pub is not of sa.key: %v, %v", err, publicErr)
	}
	if _, names := filesOf(profile.Profile{}, profile.Worker); names != "pki/ca.crt kubelet.conf" {
		t.Errorf("a worker has %s", names)
	}
	if _, names := filesOf(profile.Profile{Mounts: []string{"/home/me:/etc/kubernetes/pki"}}, profile.ControlPlane); strings.Contains(names, "pki") {
		t.Errorf("the user's folder gets %s", names)
	}
	if _, names := filesOf(profile.Profile{Driver: profile.SSH}, profile.ControlPlane); names != "" {
		t.Errorf("the user's host gets %s", names)
	}
}
