package spec

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const oldCRI, images = `containerd.plugins."` + CRIPlugin + `".`, `containerd.plugins."` + ImagesPlugin + `".`

func TestExtrasHaveOneSpelling(t *testing.T) {
	const runtime = `containerd.plugins."` + RuntimePlugin + `".`
	for text, want := range map[string]string{
		`Kubelet@2.--v=3`: `kubelet@2.v=3`,
		`kubelet."evictionHard"."memory.available"=1Gi`:    `kubelet.evictionHard."memory.available"=1Gi`,
		oldCRI + `sandbox_image=a/pause:1`:                 images + `pinned_images.sandbox=a/pause:1`,
		oldCRI + `containerd.snapshotter=overlayfs`:        images + `snapshotter=overlayfs`,
		oldCRI + `registry.mirrors."*".endpoint=a.test`:    images + `registry.mirrors."*".endpoint=a.test`,
		oldCRI + `cni.bin_dir=/a`:                          runtime + `cni.bin_dirs=["/a"]`,
		oldCRI + `containerd.runtimes.a.sandbox_mode=shim`: runtime + `containerd.runtimes.a.sandboxer=shim`,
		oldCRI + `stream_idle_timeout=1h`:                  oldCRI + `stream_idle_timeout=1h`,
		`containerd.plugins.cri.enable_cdi=true`:           runtime + `enable_cdi=true`,
	} {
		for _, text := range []string{text, want} {
			if e, err := ParseExtra(text); err != nil || e.String() != want {
				t.Errorf("%s gave %s, %v", text, e, err)
			}
		}
	}
}

func TestExtrasThatCouldNotWorkAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"kubelet@0.v=1":                         "kubelet@2",
		"kubelet@m02.v=1":                       "kubelet@2",
		"kubelet@101.v=1":                       "kubelet@2",
		"apiserver@1.v=1":                       "Use apiserver.v",
		"kube-proxy@2.mode=none":                "Use kube-proxy.mode",
		"kubelet.maxPod=1":                      "maxPods?",
		`kubelet.evictionHard."a=1`:             "COMPONENT.FLAG=VALUE",
		"kubelet.extra-volume=/a:/b":            "--mount-string",
		"etcd.extra-volume=/a":                  "FROM:TO",
		"etcd.extra-volume=/a:/var/lib":         "needs its own",
		"containerd.plugin.a.b=1":               "plugins?",
		"containerd.grpc={address: /a}":         "on its own",
		"containerd.plugins.cri=1":              "on its own",
		images + "discard_unpacked_layers=true": "depend on it",
		images + "registry=null":                "no field",
		images + "registry.configs.a.tls.insecure_skip_verify=maybe": "true, false",
	} {
		_, err := ParseExtra(text)
		if !fault.Is(err, fault.BadValue) || !strings.Contains(err.Error()+fault.From(err).NextStep(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestAFieldKeepsItsValue(t *testing.T) {
	seed()
	rapid.Check(t, func(t *rapid.T) {
		var v any = rapid.OneOf(rapid.StringMatching(`[ -~\n\t]{0,12}`), rapid.SampledFrom(strings.Fields("null ~ no 1e3 0x1 007 [a] a:b"))).Draw(t, "text")
		v = rapid.SampledFrom([]any{v, []any{v, true}, json.Number("9007199254740993"), nil}).Draw(t, "value")
		if e, err := ParseExtra(FieldExtra(Kubelet, []string{"tracing", "a.b"}, v).String()); err != nil || !reflect.DeepEqual(e.Field(), v) {
			t.Fatalf("%#v became %s, %v", v, e, err)
		}
	})
}

func TestARegistrysLoginIsSecretText(t *testing.T) {
	for _, key := range []string{`configs."a.test".auth.password`, `configs."a.test".auth.auth`, `auths.a.identitytoken`} {
		e, err := ParseExtra(oldCRI + "registry." + key + "=123456")
		if err != nil || e.Field() != "123456" || !slices.Contains(JudgeExtra(nil, e.String()).Parts, "123456") {
			t.Errorf("%s is %#v, %v, and judged %v", e, e.Field(), err, JudgeExtra(nil, e.String()))
		}
	}
}

func TestANodeKeepsItsExtrasWhenAnEarlierOneGoes(t *testing.T) {
	p := &profile.Profile{Driver: profile.Podman, Nodes: []profile.Node{{}, {Index: 2}}}
	typed := []string{"kubelet.v=1", "kubelet.maxPods=9", "kubelet@2.v=2"}
	if err := (Start{Tuning: Tuning{ExtraConfig: Given[[]string]{typed, "", FromFlag}}}).Update(p); err != nil {
		t.Fatal(err)
	}
	for index, want := range []string{"kubelet.v=1 kubelet.maxPods=9", "kubelet.v=1 kubelet.maxPods=9", "kubelet.maxPods=9 kubelet@3.v=2"} {
		var got []string
		extras, err := ExtrasOn(p.Tuning, index)
		for _, e := range extras {
			got = append(got, e.String())
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("node %d has %q, %v", index, got, err)
		}
	}
	p.Tuning.ExtraConfig = append(p.Tuning.ExtraConfig, "kubelet@2.v=7")
	if got := ExtrasByPlace(p); !slices.Equal(got, typed) {
		t.Errorf("the export has %q", got)
	}
	if got := JoinExtras([]string{"kubelet.v=1", "containerd@2.imports=[a", "b]"}); len(got) != 2 {
		t.Errorf("got %q", got)
	}
}
