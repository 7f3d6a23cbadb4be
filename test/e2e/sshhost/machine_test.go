//go:build linux

// Package sshhost tests the ssh driver against plain Debian containers, which
// have systemd, sshd and the documented prerequisites, and nothing of dozekube's.
package sshhost

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/dozekube/dozekube/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// recipe adds a user whose shell is noisy, and masks the units that would act on the real machine's kernel.
const recipe = `
RUN command -v sshd || { apt-get update && apt-get install -y --no-install-recommends \
      systemd systemd-sysv dbus openssh-server sudo iptables iproute2 libseccomp2; }
RUN rm -f /etc/ssh/ssh_host_* && : >/etc/machine-id \
 && systemctl mask getty.target console-getty.service systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service \
      systemd-udevd.service systemd-udev-trigger.service systemd-pstore.service systemd-random-seed.service systemd-remount-fs.service \
      systemd-timesyncd.service proc-sys-fs-binfmt_misc.automount sys-kernel-config.mount sys-kernel-debug.mount \
      sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount swap.target fstrim.timer e2scrub_all.timer \
      e2scrub_reap.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer systemd-tmpfiles-setup-dev.service \
 && mkdir /etc/systemd/journald.conf.d && printf '[Journal]\nReadKMsg=no\nAudit=\n' >/etc/systemd/journald.conf.d/container.conf \
 && useradd -m -s /bin/bash dev && echo 'dev ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dev \
 && useradd -m -s /bin/bash guest && echo 'guest ALL=(ALL) ALL' >/etc/sudoers.d/guest \
 && echo 'printf "Welcome, with no newline"; echo "You have mail." >&2' >/home/dev/.bashrc \
 && echo 'Authorized use only.' >/etc/banner && echo 'Banner /etc/banner' >/etc/ssh/sshd_config.d/banner.conf
`

// boot cuts the machine off from the outside. It also covers the settings that
// belong to the whole kernel with files, so the kubelet changes only those.
const boot = `set -e
[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
for home in /home/dev /home/guest; do mkdir -p $home/.ssh; echo "$KEYS" >$home/.ssh/authorized_keys; done
ip route flush exact 0.0.0.0/0
ip -6 route flush exact ::/0 2>/dev/null || true
echo >/etc/resolv.conf
echo 0 >/proc/sys/net/ipv4/ip_forward
mount -o remount,bind,ro /sys
for key in kernel/panic kernel/panic_on_oops vm/overcommit_memory vm/panic_on_oom; do
  echo 0 >/run/${key#*/}; mount --bind /run/${key#*/} /proc/sys/$key
done
mount --make-rshared /
exec env -i container=other /lib/systemd/systemd`

var engine = sync.OnceValue(func() []string {
	if _, err := exec.LookPath("podman"); err == nil && os.Geteuid() == 0 {
		return []string{"podman", "--runtime=runc"}
	}
	return []string{"docker"}
})

func tryEngine(args ...string) harness.Result {
	return harness.Finish(exec.Command(engine()[0], append(engine()[1:len(engine()):len(engine())], args...)...))
}

func mustEngine(t testing.TB, args ...string) string {
	t.Helper()
	r := tryEngine(args...)
	if r.Code != 0 {
		t.Fatalf("these tests need Docker, or Podman as root: %s", r)
	}
	return strings.TrimSpace(r.Stdout)
}

var image = sync.OnceValues(func() (string, error) { return buildImage("base.tar", "localhost/dozekube-base", recipe) })

// buildImage starts from a stand-in, or else from Docker Hub's Debian. Like the cache, the image is kept for the next run.
func buildImage(standIn, repository, recipe string) (string, error) {
	base := "docker.io/library/debian:bookworm-slim"
	archive := filepath.Join(harness.Cache(), "stand-in", "linux-"+runtime.GOARCH, standIn)
	info, err := os.Stat(archive)
	version := ""
	if err == nil {
		base, version = repository+":stand-in-"+runtime.GOARCH, info.ModTime().String()
	}
	name := fmt.Sprintf("localhost/dozekube-test-host:%.6x", sha256.Sum256([]byte(base+version+recipe)))
	if tryEngine("image", "inspect", name).Code == 0 {
		return name, nil
	}
	if version != "" {
		if err := tryEngine("load", "--input", archive).Err(); err != nil {
			return "", err
		}
	}
	dir, err := os.MkdirTemp("", "dozekube-test-host-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+base+recipe), 0o600); err != nil {
		return "", err
	}
	args := append([]string{"build", "--tag", name}, limits()...)
	if version != "" {
		args = append(args, "--network=none")
	}
	return name, tryEngine(append(args, dir)...).Err()
}

