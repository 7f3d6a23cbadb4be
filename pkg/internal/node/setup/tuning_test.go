package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestUsersFlagsTakeThePlaceOfOurs(t *testing.T) {
	for _, c := range []struct{ given, want, gone string }{
		{"authorization-mode=RBAC", `"--authorization-mode=Node,RBAC"`, "  --authorization-mode"},
		{"authorization-mode=AlwaysAllow", `"--authorization-mode=AlwaysAllow"`, "Node,"},
		{"authorization-config=/a", `"--authorization-config=/a"`, "authorization-mode"},
		{"enable-admission-plugins=A,B", `"--enable-admission-plugins=NodeRestriction"`, "  --enable-admission"},
		{"disable-admission-plugins=NodeRestriction", "--disable-admission", "--enable-admission"},
		{"oidc-client-id=x", `"--anonymous-auth=false"`, "authentication-config"},
		{"anonymous-auth=true", `"--anonymous-auth=true"`, "authentication-config"},
		{"authentication-config=/mine", "=/mine", "authentication.yaml"},
		{"service-account-signing-key-file=/k", "=/k\"\n\n[Install]", "service-account.key"},
		{`v=$HOME %h "x" \`, `"--v=$$HOME %%h \"x\" \\"`, "--v=$H"},
	} {
		got := tunedFilesOf(t, 0, plainHost, profile.Tuning{ExtraConfig: []string{"apiserver." + c.given, "kubelet.max-pods=1"}})[APIServer].Data
		if text := string(got); !strings.Contains(text, c.want) || strings.Contains(text, c.gone) || strings.Contains(text, "max-pods") {
			t.Errorf("%s: want %s and no %s in:\n%s", c.given, c.want, c.gone, text)
		}
	}
}

func TestEveryComponentButEtcdGetsTheFeatureGates(t *testing.T) {
	gated := tunedFilesOf(t, 0, plainHost, profile.Tuning{FeatureGates: []string{"A=true", "B=false"}})
	for unit := range componentOf {
		got := gated[unit].Data
		if has := strings.Contains(string(got), " \\\n  \"--feature-gates=A=true,B=false\"\n\n[Install]"); has == (unit == etcd) {
			t.Errorf("%s:\n%s", unit, got)
		}
	}
	text := tunedFilesOf(t, 0, plainHost, profile.Tuning{
		FeatureGates: []string{"A=true"}, ExtraConfig: []string{"kube-proxy.metricsBindAddress=0.0.0.0:10249", "kube-proxy.conntrack.min=7"},
	})["kube-proxy.yaml"].Data
	var got struct {
		FeatureGates       map[string]bool
		MetricsBindAddress string
		Conntrack          map[string]any
	}
	if yaml.Unmarshal(text, &got) != nil || !got.FeatureGates["A"] || got.MetricsBindAddress != "0.0.0.0:10249" ||
		got.Conntrack["min"] != 7.0 || got.Conntrack["maxPerCore"] != 0.0 {
		t.Errorf("%s", text)
	}
}

func TestRegistryFiles(t *testing.T) {
	got := map[string]string{}
	for _, f := range registryFiles(&profile.Profile{
		Nodes: []profile.Node{{IP: "192.168.200.2", HostIP: "192.168.200.1"}},
		Tuning: profile.Tuning{
			InsecureRegistries: []string{"corp.test:5001", "192.168.200.0/31", "localhost:5000"},
			RegistryMirrors:    []string{"https://corp.test:5001", "https://b.test"},
			ImageRepository:    "c.test/k8s",
		},
	}, tuning{}) {
		got[filepath.Base(filepath.Dir(f.Path))] = string(f.Data)
	}
	for registry, want := range map[string]string{
		"corp.test:5001":     `[host."http://corp.test:5001"]`,
		"192.168.200.1:5000": `[host."http://192.168.200.1:5000"]`,
		"docker.io":          "5001\"]\n  skip_verify = true\n  override_path = false\n[host.\"https://b.test\"]\n  skip_verify = false",
		"registry.k8s.io":    "[host.\"https://c.test/v2/k8s\"]\n  skip_verify = false\n  override_path = true",
	} {
		if !strings.Contains(got[registry], want) {
			t.Errorf("%s: want %s in:\n%s", registry, want, got[registry])
		}
	}
	if got["localhost:5000"]+got["192.168.200.2"] != "" {
		t.Errorf("too many registries: %v", got)
	}
}

func TestOnlyWhatLiesBeyondALimitIsReserved(t *testing.T) {
	machine := resources{CPUs: 8, MemoryKiB: 16 << 20}
	for want, p := range map[resources]*profile.Profile{{}: {CPUs: 9}, {6, 0}: {CPUs: 2}, {0, 13 << 20}: {MemoryMiB: 3 << 10}} {
		if got := machine.beyond(p); got != want {
			t.Errorf("%d CPUs and %d MiB: got %v, want %v", p.CPUs, p.MemoryMiB, got, want)
		}
	}
}

func TestUserFiles(t *testing.T) {
	dirs := home.Dirs{Home: t.TempDir()}
	write := func(name string) {
		t.Helper()
		name = filepath.Join(dirs.Files(), name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil || os.WriteFile(name, nil, 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	write("etc/audit.yaml")
	write("etc/.DS_Store")
	p := &profile.Profile{Driver: profile.SSH, Tuning: profile.Tuning{ExtraConfig: []string{"apiserver.audit-policy-file=/etc/audit.yaml"}}}
	set, err := UserFiles(dirs, p)
	if err != nil || set.Replace || len(set.Files) != 1 || set.Files[0].Path != "/etc/audit.yaml" || !slices.Equal(set.Files[0].Restart, []string{APIServer}) {
		t.Fatalf("%+v, %v", set, err)
	}
	for i := range maxUserFiles {
		write(strings.Repeat("x", i+1))
	}
	if _, err := UserFiles(dirs, p); !fault.Is(err, fault.BadFile) {
		t.Errorf("too many files gave %v", err)
	}
}

func TestEtcdsSocketGivesWayToTheUsersFlags(t *testing.T) {
	const socket = "unix:///run/dozekube-etcd/etcd.sock"
	for given, want := range map[string]bool{
		"etcd.quota-backend-bytes=1": true, "apiserver.etcd-prefix=/x": true,
		"etcd.listen-client-urls=https://0.0.0.0:2379": false, "apiserver.etcd-servers=https://127.0.0.1:2379": false, "apiserver.etcd-cafile=/ca": false,
	} {
		files := tunedFilesOf(t, 0, plainHost, profile.Tuning{ExtraConfig: []string{given}})
		server, client := string(files[etcd].Data), string(files[APIServer].Data)
		if strings.Contains(server, ":2379,"+socket) != want || strings.Contains(client, "="+socket) != want || strings.Contains(client, "etcd-certfile") == want {
			t.Errorf("%s: want the socket: %v\n%s\n%s", given, want, server, client)
		}
	}
}

func TestEarlyDNSIsForOneContainerWithKubeProxysRules(t *testing.T) {
	for name, change := range map[string]func(*profile.Profile){
		"":             func(*profile.Profile) {},
		"an SSH host":  func(p *profile.Profile) { p.Driver = profile.SSH },
		"an own CNI":   func(p *profile.Profile) { p.OwnCNI = true },
		"another mode": func(p *profile.Profile) { p.Tuning.ExtraConfig = []string{"kube-proxy.mode=nftables"} },
		"two nodes": func(p *profile.Profile) {
			p.Nodes = append(p.Nodes, profile.Node{Name: "b", Index: 1, IP: "192.168.60.3"})
		},
	} {
		p := &profile.Profile{Name: "a", Driver: profile.Podman, Nodes: []profile.Node{{Name: "a", Role: profile.ControlPlane, IP: "192.168.60.2"}}}
		change(p)
		if unit, has := profileFiles(t, p, 0, plainHost)[earlyDNS]; has != (name == "") || has && !strings.Contains(string(unit.Data), " 10.96.0.10 cluster.local\n") {
			t.Errorf("%q: got %v\n%s", name, has, unit.Data)
		}
	}
}
