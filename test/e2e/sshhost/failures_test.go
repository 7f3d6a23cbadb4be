//go:build linux

package sshhost

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/agent"

	"github.com/dozekube/dozekube/test/internal/harness"
)

// TestRefusals needs no cluster: each start stops before it has changed anything.
func TestRefusals(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	m := l.newMachine()
	l.newKey("stranger", "")
	l.write("config", "Host "+m.ip+"\n  ConnectTimeout 60\n")
	// With these obstacles, a start that logs in gets as far as the report and no further.
	m.run(t, `mv /usr/bin/tar /usr/bin/tar.away
printf '[Service]\nExecStart=/bin/true\n' >/lib/systemd/system/containerd.service
ip route add 10.100.0.0/16 dev eth0
printf '[Socket]\nListenStream=8443\nAccept=yes\n' >/etc/systemd/system/web.socket
printf '[Service]\nExecStart=/bin/true\n' >/etc/systemd/system/web@.service
systemctl start web.socket`)
	before := m.snapshot(t)
	const loggedIn = "HOST_UNFIT"

	refused := func(name string, code int, args []string, texts ...string) {
		t.Run(name, func(t *testing.T) {
			h := l.user(t)
			r := h.Fails(code, args, texts...)
			if strings.Contains(r.Stderr, "PRIVATE KEY") || strings.Contains(r.Stderr, "Welcome") {
				t.Errorf("a key or the shell's noise is in the output: %s", r)
			}
			if _, err := os.Stat(filepath.Join(h.Home, "profiles", h.Profile, "config.json")); err == nil {
				t.Error("a profile was saved")
			}
		})
	}
	refused("every problem at once", 80, m.start("--ssh-user=guest"),
		loggedIn, "wants a password", "not installed: tar", "containerd.service", "in use: 8443", "10.100.0.0/16", "SHA256:")
	refused("wrong key", 80, m.start("--ssh-key=~/.ssh/stranger"), "SSH_LOGIN_REFUSED", "user dev", "stranger")
	refused("missing key", 14, m.start("--ssh-key=~/.ssh/absent"), "absent")
	refused("not a key", 14, m.start("--ssh-key", l.write("notes", "a shopping list")), "not a private key")
	refused("passphrase with no terminal", 14, m.start("--ssh-key=~/.ssh/locked"), "needs a passphrase")
	refused("closed port", 80, m.start("--ssh-port=2222"), "SSH_PORT_CLOSED", m.ip+":2222")
	refused("bad port", 14, m.start("--ssh-port=70000"), "--ssh-port")
	refused("no address", 14, []string{"start", "--driver=ssh"}, "--ssh-ip-address")

	// The kernel completes the handshake for a listener that never accepts.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	refused("host that hangs", 80, m.start("--ssh-ip-address=127.0.0.1", "--ssh-port", strconv.Itoa(silent.Addr().(*net.TCPAddr).Port)), "SSH_TIMEOUT")

	t.Run("known_hosts", func(t *testing.T) {
		defer l.write("known_hosts", "")
		l.write("known_hosts", "not a line that can be parsed\n"+m.ip+" "+authorized(l.key))
		l.user(t).Fails(80, m.start(), "SSH_HOST_KEY", "known_hosts:2")
		l.write("known_hosts", m.ip+" "+m.run(t, "cat /etc/ssh/ssh_host_ed25519_key.pub"))
		if r := l.user(t).Fails(80, m.start(), loggedIn); strings.Contains(r.Stderr, "Trusting") {
			t.Errorf("a known host was treated as new: %s", r)
		}
	})

	t.Run("passphrase", func(t *testing.T) {
		term := l.user(t).Terminal(m.start("--ssh-key=~/.ssh/locked")...)
		for _, attempt := range []string{"a wrong one", passphrase} {
			term.Expect("assphrase")
			term.Send(attempt + "\r")
		}
		term.Expect(loggedIn)
		if r := term.Wait(); strings.Contains(r.Stdout, passphrase) {
			t.Errorf("the passphrase was shown: %s", r)
		}
	})

	t.Run("agent", func(t *testing.T) {
		h := l.user(t)
		serveAgent(t, h, l)
		h.Fails(80, []string{"start", "--driver=ssh", "--ssh-ip-address", "dev@" + m.ip}, loggedIn)
		h.Fails(80, m.start("--ssh-key=~/.ssh/locked"), loggedIn)
	})

	m.wantAsItWas(t, before)

	m.run(t, "mv /usr/bin/tar.away /usr/bin/tar; rm /lib/systemd/system/containerd.service; ip route del 10.100.0.0/16; systemctl stop web.socket")
	refused("sudo wants a password", 80, m.start("--ssh-user=guest"), "SSH_SUDO", "wants a password from user guest")

	m.run(t, "echo 'AllowTcpForwarding no' >/etc/ssh/sshd_config.d/closed.conf; systemctl restart ssh")
	refused("no forwarding", 80, m.start(), loggedIn, "TCP forwarding")
}

// serveAgent gives h an ssh-agent that holds the lab's locked key.
func serveAgent(t *testing.T, h *harness.H, l *lab) {
	keys := agent.NewKeyring()
	if err := keys.Add(agent.AddedKey{PrivateKey: l.locked}); err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(t.TempDir(), "agent")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(keys, conn)
			}()
		}
	}()
	h.Env = append(h.Env, "SSH_AUTH_SOCK="+socket)
}
