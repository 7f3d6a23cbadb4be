//go:build long

package sshhost

import (
	"os/exec"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestLongChartOnAHostBehindAFirewall(t *testing.T) {
	harness.StandIns(t, "helm")
	l := newLab(t)
	m := l.newMachine()
	m.run(t, "iptables -I INPUT -s "+l.subnet+"1 -p tcp --dport 8443 -j REJECT")
	create := exec.Command(harness.Client(t, "helm"), "create", "web")
	create.Dir = l.Dir
	if err := harness.Finish(create).Err(); err != nil {
		t.Fatal(err)
	}
	l.Must(m.start()...)
	l.Must("addons", "add", "web")
	l.Must("addons", "enable", "web", "--set", "image.repository=registry,image.tag=2.8.2,service.port=5000,livenessProbe=null")
	const running = "crictl ps -q --name web | wc -l"
	want(t, l.SSH(running), "1")
	l.Must("addons", "disable", "web")
	want(t, l.SSH(running), "0")
}
