//go:build linux

package sshhost

import (
	"errors"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// firewalledImage has both firewalls, switched off.
var firewalledImage = sync.OnceValues(func() (string, error) {
	return buildImage("firewalls.tar", "localhost/dozekube-firewalls", recipe+`
RUN command -v ufw || { apt-get update && apt-get install -y --no-install-recommends firewalld ufw curl; }
RUN systemctl disable firewalld
`)
})

// firewall has the scripts with which a host's owner works it.
type firewall struct{ name, on, reload, forget string }

var (
	firewalld = firewall{"firewalld", "systemctl enable --now firewalld", "firewall-cmd --reload && systemctl restart firewalld",
		"firewall-cmd --permanent --load-zone-defaults=trusted && firewall-cmd --reload"}
	ufw = firewall{"ufw", "ufw allow ssh && ufw --force enable", "ufw reload",
		"ufw --force reset && ufw allow ssh && ufw --force enable"}
)

func TestFirewalls(t *testing.T) {
	t.Parallel()
	testFirewalls(newLab(t), firewalld, ufw)
}

// follow runs the commands that a message gives for each of the machines, as its user.
func follow(t *testing.T, message string, machines ...machine) {
	t.Helper()
	for _, m := range machines {
		commands := regexp.MustCompile(`Run this on ` + regexp.QuoteMeta(m.ip) + `:((\n +sudo .*)+)`).FindStringSubmatch(message)
		if commands == nil {
			t.Fatalf("no commands for %s in: %s", m.ip, message)
		}
		mustEngine(t, "exec", "--user=dev", m.name, "sh", "-ec", commands[1])
	}
}

func testFirewalls(l *lab, ofFirst, ofSecond firewall, flags ...string) {
	t := l.T
	first, second := l.machineFrom(firewalledImage), l.machineFrom(firewalledImage)
	first.run(t, ofFirst.on)
	second.run(t, ofSecond.on)
	start := first.start(append(flags, "--auto-pause-interval=1h")...)

	l.Step("start is refused before any change, and its commands make it work", func(t *testing.T, h *harness.H) {
		before := first.snapshot(t)
		refusal := h.Fails(80, start, "HOST_UNFIT", ofFirst.name+" on "+first.ip)
		first.wantAsItWas(t, before)
		follow(t, refusal.Stderr, first)
		if r := h.Run(start...); r.Code != 0 || regexp.MustCompile("tunnel|firewall stops").MatchString(r.Stderr) {
			t.Fatal(r)
		}
	})

	l.Step("so is node add, with commands for both hosts", func(t *testing.T, h *harness.H) {
		add := []string{"node", "add", "--ssh-ip-address", second.ip, "--ssh-user=dev", "--ssh-key=~/.ssh/lab"}
		before := second.snapshot(t)
		refusal := h.Fails(80, add, ofFirst.name+" on "+first.ip, ofSecond.name+" on "+second.ip)
		second.wantAsItWas(t, before)
		if nodes := h.Must("node", "list"); strings.Contains(nodes, "m02") {
			t.Errorf("the refused host is a node:\n%s", nodes)
		}
		follow(t, refusal.Stderr, first, second)
		h.Must(add...)
	})

	works := func(t *testing.T, h *harness.H) {
		t.Helper()
		for pod, other := range map[string]string{"one": "two", "two": "one"} {
			// A Service by its name, both hosts' ports, and a pod on the other host.
			addresses := []string{other + ":8080", first.ip + ":8081", second.ip + ":8081"}
			for ip := range strings.FieldsSeq(h.Kubectl("get", "pod", other, "-o", "jsonpath={.status.podIPs[*].ip}")) {
				addresses = append(addresses, net.JoinHostPort(ip, "8080"))
			}
			for _, address := range addresses {
				h.InPod(pod, "timeout 5 wget -qO- http://"+address+" | grep hello")
			}
			harness.Eventually(t, "the API server to reach "+other, func() error {
				return h.TryKubectl("get", "--request-timeout=5s", "--raw", "/api/v1/namespaces/default/pods/"+other+":8080/proxy/").Err()
			})
		}
	}
	l.Step("names, Services and pods answer across the hosts", func(t *testing.T, h *harness.H) {
		for pod, node := range map[string]string{"one": l.Profile, "two": l.Profile + "-m02"} {
			h.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: ` + pod + `, labels: {app: ` + pod + `}}, spec: {nodeName: ` + node + `,
  containers: [{name: web, image: "` + harness.Busybox + `", command: [sh, -c, "` + server + `"], ports: [{containerPort: 8080, hostPort: 8081}]}]}}`)
			h.Kubectl("expose", "pod", pod, "--port=8080")
		}
		h.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/one", "pod/two")
		works(t, h)
	})

	l.Step("and after a reload of the firewalls", func(t *testing.T, h *harness.H) {
		first.run(t, ofFirst.reload)
		second.run(t, ofSecond.reload)
		works(t, h)
		if r := h.Run("doctor"); strings.Contains(r.Stdout, "firewall stops") {
			t.Error(r)
		}
	})

	l.Step("a firewall that closes later is named", func(t *testing.T, h *harness.H) {
		second.run(t, ofSecond.forget)
		named := ofSecond.name + " on " + second.ip
		harness.Eventually(t, "doctor to name it", func() error {
			if r := h.Run("doctor"); !strings.Contains(r.Stdout, named) {
				return errors.New(r.String())
			}
			return nil
		})
		follow(t, h.Fails(80, []string{"start"}, named).Stderr, second)
		h.Must("start")
		works(t, h)
	})
}
