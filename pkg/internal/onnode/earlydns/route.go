//go:build linux

package earlydns

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

const (
	chain = "DOZEKUBE-DNS"
	// The route stays for so many seconds in which Kubernetes is awake. After a stop,
	// kube-proxy has a rule from before at first, which it may yet drop.
	fewestSeconds, mostSeconds = 5, 120
)

// route leads a Service's address to a pod. Its rules come after kube-proxy's, so they hold only while that has none.
type route struct {
	machine.Machine
	service netip.Addr
}

func (r route) iptables() string { return layout.FamilyOf(r.service).Iptables() }

func (r route) natRules() (string, error) { return r.Run("", r.iptables(), "-w", "-t", "nat", "-S") }

// write replaces the chain's rules.
func (r route) write(rules string) error {
	_, err := r.Run("*nat\n:"+chain+" - [0:0]\n"+rules+"COMMIT\n", r.iptables()+"-restore", "-w", "--noflush")
	return err
}

func (r route) lead(server netip.Addr) error {
	present, err := r.natRules()
	if err != nil {
		return err
	}
	var rules string
	for _, protocol := range []string{"udp", "tcp"} {
		rules += fmt.Sprintf("-A %s -d %s -p %s --dport 53 -j DNAT --to-destination %s\n", chain, r.service, protocol, server)
	}
	for _, from := range []string{"PREROUTING", "OUTPUT"} {
		if hook := "-A " + from + " -j " + chain + "\n"; !strings.Contains(present, hook) {
			rules += hook
		}
	}
	return r.write(rules)
}

func (r route) remove() error { return r.write("") }

// awaitProxy counts its own seconds. It freezes with the kubelet, so the route outlasts a pause that comes right after the start.
func (r route) awaitProxy(ctx context.Context) {
	own := "-A KUBE-SERVICES -d " + netip.PrefixFrom(r.service, r.service.BitLen()).String() + " "
	for second := 1; second <= mostSeconds; second++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if second >= fewestSeconds {
			if rules, _ := r.natRules(); strings.Contains(rules, own) {
				return
			}
		}
	}
}