// limits asks for no more than a root without CAP_SYS_RESOURCE can have.
func limits() []string { return []string{"--ulimit=nofile=20000:20000", "--ulimit=nproc=20000:20000"} }

// lab is a user with a scratch HOME, and a network for their machines.
type lab struct {
	*harness.H
	network, subnet string
	machines        int
	// key is in ~/.ssh/lab, and every machine lets it in. So it does locked, in ~/.ssh/locked.
	key, locked ed25519.PrivateKey
}

const passphrase = "open sesame"

func newLab(t *testing.T) *lab { return newLabWith(t, false) }

func newLabWith(t *testing.T, ipv6 bool) *lab {
	t.Helper()
	l := &lab{H: harness.New(t).Routed()}
	l.network = l.Profile + "-lab"
	l.Env = append(l.Env, "HOME="+l.Dir, "SSH_AUTH_SOCK=")
	l.key, l.locked = l.newKey("lab", ""), l.newKey("locked", passphrase)
	args := []string{"network", "create"}
	if engine()[0] == "podman" {
		args = append(args, "--disable-dns")
	}
	var last harness.Result
	for third := 140; third < 180; third++ {
		l.subnet = fmt.Sprintf("192.168.%d.", third)
		subnets := []string{"--subnet", l.subnet + "0/24"}
		if ipv6 {
			subnets = append(subnets, "--ipv6", "--subnet", fmt.Sprintf("fd64:1ab:%d::/64", third))
		}
		if last = tryEngine(slices.Concat(args, subnets, []string{l.network})...); last.Code == 0 {
			t.Cleanup(func() { mustEngine(t, "network", "rm", l.network) })
			return l
		}
	}
	t.Fatalf("these tests need Docker, or Podman as root: %s", last)
	return nil
}

// user is the same person, with a new profile in a new DOZEKUBE_HOME.
func (l *lab) user(t *testing.T) *harness.H {
	h := harness.New(t).Routed()
	h.Env = append(h.Env, l.Env...)
	return h
}

func (l *lab) write(name, text string) string {
	l.T.Helper()
	path := filepath.Join(l.Dir, ".ssh", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		l.T.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		l.T.Fatal(err)
	}
	return path
}

func (l *lab) newKey(name, passphrase string) ed25519.PrivateKey {
	l.T.Helper()
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	l.writeKey(name, key, passphrase)
	return key
}

func (l *lab) writeKey(name string, key ed25519.PrivateKey, passphrase string) {
	l.T.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	if err != nil {
		l.T.Fatal(err)
	}
	l.write(name, string(pem.EncodeToMemory(block)))
}

func authorized(key ed25519.PrivateKey) string {
	public, _ := ssh.NewPublicKey(key.Public())
	return string(ssh.MarshalAuthorizedKey(public))
}

// machine is a host. The tests' own look at it goes through the engine, and not through SSH.
type machine struct{ name, ip string }

func (l *lab) newMachine() machine { return l.machineFrom(image) }

