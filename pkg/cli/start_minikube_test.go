package cli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func requestOf(t *testing.T, flags string) (request spec.Start, notes string) {
	t.Helper()
	a, start := resolvedStart(t, strings.Fields(flags)...)
	var said bytes.Buffer
	a.ui = ui.New(io.Discard, &said)
	request, err := readStartRequest(a, start)
	if err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	return request, said.String()
}

func TestWhatCannotBeHonouredIsRefusedWithAnAlternative(t *testing.T) {
	dir := emptyHome(t)
	for flags, want := range map[string]string{
		"--vm-driver virtualbox":  "--driver=ssh",
		"-d none":                 "--driver=docker",
		"-c cri-o":                "containerd",
		"--cni calico":            "--cni=false",
		"--ha":                    "--nodes",
		"--install-addons=false":  "addons disable",
		"--static-ip 192.168.7.7": "dozekube ip",
		"--wait=everything":       "system_pods",

		"--extra-config=apiserver.Authorization.Mode=RBAC":     "apiserver.authorization-mode?",
		"--extra-config=kubelet.MaxPods=5":                     "kubelet.max-pods?",
		"--extra-config=kublet.v=1":                            "Did you mean kubelet?",
		"--extra-config=kubelet.v":                             "COMPONENT.FLAG=VALUE",
		"--extra-config=apiserver.secure-port=1":               "--apiserver-port",
		"--extra-config=etcd.data-dir=/x":                      "data depend on it",
		"--extra-config=kube-proxy.metrics-bind-address=x":     "metricsBindAddress",
		"--extra-config=kubeadm.pod-network-cidr=10.10.0.0/28": "/8 to /24",

		"--extra-config=kubeadm.pod-network-cidr=10.10.0.0/16 --pod-network-cidr=10.11.0.0/16": "given as both",
		"--ip-family=6": "ipv4, ipv6, dual",

		"--feature-gates=A":                      "NAME=true",
		"--insecure-registry=../x":               "HOST:PORT",
		"--registry-mirror=https://me:pw@a.test": `"a.test" is not valid`,
		"--apiserver-ips=a.test":                 "not an IP address",
		"--apiserver-port=10250":                 "6443",
		"--service-cluster-ip-range=10.0.0.0/8":  "/12 to /27",
		"--dns-domain=a_b":                       "not a DNS name",
	} {
		wantRun(t, "start "+flags, 14, want)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func TestRangesThatDoNotFitTogetherMakeNoProfile(t *testing.T) {
	dir := emptyHome(t)
	for flags, want := range map[string]string{
		"--service-cluster-ip-range=10.244.8.0/24":         "overlaps",
		"--ip-family=ipv6 --pod-network-cidr=10.11.0.0/16": "--ip-family is ipv6",
		"--pod-network-cidr=10.11.0.0/24 --nodes=4":        "room for 3 nodes",
	} {
		wantRun(t, "start "+flags, 14, want)
	}
	if left, _ := os.ReadDir(filepath.Join(dir, "profiles")); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func TestWhatHasNoMeaningGetsOneLine(t *testing.T) {
	emptyHome(t)
	for flags, want := range map[string]string{
		"--disk-size=40GB":           "--disk-size has no effect",
		"-b kubeadm":                 "--bootstrapper has no effect",
		"--preload=false":            "--preload has no effect",
		"--container-runtime=docker": "docker-env",
		"--cni=bridge":               "built-in",
		"--extra-config=kubeadm.ignore-preflight-errors=NumCPU": "kubeadm.ignore-preflight-errors has no effect",
	} {
		if _, notes := requestOf(t, flags); !strings.Contains(notes, want) || strings.Count(notes, "\n") != 1 {
			t.Errorf("%s: got %q", flags, notes)
		}
	}
	if _, notes := requestOf(t, "--embed-certs --install-addons=true --ha=false -o text --cpus max -m no-limit"); notes != "" {
		t.Errorf("got %q", notes)
	}
	wantRun(t, "config set WantReportErrorPrompt false", 0, "has no effect")
	wantRun(t, "config set disk-size 40g", 0, "has no effect")
	wantRun(t, "config unset disk-size", 0, "")
	wantRun(t, "config set rootless true", 0, "has no effect")
	wantRun(t, "config set ha true", 14, "--nodes")
	wantRun(t, "config view -o json", 0, "{}")
}

func TestMinikubesSpellingsFillTheRequest(t *testing.T) {
	emptyHome(t)
	wantRun(t, "config set vm-driver podman", 0, "default for driver")
	wantRun(t, "config set extra-config apiserver.enable-admission-plugins=A,B,kubelet.v=2", 0, "")
	request, _ := requestOf(t, "--listen-address 127.0.0.2 --ports 80:80,127.0.0.3:81:81 --image-mirror-country cn --apiserver-name A.test.")
	p, err := request.NewProfile("x")
	if err != nil || p.Driver != profile.Podman || p.Tuning.ImageRepository != chinaRepository ||
		!slices.Equal(p.Tuning.ExtraConfig, []string{"apiserver.enable-admission-plugins=A,B", "kubelet.v=2"}) ||
		!slices.Equal(p.Tuning.APIServerNames, []string{"a.test"}) ||
		!slices.Equal(p.Ports, []string{"127.0.0.2:80:80/tcp", "127.0.0.3:81:81/tcp"}) {
		t.Fatalf("%+v, %v", p, err)
	}
	request, _ = requestOf(t, "--extra-config= --apiserver-names= --image-repository=")
	if err := request.Update(p); err != nil || p.Tuning.ExtraConfig != nil || p.Tuning.APIServerNames != nil || p.Tuning.ImageRepository != "" {
		t.Errorf("empty flags left %+v, %v", p.Tuning, err)
	}
	t.Setenv("MINIKUBE_VM_DRIVER", "docker")
	if request, _ = requestOf(t, ""); request.Driver.Value != profile.Docker {
		t.Errorf("got %+v", request.Driver)
	}
}

func TestMinikubesFlagsComeLastInHelp(t *testing.T) {
	start, _, _ := newRootCmd(newApp(nil, nil, nil)).Find([]string{"start"})
	first, last, _ := strings.Cut(helpText(start, 0), "Global flags:")
	if strings.Contains(first, "--extra-config") || !strings.Contains(last, "--extra-config") || strings.Contains(first+last, "--disk-size") {
		t.Error(first, last)
	}
}
