package spec

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestTuningChangesOnlyWhenAskedAndKeepsTheHostsPort(t *testing.T) {
	p := &profile.Profile{Driver: profile.Podman, Nodes: make([]profile.Node, 1), Published: map[int]int{8443: 20001}}
	update := func(tuning Tuning) {
		t.Helper()
		if err := (Start{Tuning: tuning}).Update(p); err != nil {
			t.Fatal(err)
		}
	}
	update(Tuning{APIPort: Given[int]{8443, "", FromFlag}, FeatureGates: Given[[]string]{[]string{"A=true"}, "", FromConfig}})
	if !p.Tuning.Equal(profile.Tuning{}) {
		t.Fatalf("the default port or a saved default changed the cluster: %+v", p.Tuning)
	}
	update(Tuning{APIPort: Given[int]{6443, "", FromFlag}})
	update(Tuning{FeatureGates: Given[[]string]{[]string{"A=true"}, "", FromMinikubeVariable}})
	if p.Published[6443] != 20001 || len(p.Published) != 1 || len(p.Tuning.FeatureGates) != 1 {
		t.Fatalf("got %+v", p)
	}
	if p.Retune(profile.Tuning{}); p.Published[8443] != 20001 || p.Tuning.APIPort != 0 || p.Tuning.FeatureGates != nil {
		t.Errorf("after falling back: %+v", p)
	}
}

func TestTheNetworkOfAnExistingClusterIsFixed(t *testing.T) {
	for refused, requests := range map[bool][]Start{
		false: {
			{DNSDomain: Given[string]{"cluster.local", "", FromFlag}},
			{ServiceCIDR: rangesFlag("10.96.0.0/12")},
			{OwnCNI: Given[bool]{false, "", FromFlag}},
			{MountHome: Given[bool]{true, "", FromFlag}},
		},
		true: {
			{DNSDomain: Given[string]{"corp.test", "", FromFlag}},
			{ServiceCIDR: rangesFlag("10.96.0.0/16")},
			{OwnCNI: Given[bool]{true, "", FromFlag}},
		},
	} {
		for _, request := range requests {
			if err := request.Update(&profile.Profile{Driver: profile.Podman, Nodes: make([]profile.Node, 1)}); fault.Is(err, fault.Immutable) != refused {
				t.Errorf("%+v: got %v", request, err)
			}
		}
	}
}

func TestCommasInsideAnExtraStay(t *testing.T) {
	got := JoinExtras([]string{"apiserver.runtime-config=api/all=true", "batch.k8s.io/v1=false", "kubelet.v=2"})
	if want := []string{"apiserver.runtime-config=api/all=true,batch.k8s.io/v1=false", "kubelet.v=2"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyExplicitLimitsChangeAnExistingCluster(t *testing.T) {
	p := &profile.Profile{Driver: profile.Podman, Nodes: make([]profile.Node, 1), CPUs: 2, MemoryMiB: 2048}
	request := Start{CPUs: Given[int]{4, "", FromConfig}, MemoryMiB: Given[int]{0, "", FromFlag}}
	if err := request.Update(p); err != nil || p.CPUs != 2 || p.MemoryMiB != 0 {
		t.Errorf("%d CPUs and %d MiB, %v", p.CPUs, p.MemoryMiB, err)
	}
}

func TestWhatANewListDrops(t *testing.T) {
	from := profile.Tuning{ExtraConfig: []string{"apiserver.token=a", "apiserver.token=b", "kubelet.max-pods=1"}, FeatureGates: []string{"A=true"}, APIServerNames: []string{"x"}}
	to := profile.Tuning{ExtraConfig: []string{"kubelet.max-pods=2"}, FeatureGates: []string{"A=false", "B=true"}}
	if got, want := fmt.Sprint(Dropped(from, to)), "[{--extra-config [apiserver.token]} {--apiserver-names [x]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
