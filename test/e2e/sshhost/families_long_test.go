//go:build linux && long

package sshhost

import (
	"net"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongHostsWithIPv6(t *testing.T) {
	for family, count := range map[string]int{"ipv6": 1, "dual": 2} {
		t.Run(family, func(t *testing.T) {
			l := newLabWith(t, true)
			first, second := l.newMachine(), l.newMachine()
			first.run(t, "echo 1 >/proc/sys/net/ipv6/conf/eth0/accept_ra")
			firstBefore, secondBefore := first.snapshot(t), second.snapshot(t)
			l.Must(first.start("--ip-family", family, "--pod-network-cidr=fd01::/48")...)
			l.Must("node", "add", "--ssh-ip-address", second.ip, "--ssh-user=dev", "--ssh-key=~/.ssh/lab")
			want(t, first.run(t, "cat /proc/sys/net/ipv6/conf/eth0/accept_ra"), "2")

			l.RunPod("web", server, "--labels=app=web", `--overrides={"spec": {"nodeName": "`+l.Profile+`-m02"}}`)
			l.RunPod("client", "sleep 1d", `--overrides={"spec": {"nodeName": "`+l.Profile+`"}}`)
			l.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ipFamilyPolicy: PreferDualStack, selector: {app: web}, ports: [{port: 8080}]}}`)
			l.Kubectl("wait", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout=5m", "service/web")
			inside := strings.Fields(l.Kubectl("get", "pod/web", "service/web", "-o", "jsonpath={..podIPs[*].ip} {..clusterIPs[*]}"))
			outside := strings.Fields(l.Kubectl("get", "service/web", "-o", "jsonpath={..ingress[*].ip}"))
			if len(inside) != 2*count || len(outside) != count {
				t.Fatalf("got %q and %q", inside, outside)
			}
			for _, host := range append(inside, "web.default.svc.cluster.local") {
				want(t, l.InPod("client", "timeout 3 wget -qO- http://"+net.JoinHostPort(host, "8080")), "hello")
			}
			for _, ip := range outside {
				harness.WaitForPage(t, "http://"+net.JoinHostPort(ip, "8080"), "hello\n")
			}
			harness.WaitForPage(t, strings.TrimSpace(l.Must("service", "web", "--url")), "hello\n")

			l.Must("addons", "enable", "auto-pause", "--set", "interval=2s")
			l.WaitFrozen()
			l.Kubectl("--server", "https://"+net.JoinHostPort(outside[count-1], "8443"), "logs", "web")

			l.Must("delete")
			first.wantAsItWas(t, firstBefore)
			second.wantAsItWas(t, secondBefore)
		})
	}
}

func TestLongAHostWithoutIPv6IsLeftAsItWas(t *testing.T) {
	l := newLab(t)
	m := l.newMachine()
	before := m.snapshot(t)
	if r := l.Run(m.start("--ip-family=dual")...); r.Code == 0 || !strings.Contains(r.Stderr, "it has no IPv6 address") {
		t.Error(r)
	}
	m.wantAsItWas(t, before)
}
