//go:build linux

package sshhost

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/test/internal/harness"
)

const server = "mkdir -p /www; echo hello >/www/index.html; httpd -f -p 8080 -h /www"

// TestLifeOfAHost takes two machines from plain Debian to a cluster and back.
func TestLifeOfAHost(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first, second := l.newMachine(), l.newMachine()
	// The hosts have things of their own, which must all survive.
	first.run(t, "mkdir -p /home/dev/data/inner; echo precious >/home/dev/data/inner/file; iptables -N MINE; iptables -A INPUT -j MINE")
	firstBefore, secondBefore := first.snapshot(t), second.snapshot(t)
	l.write("config", fmt.Sprintf(`Host spare
  HostName %s
Host behind
  HostName %s
  ProxyJump spare
Host *
  User dev
  IdentityFile ~/.ssh/lab
  ConnectTimeout 60
`, first.ip, second.ip))
	start := []string{"start", "--driver=ssh", "--ssh-ip-address=spare", "--auto-pause-interval=1h"}

	l.Step("a lost connection is reported", func(t *testing.T, h *harness.H) {
		// The first upload finds a tar that ends its own session part of the way through.
		first.run(t, `printf '#!/bin/sh\nrm $0\nhead -c 3000000 | /usr/bin/tar "$@" 2>/dev/null\nfor pid in $(grep -l "^sshd.*: dev" /proc/[0-9]*/cmdline | cut -d/ -f3); do kill -KILL $pid; done\nexit 1\n' >/usr/local/bin/tar
chmod +x /usr/local/bin/tar`)
		h.Fails(80, start, "SSH_CONNECTION_LOST", "Trusting the host key of "+first.ip)
	})

	l.Step("running it again finishes the start", func(t *testing.T, h *harness.H) {
		r := h.Run(start...)
		if r.Code != 0 || regexp.MustCompile("Trusting|tunnel|Welcome|mail").MatchString(r.Stdout+r.Stderr) {
			t.Fatal(r)
		}
		want(t, h.Kubectl("config", "view", "--minify", "-o", "jsonpath={..server}"), "https://"+first.ip+":8443")
		want(t, h.Must("ssh", "--", "id -un"), "dev")
		// A subPath is a mount of the user's own folder inside the kubelet's.
		h.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1,
  volumes: [{name: data, hostPath: {path: /home/dev/data}}],
  containers: [{name: web, image: "` + harness.Busybox + `", command: [sh, -c, "` + server + `"],
    ports: [{containerPort: 8080, hostPort: 8080}], volumeMounts: [{name: data, mountPath: /data, subPath: inner}]}]}}`)
		h.Kubectl("expose", "pod/web", "--port=8080", "--type=NodePort")
		h.Kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/web")
		want(t, h.Kubectl("exec", "web", "--", "cat", "/data/file"), "precious")
	})

	l.Step("a second start uploads and restarts nothing", func(t *testing.T, h *harness.H) {
		const identity = "find /opt/dozekube /etc/dozekube -type f -printf '%i %C@ %p\n' | sort; systemctl show -p InvocationID kubelet kube-apiserver containerd auto-pause"
		before := first.run(t, identity)
		h.Must("start")
		want(t, first.run(t, identity), before)
	})

	l.Step("another profile cannot take the host", func(t *testing.T, _ *harness.H) {
		l.user(t).Fails(80, start, "already the dozekube node "+l.Profile)
	})

	l.Step("the profile cannot move to another host", func(t *testing.T, h *harness.H) {
		// With its key known, nothing but the profile stands in the way of the second host.
		known := l.write("known_hosts", second.ip+" "+second.run(t, "cat /etc/ssh/ssh_host_ed25519_key.pub"))
		defer os.Remove(known)
		h.Fails(14, []string{"start", "--ssh-ip-address", second.ip}, "not the machine", first.ip)
		second.wantAsItWas(t, secondBefore)
		want(t, h.Must("ip"), first.ip)
	})

	l.Step("the host's network reaches node ports, and no pod or Service", func(t *testing.T, h *harness.H) {
		field := func(object, path string) string { return h.Kubectl("get", object, "-o", "jsonpath={"+path+"}") }
		const routes = "for range in 10.244.0.0/16 10.96.0.0/12; do ip route %s $range via %s; done"
		second.run(t, fmt.Sprintf(routes, "add", first.ip))
		defer second.run(t, fmt.Sprintf(routes, "del", first.ip))
		get := func(address string) error { return second.try("curl -sfm 3 " + address).Err() }
		harness.Eventually(t, "the node port to answer", func() error { return get(first.ip + ":" + field("service/web", ".spec.ports[0].nodePort")) })
		for _, ip := range []string{field("pod/web", ".status.podIP"), field("service/web", ".spec.clusterIP")} {
			if get(ip+":8080") == nil {
				t.Errorf("a neighbour reached %s", ip)
			}
		}
	})

	l.Step("a LoadBalancer gets the host's address, but never a port that is in use", func(t *testing.T, h *harness.H) {
		const address = "jsonpath={.status.loadBalancer.ingress[0].ip}"
		h.Kubectl("expose", "pod/web", "--name=free", "--port=80", "--target-port=8080", "--type=LoadBalancer")
		h.Kubectl("expose", "pod/web", "--name=taken", "--port=22", "--target-port=8080", "--type=LoadBalancer")
		h.Kubectl("wait", "--for="+address, "--timeout=5m", "service/free", "service/taken")
		want(t, h.Kubectl("get", "service/free", "-o", address), first.ip)
		want(t, h.Kubectl("get", "service/taken", "-o", address), "10.244.255.1")
		harness.Eventually(t, "the LoadBalancer to answer", func() error { return second.try("curl -sfm 3 " + first.ip).Err() })
	})

	l.Step("delete does not forget a host that it cannot name", func(t *testing.T, h *harness.H) {
		dir := filepath.Join(h.Home, "profiles", h.Profile)
		for _, name := range []string{"config.json", "config.json.last-good"} {
			path := filepath.Join(dir, name)
			whole, err := os.ReadFile(path)
			if err := errors.Join(err, os.WriteFile(path, []byte("{"), 0o600)); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = os.WriteFile(path, whole, 0o600) }()
		}
		h.Fails(38, []string{"delete"}, "/etc/dozekube/uninstall", "--force")
	})

	l.Step("kubectl is refused on a pause by hand, though the key needs a passphrase", func(t *testing.T, h *harness.H) {
		h.Must("pause")
		l.writeKey("lab", l.key, passphrase)
		term := h.Terminal("kubectl", "get", "pods")
		term.Expect("assphrase")
		term.Send(passphrase + "\r")
		if r := term.Wait(); r.Code != 11 {
			t.Error(r)
		}
		l.writeKey("lab", l.key, "")
		h.Must("unpause")
	})

	l.Step("the interval changes live", func(t *testing.T, h *harness.H) {
		h.Must("addons", "configure", "auto-pause", "--set", "interval=3s")
		want(t, h.Status().AutoPause.Interval, "3s")
		h.WaitFrozen()
		want(t, h.Kubectl("get", "pod/web", "-o", "name"), "pod/web")
		h.WaitFrozen()
	})

	l.Step("behind a firewall, start prints a tunnel that wakes the cluster", func(t *testing.T, h *harness.H) {
		rule := "INPUT -s " + l.subnet + "1 -p tcp --dport 8443 -j DROP"
		first.run(t, "iptables -I "+rule)
		r := h.Run("start")
		forward := regexp.MustCompile(`ssh -N -L (127.0.0.1:\d+):(\S+) spare`).FindStringSubmatch(r.Stderr)
		if r.Code != 0 || forward == nil {
			t.Fatal(r)
		}
		closeTunnel := l.tunnel(t, first, forward[1], forward[2])
		h.WaitFrozen()
		want(t, h.Kubectl("get", "pod/web", "-o", "name"), "pod/web")
		closeTunnel()
		first.run(t, "iptables -D "+rule)
		h.Must("start", "--auto-pause-interval=1h")
		want(t, h.Kubectl("config", "view", "--minify", "-o", "jsonpath={..server}"), "https://"+first.ip+":8443")
	})

	worker := l.Profile + "-m02"
	l.Step("a worker joins through a jump host", func(t *testing.T, h *harness.H) {
		second.run(t, "iptables -I INPUT -s "+l.subnet+"1 -p tcp --dport 22 -j REJECT")
		h.Fails(14, []string{"node", "add"}, "--ssh-ip-address")
		h.Fails(80, []string{"node", "add", "--ssh-ip-address=spare"}, "already the dozekube node")
		h.Must("node", "add", "--ssh-ip-address=behind")
		h.RunPod("client", "sleep 3600", "--overrides", `{"spec":{"nodeName":"`+worker+`"}}`)
		wantGreeting(t, h, "client")
	})

	l.Step("an unreachable worker is named, and catches up", func(t *testing.T, h *harness.H) {
		second.run(t, "systemctl stop ssh")
		if r := h.Run("start", "--auto-pause-interval=2h"); r.Code == 0 || !strings.Contains(r.Stderr, worker) {
			t.Fatal(r)
		}
		h.Fails(80, []string{"node", "delete", "m02"}, worker, "--force")
		second.run(t, "systemctl start ssh")
		h.Must("start", "--auto-pause-interval=2h")
		want(t, second.run(t, "systemctl is-active auto-pause"), "active")
		want(t, h.Status().AutoPause.Interval, "2h0m0s")
	})

	l.Step("a forgotten worker can be given back by hand", func(t *testing.T, h *harness.H) {
		second.run(t, "systemctl stop ssh")
		if r := h.Run("node", "delete", "m02", "--force"); r.Code != 0 || !strings.Contains(r.Stderr, "left as it is") {
			t.Fatal(r)
		}
		want(t, h.Kubectl("get", "nodes,pods", "-o", "name"), "node/"+l.Profile+"\npod/web")
		second.run(t, "systemctl start ssh; /etc/dozekube/uninstall")
		second.run(t, "iptables -D INPUT -s "+l.subnet+"1 -p tcp --dport 22 -j REJECT")
		second.wantAsItWas(t, secondBefore)
		want(t, first.run(t, "ip route show 10.244.1.0/24"), "")
	})

	l.Step("a changed host key is refused", func(t *testing.T, h *harness.H) {
		const key = "/etc/ssh/ssh_host_ed25519_key"
		first.run(t, "mkdir /tmp/old; mv "+key+"* /tmp/old; ssh-keygen -q -t ed25519 -N '' -f "+key+"; systemctl restart ssh")
		h.Fails(80, []string{"start"}, "SSH_HOST_KEY", "has changed")
		h.Fails(80, []string{"delete"}, "SSH_HOST_KEY")
		first.run(t, "mv /tmp/old/* /etc/ssh; rmdir /tmp/old; systemctl restart ssh")
	})

	l.Step("the cluster comes back after a reboot", func(t *testing.T, h *harness.H) {
		mustEngine(t, "kill", first.name)
		mustEngine(t, "wait", first.name)
		mustEngine(t, "start", first.name)
		first.waitForBoot(t)
		first.run(t, "iptables -N MINE; iptables -A INPUT -j MINE")
		wantGreeting(t, h, "web")
	})

	l.Step("stop ends only the node", func(t *testing.T, h *harness.H) {
		h.Must("stop")
		want(t, first.run(t, `cat /proc/[0-9]*/comm 2>/dev/null | grep -E 'kube|containerd|etcd|pause|httpd'
grep kubelet /proc/1/mountinfo; iptables-save 2>/dev/null | grep ^-A; systemctl is-active ssh`), "-A INPUT -j MINE\nactive")
		if status := h.Status(); status.Code != 7 || status.Host != "Stopped" {
			t.Fatalf("%+v", status)
		}
		h.Must("start", "--auto-pause-interval=3s")
		wantGreeting(t, h, "web")
	})

	l.Step("delete leaves a sleeping host as it was", func(t *testing.T, h *harness.H) {
		h.WaitFrozen()
		h.Must("delete")
		first.wantAsItWas(t, firstBefore)
		want(t, first.run(t, "cat /home/dev/data/inner/file"), "precious")
		if config, _ := os.ReadFile(h.Kubeconfig); bytes.Contains(config, []byte(h.Profile)) {
			t.Errorf("the kubeconfig still names the cluster:\n%s", config)
		}
		if _, err := os.Stat(filepath.Join(l.Dir, ".ssh", "known_hosts")); err == nil {
			t.Error("known_hosts was written to")
		}
	})
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got = strings.TrimSpace(got); got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

func wantGreeting(t *testing.T, h *harness.H, pod string) {
	t.Helper()
	harness.Eventually(t, pod+" to reach the Service by name", func() error {
		return h.TryKubectl("exec", pod, "--", "sh", "-c", "timeout 5 wget -qO- web:8080 | grep hello").Err()
	})
}

// tunnel does what `ssh -L local:target` does. The ssh program itself would read the real ~/.ssh.
func (l *lab) tunnel(t *testing.T, m machine, local, target string) (closeTunnel func()) {
	t.Helper()
	signer, _ := ssh.NewSignerFromKey(l.key)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(m.run(t, "cat /etc/ssh/ssh_host_ed25519_key.pub")))
	if err != nil {
		t.Fatal(err)
	}
	client, err := ssh.Dial("tcp", m.ip+":22", &ssh.ClientConfig{User: "dev", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(hostKey)})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", local)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				if far, err := client.Dial("tcp", target); err == nil {
					defer far.Close()
					go func() { _, _ = io.Copy(near, far) }()
					_, _ = io.Copy(far, near)
				}
			}()
		}
	}()
	closeTunnel = sync.OnceFunc(func() {
		_ = listener.Close()
		_ = client.Close()
	})
	t.Cleanup(closeTunnel)
	return closeTunnel
}
