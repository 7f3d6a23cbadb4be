package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func fromFlag[T any](name string, value T) Given[T] { return Given[T]{value, name, FromFlag} }

func withNodes(driver profile.Driver, indexes ...int) *profile.Profile {
	p := &profile.Profile{Driver: driver}
	for _, index := range indexes {
		p.Nodes = append(p.Nodes, profile.Node{Index: index})
	}
	return p
}

func TestParseTaints(t *testing.T) {
	taints, err := ParseTaints([]string{"dedicated=db:noschedule", "example.test/gpu:NoExecute", "dedicated=db:NoExecute"})
	if err != nil || taints[0].ToString() != "dedicated=db:NoSchedule" || taints[1].ToString() != "example.test/gpu:NoExecute" {
		t.Errorf("got %v, %v", taints, err)
	}
	for _, texts := range []string{"", "a", "a=b", ":NoSchedule", "a=b:Never", "a=b=c:NoSchedule", "a!:NoSchedule", "a:NoSchedule-",
		"node.kubernetes.io/not-ready:NoSchedule", "a=1:NoSchedule,a=2:NoSchedule"} {
		if taints, err := ParseTaints(strings.Split(texts, ",")); !fault.Is(err, fault.BadValue) {
			t.Errorf("%q gave %v, %v", texts, taints, err)
		}
	}
}

func TestEntriesGoToTheNodesInTheOrderOfTheirNumbers(t *testing.T) {
	for _, c := range []struct{ have, want []int }{
		{[]int{0}, []int{0, 1, 2}},
		{[]int{0, 2}, []int{0, 2}},
		{[]int{0, 2, 1}, []int{0, 1}},
		{[]int{0, 3}, []int{0, 1, 3}},
	} {
		if got := NodeIndexes(withNodes(profile.Podman, c.have...), len(c.want)); !slices.Equal(got, c.want) {
			t.Errorf("of %v: got %v, want %v", c.have, got, c.want)
		}
	}
}

func TestPortsChange(t *testing.T) {
	p := withNodes(profile.Podman, 0, 1)
	p.Tuning.ListenAddress = netip.MustParseAddr("127.0.0.2")
	update := func(want string, ports ...string) {
		t.Helper()
		err := Start{Ports: fromFlag("ports", ports)}.Update(p)
		if got := fmt.Sprint(p.Ports, p.Picked); err != nil || got != want {
			t.Fatalf("%v gave %s, %v; want %s", ports, got, err, want)
		}
	}
	update("[127.0.0.1:81:81/tcp 127.0.0.2:0:80/tcp] map[]", "0:80", "127.0.0.1:81:81")
	p.Picked = map[string]int{"0/127.0.0.2:0:80/tcp": 20000}
	update("[127.0.0.2:0:80/tcp] map[0/127.0.0.2:0:80/tcp:20000]", "0:80")
	update("[127.0.0.2:0:80/tcp 127.0.0.2:20000:81/tcp] map[]", "0:80", "20000:81")
	slices.Reverse(p.Ports)
	update("[127.0.0.2:20000:81/tcp 127.0.0.2:0:80/tcp] map[]", "0:80", "20000:81")
	update("[] map[]")
}

func TestWhatIsSharedTwiceIsRefused(t *testing.T) {
	worker := func(s profile.NodeSettings) Given[[]profile.NodeSettings] {
		return fromFlag("nodes", []profile.NodeSettings{{}, s})
	}
	for _, request := range []Start{
		{Ports: fromFlag("ports", []string{"8080-8082:80-82", "0.0.0.0:8081:90"})},
		{Ports: fromFlag("ports", []string{"0:80", "0:80"})},
		{Ports: fromFlag("ports", []string{"8080:80"}), ByNode: worker(profile.NodeSettings{Ports: []string{"8080:80"}})},
		{Mounts: fromFlag("mount-string", []string{"/a:/src"}), ByNode: worker(profile.NodeSettings{Mounts: []string{"/b:/src:ro"}})},
	} {
		if err := request.Update(withNodes(profile.Podman, 0, 1)); !fault.Is(err, fault.BadValue) || !strings.Contains(err.Error(), "twice") {
			t.Errorf("%+v: got %v", request, err)
		}
	}
	both := Start{Ports: fromFlag("ports", []string{"0:80"}), ByNode: worker(profile.NodeSettings{Ports: []string{"0:80"}})}
	if err := both.Update(withNodes(profile.Podman, 0, 1)); err != nil {
		t.Errorf("a free port on each of two nodes: %v", err)
	}
}

func TestAnSSHHostsEntryWaitsForIt(t *testing.T) {
	labelled := profile.NodeSettings{Labels: map[string]string{"tier": "db"}}
	request := Start{Nodes: Given[int]{2, "nodes", FromFile}, ByNode: Given[[]profile.NodeSettings]{[]profile.NodeSettings{{}, labelled}, "nodes", FromFile}}
	p := withNodes(profile.SSH, 0)
	if err := request.Update(p); err != nil || len(p.Nodes) != 1 || p.ByNode[1].Labels["tier"] != "db" {
		t.Errorf("got %+v, %v", p, err)
	}
	request.ByNode.Value[0].Ports = []string{"80:80"}
	if err := request.Update(p); !fault.Is(err, fault.Usage) {
		t.Errorf("ports on an SSH host gave %v", err)
	}
}
