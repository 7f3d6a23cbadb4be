//go:build linux

package halt

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// bootMount is the last mount of a container's entry point. Those before it are the engine's.
const bootMount = "/run/dozekube-node/proc"

// bootsOwn are what a container has in /run when it has just booted.
var bootsOwn = strings.Fields(".containerenv credentials dbus dozekube dozekube-node initctl lock log mount secrets sshd sudo systemd udev user utmp")

// Reset gives a halted container the mounts, the network and the runtime files of one that has just booted. It takes away
// only what Kubernetes and dozekube are known to leave. If anything else is there, it names that, and the node needs a boot.
// own are the points at which the user has mounted folders.
func Reset(m machine.Machine, own []string) (left string, err error) {
	for _, step := range []func(machine.Machine) error{removeCgroups, removePodMounts, removeNetwork, removeRunFiles} {
		if err := step(m); err != nil {
			return "", err
		}
	}
	mounts, err := strayMounts(m, own)
	return strings.Join(slices.Concat(mounts, strayProcesses(m), strayNetwork(m)), "; "), err
}

func removePodMounts(m machine.Machine) error {
	return m.Unmount(append(glob(m, layout.KubeletDir+"/*/*", layout.DataDir+"/containerd/*"), "/run/containerd", "/run/netns")...)
}

// removeNetwork does not wait for the pods' interfaces to go with their namespaces, which the kernel frees at its leisure.
func removeNetwork(m machine.Machine) error {
	var batch strings.Builder
	for _, link := range glob(m, "/sys/class/net/veth*") {
		fmt.Fprintf(&batch, "link set %s group %d\n", path.Base(link), routeProtocol)
	}
	fmt.Fprintf(&batch, "link delete group %[1]d\nroute flush proto %[1]d\n", routeProtocol)
	_, _ = m.Run(batch.String(), "ip", "-force", "-batch", "-") // Some are gone already. strayNetwork shows what is not.
	_, _ = m.Run("", "ip", "-6", "route", "flush", "proto", strconv.Itoa(routeProtocol))
	if err := removeChains(m, "", "KUBE-", "DOZEKUBE-"); err != nil {
		return err
	}
	// New pods get the old ones' addresses. A kernel that tracks no connections has none to forget.
	_, _ = m.Run("", "conntrack", "--flush")
	return nil
}

// routeProtocol marks the routes of the node's network script. No interface has it as its group.
const routeProtocol = 213

// removeRunFiles leaves the locks, which other commands may be holding, and all with a mount in it.
func removeRunFiles(m machine.Machine) error {
	gone := slices.DeleteFunc(glob(m, "/run/*", layout.RunDir+"/*", "/dev/shm/*"), func(p string) bool {
		return path.Dir(p) == "/run" && slices.Contains(bootsOwn, path.Base(p)) || path.Ext(p) == ".lock"
	})
	mounts, err := m.Mounts()
	for _, p := range gone {
		if err == nil && !slices.ContainsFunc(mounts, func(mount machine.Mount) bool { return layout.Within(mount.Point, p) }) {
			err = os.RemoveAll(m.At(p))
		}
	}
	return err
}

// strayMounts are those at system paths that came after the boot. A restore takes away the others with the data.
func strayMounts(m machine.Machine, own []string) (stray []string, err error) {
	mounts, err := m.Mounts()
	booted := slices.IndexFunc(mounts, func(mount machine.Mount) bool { return mount.Point == bootMount })
	for _, mount := range mounts[booted+1:] {
		if layout.IsSystem(mount.Point) && !slices.Contains(own, mount.Point) && !layout.Within(mount.Point,
			layout.DataDir, "/proc/sys", "/sys/fs/cgroup", "/dev/mqueue", "/run/lock", "/run/credentials", "/run/user", "/run/systemd", path.Dir(bootMount)) {
			stray = append(stray, "a mount at "+mount.Point)
		}
	}
	return stray, err
}

// strayProcesses are those in a unit that no boot starts, and those that a login has left behind.
func strayProcesses(m machine.Machine) (stray []string) {
	for _, status := range glob(m, "/proc/[0-9]*/status") {
		text, _ := os.ReadFile(m.At(status))
		cgroups, _ := os.ReadFile(m.At(path.Dir(status) + "/cgroup"))
		if found := orphan.FindSubmatch(text); found != nil && !bootsProcess.Match(append(append(found[1], ' '), cgroups...)) {
			stray = append(stray, "process "+string(found[1]))
		}
	}
	return stray
}

var (
	// orphan matches the status of a live child of systemd.
	orphan = regexp.MustCompile(`(?ms)\AName:\t([^\n]*)$.*^State:\t[^ZX].*^PPid:\t1$`)
	// bootsProcess matches a name and its cgroups. What the halt has killed may take a moment to go.
	bootsProcess = regexp.MustCompile(`^sshd |/(systemd-[\w-]+|dbus|containerd|dozekube-pulls)\.service|/kubepods`)
)

// bootsNetwork has, for each command, all that it says of a container that has just booted.
// Docker's resolver takes some rules, and the kernel gives each namespace an idle interface for each kind of tunnel that it has.
var bootsNetwork = []struct {
	command string
	line    *regexp.Regexp
}{
	{"ip -o link", regexp.MustCompile(`^\d+: (lo|eth\d+@\w+|\w+0@NONE):`)},
	{"ip -o address", regexp.MustCompile(`^\d+: (lo +inet6? (127\.0\.0\.1/8|::1/128)|eth\d+ +inet6? [\da-f.:]+/([12]?\d|64)) `)},
	{"ip -4 route show table all", regexp.MustCompile(`^default |^[\d.]+ via [\d.]+\.1 dev eth0| proto kernel `)},
	{"ip -6 route show table all", regexp.MustCompile(`^default |ff00::/8 | proto kernel `)},
	{"ip rule", regexp.MustCompile(`from all lookup (local|main|default)`)},
	{"iptables-save", bootsRule},
	{"ip6tables-save", bootsRule},
	{"nft list tables", regexp.MustCompile(`^table ip6? (filter|nat|mangle|raw|security|docker-dns)$`)},
}

var bootsRule = regexp.MustCompile(`^([#*]|COMMIT|:\w+ ACCEPT |:DOCKER_)|127\.0\.0\.11|--comment isolated`)

func strayNetwork(m machine.Machine) (stray []string) {
	for _, look := range bootsNetwork {
		said, _ := m.Run("", strings.Fields(look.command)...) // The kernel may lack IPv6 or nftables.
		for line := range strings.Lines(said) {
			if line = strings.TrimSpace(line); !look.line.MatchString(line) {
				stray = append(stray, look.command+": "+line)
				break
			}
		}
	}
	return stray
}
