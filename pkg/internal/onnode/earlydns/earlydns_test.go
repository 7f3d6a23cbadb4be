//go:build linux

package earlydns

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

func TestOnlyANameServersContainerCounts(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*cri.ContainerEventResponse)
		family layout.Family
		want   string
	}{
		"IPv4":        {func(*cri.ContainerEventResponse) {}, layout.IPv4, "10.244.0.2"},
		"IPv6":        {func(*cri.ContainerEventResponse) {}, layout.IPv6, "fd00::2"},
		"its sandbox": {func(e *cri.ContainerEventResponse) { e.ContainerId = "sandbox" }, layout.IPv4, ""},
		"its end": {func(e *cri.ContainerEventResponse) {
			e.ContainerEventType = cri.ContainerEventType_CONTAINER_STOPPED_EVENT
		}, layout.IPv4, ""},
		"another namespace":  {func(e *cri.ContainerEventResponse) { e.PodSandboxStatus.Metadata.Namespace = "default" }, layout.IPv4, ""},
		"another label":      {func(e *cri.ContainerEventResponse) { e.PodSandboxStatus.Labels = nil }, layout.IPv4, ""},
		"the node's network": {func(e *cri.ContainerEventResponse) { e.PodSandboxStatus.Network = nil }, layout.IPv4, ""},
	} {
		event := &cri.ContainerEventResponse{
			ContainerId: "server", ContainerEventType: cri.ContainerEventType_CONTAINER_STARTED_EVENT,
			PodSandboxStatus: &cri.PodSandboxStatus{
				Id: "sandbox", Metadata: &cri.PodSandboxMetadata{Namespace: "kube-system"}, Labels: map[string]string{"k8s-app": "kube-dns"},
				Network: &cri.PodSandboxNetworkStatus{Ip: "10.244.0.2", AdditionalIps: []*cri.PodIP{{Ip: "fd00::2"}}},
			},
		}
		c.change(event)
		if got, ok := serverOf(event, c.family); ok != (c.want != "") || ok && got.String() != c.want {
			t.Errorf("%s: got %v, %v", name, got, ok)
		}
	}
}

func TestALaterServerTakesThePlaceOfOneThatIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gone, slow := netip.MustParseAddr("10.244.0.2"), netip.MustParseAddr("10.244.0.3")
		started, began := make(chan netip.Addr, 2), time.Now()
		ask := func(_ context.Context, server netip.Addr) error {
			if server != slow || time.Since(began) < time.Second {
				return errors.New("refused")
			}
			return nil
		}
		started <- gone
		started <- slow
		if got, found := firstToAnswer(t.Context(), started, ask); !found || got != slow || time.Since(began) != time.Second {
			t.Errorf("got %v, %v after %v", got, found, time.Since(began))
		}
		started <- gone
		close(started)
		if got, found := firstToAnswer(t.Context(), started, ask); found {
			t.Errorf("got %v", got)
		}
	})
}

// table stands for the nat table: it lists rules, and keeps what was last written.
type table struct {
	machine.System
	list    func() string
	written string
}

func (t *table) Run(stdin string, command ...string) (string, error) {
	if strings.HasSuffix(command[0], "-restore") {
		t.written = stdin
	}
	return t.list(), nil
}

func TestTheRouteIsHookedInOnce(t *testing.T) {
	nat := &table{list: func() string { return "-A OUTPUT -j DOZEKUBE-DNS\n" }}
	r := route{machine.Machine{System: nat}, netip.MustParseAddr("10.96.0.10")}
	const want = `*nat
:DOZEKUBE-DNS - [0:0]
-A DOZEKUBE-DNS -d 10.96.0.10 -p udp --dport 53 -j DNAT --to-destination 10.244.0.2
-A DOZEKUBE-DNS -d 10.96.0.10 -p tcp --dport 53 -j DNAT --to-destination 10.244.0.2
-A PREROUTING -j DOZEKUBE-DNS
COMMIT
`
	if err := r.lead(netip.MustParseAddr("10.244.0.2")); err != nil || nat.written != want {
		t.Errorf("%v:\n%s", err, nat.written)
	}
}

func TestTheRouteStaysUntilKubeProxyHasItsOwn(t *testing.T) {
	for from, want := range map[time.Duration]time.Duration{0: 5 * time.Second, 30 * time.Second: 30 * time.Second, time.Hour: 2 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			nat := &table{list: func() string {
				if time.Since(began) < from {
					return "-A KUBE-SERVICES -d 10.96.0.100/32 -p udp\n"
				}
				return "-A KUBE-SERVICES -d 10.96.0.10/32 -p udp\n"
			}}
			route{machine.Machine{System: nat}, netip.MustParseAddr("10.96.0.10")}.awaitProxy(t.Context())
			if got := time.Since(began); got != want {
				t.Errorf("with a rule from %v on, it stayed for %v", from, got)
			}
		})
	}
}
