package setup

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
	"sigs.k8s.io/yaml"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/parts/bundle"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/pki"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// filesOf renders a node of a two-node cluster, and returns its files by base name.
func filesOf(t *testing.T, index int, h host) map[string]fileset.File {
	t.Helper()
	return tunedFilesOf(t, index, h, profile.Tuning{})
}

func tunedFilesOf(t *testing.T, index int, h host, tuning profile.Tuning) map[string]fileset.File {
	t.Helper()
	p := &profile.Profile{Name: "123", Tuning: tuning, Nodes: []profile.Node{
		{Name: "123", Role: profile.ControlPlane, IP: "192.168.60.2"},
		{Name: "123-m02", Role: profile.Worker, Index: 1, IP: "192.168.60.3"},
	}}
	return profileFiles(t, p, index, h)
}

func profileFiles(t *testing.T, p *profile.Profile, index int, h host) map[string]fileset.File {
	t.Helper()
	parts := []bundle.Part{{NodePath: layout.BinDir + "/etcd"}, {NodePath: layout.BinDir + "/kubelet"}}
	set, err := Node{
		Node: p.Nodes[index], Profile: p, Dirs: home.Dirs{Home: t.TempDir()}, PKI: pki.NewStore(t.TempDir()), APIHost: "127.0.0.1", Parts: parts,
	}.fileSet(h)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]fileset.File{}
	for _, f := range set.Files {
		files[path.Base(f.Path)] = f
	}
	return files
}

var plainHost = host{OpenFiles: 1 << 20, Interface: "eth0", MTU: 1500, ResolvConf: "/etc/resolv.conf"}

func TestEveryRenderedFileParses(t *testing.T) {
	restricted := plainHost
	restricted.Restricted = true
	for _, h := range []host{plainHost, restricted} {
		files := filesOf(t, 0, h)
		for name, f := range files {
			var err error
			switch path.Ext(name) {
			case ".service", ".slice", ".target":
				_, err = unit.DeserializeOptions(strings.NewReader(string(f.Data)))
			case ".yaml", ".kubeconfig":
				err = yaml.UnmarshalStrict(f.Data, &map[string]any{})
			case ".conflist":
				err = json.Unmarshal(f.Data, &map[string]any{})
			}
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if lowers := strings.Contains(string(files[containerd].Data), "OOMScoreAdjust"); lowers == h.Restricted {
			t.Errorf("restricted is %v, and containerd lowers its OOM score: %v", h.Restricted, lowers)
		}
		var proxy struct{ HostnameOverride any }
		if _ = yaml.Unmarshal(files["kube-proxy.yaml"].Data, &proxy); proxy.HostnameOverride != "123" {
			t.Errorf("a name of digits became %#v", proxy.HostnameOverride)
		}
	}
}

func TestWorkerGetsOnlyItsOwnSecrets(t *testing.T) {
	files := filesOf(t, 1, plainHost)
	var secrets []string
	for name, f := range files {
		if f.Secret {
			secrets = append(secrets, name)
		} else if strings.Contains(string(f.Data), "PRIVATE KEY") {
			t.Errorf("%s holds a key and is not marked secret", name)
		}
	}
	slices.Sort(secrets)
	if want := []string{"containerd.env", "kube-proxy.kubeconfig", "kubelet.conf", "kubelet.key", "kubelet.kubeconfig"}; !slices.Equal(secrets, want) {
		t.Errorf("got %q, want %q", secrets, want)
	}
	if _, ok := files["etcd"]; ok || !slices.Equal(files["kubelet"].Restart, []string{Kubelet}) {
		t.Errorf("wrong programs: %v", files)
	}
	if route := "10.244.0.0/24 via 192.168.60.2"; !strings.Contains(string(files["network"].Data), route) {
		t.Errorf("no route %s", route)
	}
}

func TestParseHost(t *testing.T) {
	for line, want := range map[string]host{
		"000001ffffffffff 4294967295 1073741816 eth0 1500 /r 8 1024 false": {false, 1 << 20, "eth0", 1500, "/r", resources{8, 1024}, false},
		"000001fffeffffff 4294967295 20000 eth0 1400 /r 8 1024 false":      {true, 20000, "eth0", 1400, "/r", resources{8, 1024}, false},
		"000001ffffffffff 65536 unlimited en$0 9000 /r 8 1024 true":        {true, 1 << 20, "'en$0'", 9000, "/r", resources{8, 1024}, true},
	} {
		if got, err := parseHost(line); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
	if _, err := parseHost("Welcome"); err == nil {
		t.Error("noise was accepted")
	}
}

func TestEnvironmentFileKeepsText(t *testing.T) {
	got := string(environmentFile([]string{`HTTP_PROXY=http://me:a"b$c\d=e@proxy`}))
	if want := `HTTP_PROXY="http://me:a\"b\$c\\d=e@proxy"` + "\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestOnlyCgroupV1GetsAnchors(t *testing.T) {
	const anchor = "kubepods-burstable-anchor.slice"
	h := plainHost
	for _, h.CgroupV1 = range []bool{false, true} {
		files := filesOf(t, 1, h)
		_, rendered := files[anchor]
		if wanted := strings.Contains(string(files[Kubelet].Data), "\nWants="+anchor+"\n"); rendered != h.CgroupV1 || wanted != h.CgroupV1 {
			t.Errorf("cgroup v1 is %v, but the anchor is rendered: %v, and wanted: %v", h.CgroupV1, rendered, wanted)
		}
	}
}

// Pods would inherit the runtime's slack.
func TestOnlyKubernetesGetsTimerSlack(t *testing.T) {
	files := filesOf(t, 0, plainHost)
	for unit, want := range map[string]bool{APIServer: true, etcd: true, Kubelet: true, containerd: false} {
		if got := strings.Contains(string(files[unit].Data), "TimerSlackNSec="); got != want {
			t.Errorf("%s has timer slack: %v", unit, got)
		}
	}
}