func (l *lab) machineFrom(image func() (string, error)) machine {
	l.T.Helper()
	ref, err := image()
	if err != nil {
		l.T.Fatal(err)
	}
	l.machines++
	m := machine{fmt.Sprintf("%s-host%d", l.Profile, l.machines), fmt.Sprint(l.subnet, 10+l.machines)}
	args := append([]string{"run", "--detach", "--tty", "--name", m.name, "--hostname", m.name, "--network", l.network, "--ip", m.ip,
		"--privileged", "--cgroupns=private", "--pids-limit=-1", "--tmpfs", "/run:exec,mode=755", "--tmpfs", "/tmp", "--volume", "/var",
		"--env", "KEYS=" + authorized(l.key) + authorized(l.locked)}, limits()...)
	if engine()[0] == "podman" {
		args = append(args, "--systemd=false", "--http-proxy=false")
	}
	l.T.Cleanup(func() {
		// A frozen process does not die on every kernel. The harness's own delete comes too late for these machines.
		if l.T.Failed() {
			l.T.Log(m.try("journalctl -n 40 --no-pager -p warning").Stdout)
		}
		m.try("/opt/dozekube/bin/auto-pause release")
		tryEngine("kill", m.name)
		mustEngine(l.T, "rm", "--force", "--volumes", m.name)
		_ = os.RemoveAll(filepath.Join(l.Home, "profiles"))
	})
	mustEngine(l.T, append(args, ref, "sh", "-c", boot)...)
	m.waitForBoot(l.T)
	return m
}

func (m machine) waitForBoot(t testing.TB) {
	t.Helper()
	harness.Eventually(t, m.name+" to boot", func() error {
		conn, err := net.DialTimeout("tcp", m.ip+":22", time.Second)
		if err != nil {
			return err
		}
		_ = conn.Close()
		return m.try("systemctl is-active ssh.service systemd-logind.service && [ ! -e /run/nologin ]").Err()
	})
}

func (m machine) try(script string) harness.Result {
	return tryEngine("exec", m.name, "sh", "-c", script)
}

func (m machine) run(t testing.TB, script string) string {
	t.Helper()
	return mustEngine(t, "exec", m.name, "sh", "-c", script)
}

// start is the arguments that start a cluster on the machine as its ordinary user. Later flags win.
func (m machine) start(more ...string) []string {
	return append([]string{"start", "--driver=ssh", "--ssh-ip-address", m.ip, "--ssh-user=dev", "--ssh-key=~/.ssh/lab"}, more...)
}

// snapshotScript lists all that a node could leave behind. It passes over what
// logins and the journal change on any machine.
const snapshotScript = `
find /etc /opt /usr/local /usr/libexec /var /run /home /root /tmp \( -path /var/log/journal -o -path /run/log -o -path /run/systemd \
  -o -path /run/user -o -path /run/sudo -o -path /var/lib/sudo -o -path /run/mount -o -path /run/xtables.lock -o -path /run/motd.dynamic \
  -o -path '*/systemd-private-*' \) -prune -o -print
find /etc -type f -exec sha256sum {} +
cut -d' ' -f5 /proc/1/mountinfo | grep -v ^/run/user | sed 's/^/mount /'
{ iptables-save; ip6tables-save; } 2>/dev/null | grep -E '^-A|^:[^ ]* - '
ls /sys/class/net; ip -4 route show table all; ip -6 route show | grep -v ^fe80; ip netns
systemctl list-units --all --plain --no-legend | cut -d' ' -f1 | grep -E 'kube|containerd|etcd|pause|reaper'
find /sys/fs/cgroup -type d -name '*kube*'
cat /proc/[0-9]*/comm 2>/dev/null | grep -E 'kube|containerd|etcd|pause|reaper|coredns|sleep|httpd|local-path'
cd /proc/sys; grep . net/ipv4/ip_forward net/ipv4/conf/all/route_localnet net/ipv4/conf/all/accept_redirects kernel/panic kernel/panic_on_oops vm/overcommit_memory
grep -s . net/ipv6/conf/all/forwarding net/ipv6/conf/default/accept_dad net/ipv6/conf/eth0/accept_ra || true
`

func (m machine) snapshot(t testing.TB) map[string]bool {
	t.Helper()
	lines := map[string]bool{}
	for line := range strings.Lines(m.run(t, snapshotScript) + "\n") {
		lines[line] = true
	}
	return lines
}

func (m machine) wantAsItWas(t testing.TB, before map[string]bool) {
	t.Helper()
	after := m.snapshot(t)
	for line := range after {
		if !before[line] {
			t.Errorf("left on %s: %s", m.name, line)
		}
	}
	for line := range before {
		if !after[line] {
			t.Errorf("gone from %s: %s", m.name, line)
		}
	}
}
