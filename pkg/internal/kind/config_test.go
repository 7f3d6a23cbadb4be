package kind

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const head = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"

// translate gives the profile that a file asks for, and the notes.
func translate(t *testing.T, text string) (*profile.Profile, string, error) {
	t.Helper()
	file, err := readConfig(t.Context(), "-", strings.NewReader(text))
	if err != nil {
		return nil, "", err
	}
	request := spec.Start{
		Names: spec.Names{NodePrefix: given("", "dev")},
		// The user's defaults for their other clusters.
		Nodes: spec.Given[int]{Value: 7, Source: spec.FromVariable}, Ports: spec.Given[[]string]{Value: []string{"80:80"}, Source: spec.FromConfig},
	}
	if err := chooseVersion(&request, "", file); err != nil {
		return nil, "", err
	}
	notes, err := file.apply(&request)
	if err != nil {
		return nil, "", err
	}
	p, err := request.NewProfile("dev")
	return p, fmt.Sprint(notes), err
}

func TestAnEmptyFileGivesKindsDefaults(t *testing.T) {
	p, notes, err := translate(t, head)
	if err != nil {
		t.Fatal(err)
	}
	n := p.Network()
	if got := fmt.Sprint(cluster{p}.nodes(), " ", n.PodCIDR, n.ServiceCIDR, n.APIPort, p.ByNode, p.Ports, notes); got != "[dev-control-plane] 10.244.0.0/16 10.96.0.0/16 6443 map[] [][]" {
		t.Errorf("got %s", got)
	}
}

func TestNodesKeepTheirOwnSettings(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	text := head + `
nodes:
  - role: worker
    image: mirror.example.test/kindest/node:v1.33.4
    labels: {fast: true, tier: 1}
    extraMounts: [{hostPath: ./images, containerPath: /images, readOnly: true, selinuxRelabel: true, propagation: HostToContainer}]
  - extraPortMappings: [{containerPort: 80, hostPort: 80}, {containerPort: 53, hostPort: -1, protocol: udp, listenAddress: "::1"}]
  - role: worker
`
	// As Windows saves it.
	for _, saved := range []string{text, "\uFEFF\r\n" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n"} {
		p, notes, err := translate(t, saved)
		if err != nil {
			t.Fatal(err)
		}
		want := map[int]profile.NodeSettings{
			0: {Taints: []string{controlPlaneTaint}, Ports: []string{"0.0.0.0:80:80/tcp", "[::1]:0:53/udp"}},
			1: {Labels: map[string]string{"fast": "true", "tier": "1"}, Mounts: []string{filepath.Join(dir, "images") + ":/images:ro,rslave"}},
		}
		if nodes := fmt.Sprint(cluster{p}.nodes()); !reflect.DeepEqual(p.ByNode, want) || nodes != "[dev-control-plane dev-worker dev-worker2]" || p.KubernetesVersion != "v1.33.4" {
			t.Errorf("got %s of %s with %+v", nodes, p.KubernetesVersion, p.ByNode)
		}
		if !strings.Contains(notes, "published on 0.0.0.0.") {
			t.Errorf("the notes are %s", notes)
		}
	}
}

func TestNetworking(t *testing.T) {
	for keys, want := range map[string]string{
		"ipFamily: ipv6": "fd00:10:244::/56 fd00:10:96::/112 false 0 ",
		"ipFamily: dual": "10.244.0.0/16,fd00:10:244::/56 10.96.0.0/16,fd00:10:96::/112 false 0 ",
		"podSubnet: 192.168.0.0/16, disableDefaultCNI: true": "192.168.0.0/16 10.96.0.0/16 true 0 ",
		"apiServerAddress: 192.0.2.7, apiServerPort: 7443":   "10.244.0.0/16 10.96.0.0/16 false 7443 192.0.2.7:7443",
	} {
		p, _, err := translate(t, head+"networking: {"+keys+"}")
		if err != nil {
			t.Fatal(err)
		}
		p.Published = map[int]int{apiPort: p.Tuning.APIHostPort}
		if got := fmt.Sprint(p.Network().PodCIDR, p.Network().ServiceCIDR, p.OwnCNI, p.Tuning.APIHostPort, " ", cluster{p}.apiAddress(false)); got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestWhatCannotBeHonouredNamesItsPlaceAndAWayOut(t *testing.T) {
	for text, want := range map[string][2]string{
		"": {"stdin:", "two lines"},
		"kind: Cluster\napiVersion: kind.sigs.k8s.io/v1alpha3": {"v1alpha4", "two lines"},
		head + "node: []":                   {"stdin:3", "nodes"},
		head + "nodes: [{role: master}]":    {"nodes[0].role", "control-plane, worker"},
		head + "nodes: [{role: worker}]":    {"has 0", "role control-plane"},
		head + "nodes: [{}, {}, {}]":        {"has 3", "role worker"},
		head + "nodes: [{image: 'own:1'}]":  {"nodes[0].image", "--image kindest/node:v1."},
		head + "networking: {ipFamily: v6}": {"networking.ipFamily", "ipv4, ipv6, dual"},

		head + "nodes: [{image: 'kindest/node:v1.99.0'}]":                                                    {"v1.99.0", "nearest that works is kindest/node:v1."},
		head + "nodes: [{image: 'kindest/node:v1.34.0-rc.1'}]":                                               {"vX.Y.Z", "--image"},
		head + "nodes: [{image: 'kindest/node:v1.33.4'}, {role: worker, image: 'kindest/node:v1.32.3'}]":     {"nodes[1].image", "same image"},
		head + "nodes: [{extraPortMappings: [{containerPort: 9, protocol: SCTP}]}]":                          {"extraPortMappings[0]", "TCP or UDP"},
		head + "nodes: [{extraPortMappings: [{hostPort: 80}]}]":                                              {"extraPortMappings[0]", "containerPort"},
		head + "nodes: [{extraMounts: [{hostPath: ., containerPath: /x, propagation: Bidirectional}]}]":      {"extraMounts[0]", "HostToContainer"},
		head + "nodes: [{extraMounts: [{hostPath: ./missing.yaml, containerPath: /etc/kubernetes/x.yaml}]}]": {"missing.yaml", "again"},
	} {
		_, _, err := translate(t, text)
		if err == nil || !strings.Contains(err.Error(), want[0]) || !strings.Contains(fault.From(err).NextStep(), want[1]) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestOnlyTheUsersOwnFoldersAreMade(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	system := filepath.Join(filepath.VolumeName(dir)+string(filepath.Separator), "dozekube-absent", "zoneinfo")
	for path, made := range map[string]bool{"data/db": true, ".cache": true, "audit.yaml": false, "docker.sock": false, system: false} {
		makeMissingFolder(path)
		if _, err := os.Stat(path); (err == nil) != made {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestEveryNameGetsAProfileOfItsOwn(t *testing.T) {
	home := census{profiles: []string{"taken", "kind-a-b"}}
	for name, want := range map[string]string{
		"dev": "dev", "taken": "kind-taken", "1": "kind-1", "list": "kind-list", "k8s-1.33": "kind-k8s-1-33", "a.b": "kind-a-b-2", "x-m02": "kind-x-m02-2",
		strings.Repeat("a.", 24) + "a": "kind-" + strings.Repeat("a-", 17) + "a",
	} {
		if got := home.freeProfile(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
