//go:build linux

package halt

import (
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine/machinetest"
)

// underDocker is a container as Docker boots it, with the user's socket mounted.
func underDocker(t *testing.T) *machinetest.Fake {
	f := machinetest.Container(t, "/run/systemd/private=", "/run/docker.sock=", layout.RunDir+"/awake.lock=",
		"/proc/7/status=Name:\tsshd\nState:\tS (sleeping)\nPPid:\t1\n", "/proc/8/status=Name:\tbash\nState:\tS (sleeping)\nPPid:\t17\n",
		"/proc/9/status=Name:\tdbus-daemon\nState:\tS (sleeping)\nPPid:\t1\n", "/proc/9/cgroup=0::/system.slice/dbus.service\n")
	f.Mount("/etc/hosts", "/run/docker.sock", bootMount, "/run/lock")
	f.Answers = map[string]string{
		"ip -o link":    "1: lo: <LOOPBACK>\n2: tunl0@NONE: <NOARP>\n9: eth0@if10: <UP>\n",
		"ip -o address": "1: lo    inet 127.0.0.1/8 scope host lo\n9: eth0    inet 192.168.241.2/24 brd 192.168.241.255\n",
		"ip -4 route":   "default via 192.168.241.1 dev eth0 \n192.168.241.0/24 dev eth0 proto kernel scope link\n",
		"iptables-save": "# Generated\n*nat\n:OUTPUT ACCEPT [0:0]\n:DOCKER_OUTPUT - [0:0]\n-A OUTPUT -d 127.0.0.11/32 -j DOCKER_OUTPUT\nCOMMIT\n",
		"nft list":      "table ip nat\n",
	}
	return f
}

func TestResetLeavesWhatABootMakes(t *testing.T) {
	f := underDocker(t)
	const token = layout.KubeletDir + "/pods/1/token"
	f.Write(token+"/", "/run/netns/cni-a=", "/run/flannel/subnet.env=", "/dev/shm/x=", layout.RunDir+"/auto-pause.json=", "/sys/class/net/veth1/")
	f.Mount(token, "/run/netns/cni-a")
	if left, err := Reset(f.Machine, nil); left != "" || err != nil {
		t.Fatalf("%q is left: %v", left, err)
	}
	f.Want("/run", "/run/systemd/private=", "/run/docker.sock=", layout.RunDir+"/awake.lock=")
	f.Want("/dev/shm")
	wantInOrder(t, f.Ran, "link set veth1 group", "conntrack --flush")
	if len(f.Table) != 4 {
		t.Errorf("the mounts are %v", f.Table)
	}
}

func TestResetNamesWhatItDoesNotKnow(t *testing.T) {
	for want, leave := range map[string]func(*machinetest.Fake){
		"cilium_host":  func(f *machinetest.Fake) { f.Answers["ip -o link"] += "3: cilium_host@cilium_net: <UP>\n" },
		"10.0.0.9/32":  func(f *machinetest.Fake) { f.Answers["ip -o address"] += "9: eth0    inet 10.0.0.9/32 scope global\n" },
		"blackhole":    func(f *machinetest.Fake) { f.Answers["ip -4 route"] += "blackhole 10.1.0.0/16\n" },
		"-j DROP":      func(f *machinetest.Fake) { f.Answers["iptables-save"] += "*filter\n-A INPUT -j DROP\nCOMMIT\n" },
		"FORWARD DROP": func(f *machinetest.Fake) { f.Answers["iptables-save"] += "*filter\n:FORWARD DROP [0:0]\nCOMMIT\n" },
		"inet calico":  func(f *machinetest.Fake) { f.Answers["nft list"] += "table inet calico\n" },
		"/sys/fs/bpf":  func(f *machinetest.Fake) { f.Mount("/sys/fs/bpf") },
		"process perl": func(f *machinetest.Fake) { f.Write("/proc/20/status=Name:\tperl\nState:\tS (sleeping)\nPPid:\t1\n") },
	} {
		f := underDocker(t)
		leave(f)
		if left, err := Reset(f.Machine, nil); !strings.Contains(left, want) || err != nil {
			t.Errorf("got %q, want %s: %v", left, want, err)
		}
	}
}
