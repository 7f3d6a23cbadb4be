//go:build linux

package rules

import (
	"slices"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

func TestOnlyTheNodesRulesComeBack(t *testing.T) {
	m := machinetest.Host(t)
	k := keeper{m.Machine, map[string]string{}}
	restored := func(nat string) string {
		m.Ran, m.Answers["iptables-save"] = nil, "*raw\nCOMMIT\n*nat\n:POSTROUTING ACCEPT [0:0]\n"+nat+"COMMIT\n"
		k.look()
		return strings.Join(slices.DeleteFunc(m.Ran, func(command string) bool { return strings.Contains(command, "-save") }), "\n")
	}
	if got := restored(""); got != "" {
		t.Errorf("with no copy: %s", got)
	}
	if got := restored(`:MINE - [0:0]
:CNI-DN-1 - [0:0]
:DOZEKUBE-MASQUERADE - [0:0]
:KUBE-POSTROUTING - [0:0]
:KUBE-PROXY-CANARY - [0:0]
:KUBE-SERVICES - [0:0]
-A OUTPUT -j KUBE-SERVICES
-A POSTROUTING -m comment --comment "a b" -j KUBE-POSTROUTING
-A POSTROUTING -j MINE
-A POSTROUTING -j DOZEKUBE-MASQUERADE
-A POSTROUTING ! -o dozekube0 -j MASQUERADE
-A MINE -j KUBE-SERVICES
-A CNI-DN-1 -j DNAT
-A DOZEKUBE-MASQUERADE -j MASQUERADE
-A KUBE-SERVICES -j OLD
`); got != "" {
		t.Errorf("with nothing flushed: %s", got)
	}
	const want = `*nat
:CNI-DN-1 - [0:0]
:DOZEKUBE-MASQUERADE - [0:0]
:KUBE-POSTROUTING - [0:0]
-I POSTROUTING 1 -m comment --comment "a b" -j KUBE-POSTROUTING
-A POSTROUTING -j DOZEKUBE-MASQUERADE
-A POSTROUTING ! -o dozekube0 -j MASQUERADE
-A CNI-DN-1 -j DNAT
-A DOZEKUBE-MASQUERADE -j MASQUERADE
COMMIT`
	// kube-proxy has been quicker with one chain. A reload flushes more than once.
	for range 2 {
		if got := restored(":KUBE-SERVICES - [0:0]\n-A OUTPUT -j KUBE-SERVICES\n-A KUBE-SERVICES -j NEW\n"); !strings.HasPrefix(got, "iptables-restore -w --noflush") || !strings.HasSuffix(got, want) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
