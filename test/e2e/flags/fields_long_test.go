//go:build unix && long

package flags

import (
	"errors"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const registries = `--extra-config=containerd.plugins."io.containerd.grpc.v1.cri".registry.`

// TestLongFieldsOfConfigurations changes a cluster of the last release, whose node has no file of kubeadm's but one of the user's.
func TestLongFieldsOfConfigurations(t *testing.T) {
	h := harness.New(t)
	old := h.With(t)
	old.Binary = harness.Released(t, "3b77749")
	old.Start()
	old.SSH("mkdir -p /etc/kubernetes/pki && echo mine >/etc/kubernetes/pki/apiserver.crt")
	inNode := func(t *testing.T, command ...string) string {
		return harness.Engine(t, append([]string{"exec", h.Profile}, command...)...)
	}
	registry := h.Registry()
	push := func(ref string) v1.Image {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
		check(t, err)
		image, err = mutate.AppendLayers(image, harness.NoiseLayer(t, filepath.Base(ref), 1<<16))
		check(t, err)
		registry.Push(ref, image)
		return image
	}
	mirror := registries + `mirrors."old.test".endpoint=[http://` + registry.Host + "]"

	h.Step("a taken-over node has kubeadm's files, and takes a registry's at once", func(t *testing.T, h *harness.H) {
		start(h)
		contains(t, inNode(t, "cat", "/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/pki/sa.pub"), "mine\n-----BEGIN PUBLIC KEY")
		contains(t, inNode(t, "kubectl", "get", "nodes"), h.Profile)
		image := push("app:1")
		inNode(t, "sh", "-c", `mkdir -p /etc/containerd/certs.d/own.test && echo '[host."http://`+registry.Host+`"]' >/etc/containerd/certs.d/own.test/hosts.toml`)
		inNode(t, "crictl", "pull", "own.test/app:1")
		contains(t, inNode(t, "ctr", "-n", "k8s.io", "images", "ls"), "own.test/app:1")
		if registry.LayerBytes(image) == 0 {
			t.Error("the registry has served nothing")
		}
	})
	h.Step("that file outlasts the container, beside a mirror, a login and the store of layers", func(t *testing.T, h *harness.H) {
		own := filepath.Join(h.Dir, "ca.key")
		write(t, own, "mounted")
		login := registries + `configs."` + registry.Host + `".auth.`
		said := start(h, "--mount-string", own+":/etc/kubernetes/pki/ca.key:ro", "--dns-search=corp.test,lab.test", "--extra-config=kubelet.maxPods=60", "--extra-config=kubelet@1.maxPods=33",
			"--extra-config=kube-proxy.mode=nftables", mirror, login+"username="+harness.RegistryUser, login+"password="+harness.RegistryPassword)
		contains(t, said, "new container")
		contains(t, inNode(t, "cat", "/etc/kubernetes/pki/ca.key"), "mounted")
		image := push("private/app:2")
		for range 2 {
			inNode(t, "crictl", "pull", "own.test/private/app:2")
			inNode(t, "crictl", "rmi", "own.test/private/app:2")
			harness.Eventually(t, "containerd to drop the layer", func() error {
				layers, _ := image.Layers()
				digest, _ := layers[0].Digest()
				return h.TrySSH("", "! ctr -n k8s.io content ls -q | grep -q "+digest.Hex).Err()
			})
		}
		if served := registry.LayerBytes(image); served < 1<<16 || served > 1<<17 {
			t.Errorf("the registry has served %d bytes for two pulls", served)
		}
		inNode(t, "crictl", "pull", "old.test/private/app:2")
	})
	h.Step("the other settings hold, and a stop loses none", func(t *testing.T, h *harness.H) {
		h.Must("stop")
		start(h)
		inNode(t, "crictl", "pull", "own.test/app:1")
		awaitNode(h, "{.status.capacity.pods}", "33")
		contains(t, h.SSH("nft list tables; grep ^search /etc/resolv.conf"), "kube-proxy", "search corp.test lab.test\n")
		h.LoadBusybox()
		h.RunPod("client", "sleep 9999")
		contains(t, h.InPod("client", "cat /etc/resolv.conf; nslookup kubernetes.default.svc.cluster.local."), "cluster.local corp.test lab.test\n", "10.96.0.1")
	})
	h.Step("the export asks for the same, and holds no password", func(t *testing.T, h *harness.H) {
		exported, file := h.Must("profile", "export"), filepath.Join(t.TempDir(), "cluster.yaml")
		_, variable, _ := strings.Cut(exported, "fromEnv: ")
		if write(t, file, exported); strings.Contains(exported+h.Must("logs"), "="+harness.RegistryPassword) || variable == "" {
			t.Fatalf("the export is:\n%s", exported)
		}
		before := load(h)
		again := h.Command("start", "-f", file)
		again.Env = append(again.Env, strings.Fields(variable)[0]+"="+harness.RegistryPassword)
		if r := harness.Finish(again); r.Code != 0 || string(load(h).Tuning) != string(before.Tuning) {
			t.Errorf("%s became %s after %s", before.Tuning, load(h).Tuning, r)
		}
	})
}

func TestLongFieldsThatAreTakenBack(t *testing.T) {
	h := harness.New(t)
	h.Start("--extra-config=kube-proxy.mode=nftables", registries+`mirrors."old.test".endpoint=mirror.test`, "--dns-search=corp.test")
	const traces = "nft list tables; ps -e -o comm; ls /etc/dozekube/certs.d; cat /etc/resolv.conf /etc/dozekube/resolv.conf; true"
	contains(t, h.SSH(traces), "table ip kube-proxy", "old.test", "corp.test")

	h.Step("a setting that containerd refuses is undone", func(_ *testing.T, h *harness.H) {
		isRolledBack(h, 80, `--extra-config=containerd.plugins.cri.containerd.default_runtime_name=absent`, "containerd.service", "absent")
	})
	h.Step("kube-proxy goes with its rules, and comes back", func(t *testing.T, h *harness.H) {
		contains(t, start(h, "--extra-config=kube-proxy.mode=none", "--dns-search="), "in place of kube-proxy")
		harness.Eventually(t, "the settings to go", func() error {
			if text := h.SSH(traces); regexp.MustCompile(`kube-proxy|old\.test|corp\.test`).MatchString(text) {
				return errors.New(text)
			}
			return nil
		})
		start(h, "--extra-config=")
		h.SSH("curl -fsk -m 60 https://10.96.0.1/livez")
	})
}
