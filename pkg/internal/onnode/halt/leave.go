//go:build linux

package halt

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// Leave ends all that dozekube runs on an SSH host, and takes back its mounts, interfaces, routes and packet rules.
func Leave(m machine.Machine) error {
	for _, step := range []func(machine.Machine) error{ForGood, removeCgroups, removeRuntimeFiles, removePodNetwork} {
		if err := step(m); err != nil {
			return err
		}
	}
	claim, err := os.ReadFile(m.At(layout.Claim))
	if err != nil {
		return err
	}
	return removeChains(m, string(claim), "KUBE-")
}

func glob(m machine.Machine, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(m.At(pattern))
		for _, match := range matches {
			paths = append(paths, strings.TrimPrefix(match, m.Root))
		}
	}
	return paths
}

// removeCgroups is for those that the kubelet makes in hierarchies which systemd does not look after.
func removeCgroups(m machine.Machine) error {
	var dirs []string
	for _, slice := range glob(m, "/sys/fs/cgroup/"+podsSlice, "/sys/fs/cgroup/*/"+podsSlice) {
		_ = filepath.WalkDir(m.At(slice), func(dir string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, dir)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // One that stays holds nothing, and goes at a reboot.
	}
	return nil
}

func removeRuntimeFiles(m machine.Machine) error {
	runtime := append(glob(m, "/run/containerd/io.containerd.*"), "/run/containerd/s", "/run/containerd/runc/k8s.io", layout.RunDir)
	// These two may be disks of their own, which stay.
	inside := glob(m, layout.KubeletDir+"/*/*", layout.DataDir+"/containerd/*")
	if err := m.Unmount(append(inside, runtime...)...); err != nil {
		return err
	}
	return m.Remove(runtime...)
}

func removePodNetwork(m machine.Machine) error {
	chosen, _ := os.ReadFile(m.At(layout.PodRangesFile))
	// A pod has an address in each range, so one finds them all.
	pods, _, _ := strings.Cut(cmp.Or(string(chosen), layout.PodCIDR), ",")
	// A pod's network namespace is known by its address. Its interface and routes go with it.
	for _, namespace := range glob(m, "/run/netns/cni-*") {
		name := path.Base(namespace)
		if addresses, _ := m.Run("", "ip", "-n", name, "-o", "address", "show", "to", pods); addresses != "" {
			if _, err := m.Run("", "ip", "netns", "delete", name); err != nil {
				return err
			}
		}
	}
	addresses, _ := m.Run("", "ip", "-o", "address", "show", "to", pods)
	for line := range strings.Lines(addresses) {
		if words := strings.Fields(line); len(words) > 1 && strings.HasPrefix(words[1], "veth") {
			_, _ = m.Run("", "ip", "link", "delete", words[1]) // It may have gone with its namespace.
		}
	}
	for _, script := range glob(m, layout.ConfigDir+"/network", layout.ConfigDir+"/network6") {
		if _, err := m.Run("", script, "down"); err != nil {
			return err
		}
	}
	return nil
}

// removeChains removes the portmap plugin's chains and those with one of the prefixes, with the rules that jump to them.
// Those that an SSH host's claim lists stay.
func removeChains(m machine.Machine, claim string, prefixes ...string) error {
	var foreign string
	for _, family := range []string{"iptables", "ip6tables"} {
		saved, _ := m.Run("", family+"-save") // A host need not have IPv6.
		// Podman may use the portmap plugin too. Its rules name the network that they are for.
		for line := range strings.Lines(saved) {
			if strings.Contains(line, "dnat name: ") && !strings.Contains(line, `name: \"dozekube\"`) {
				foreign += line
			}
		}
		var input string
		for _, table := range strings.Split("\n"+saved, "\n*")[1:] {
			name, rules, _ := strings.Cut(table, "\n")
			changes := withoutChains(rules, func(chain string) bool {
				ours := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(chain, prefix) }) ||
					strings.HasPrefix(chain, "CNI-HOSTPORT-") && foreign == "" || strings.HasPrefix(chain, "CNI-DN-") && !strings.Contains(foreign, chain)
				return ours && !strings.Contains(claim, "\nchain "+family+" "+name+" "+chain+"\n")
			})
			if changes != "" {
				input += "*" + name + "\n" + changes + "COMMIT\n"
			}
		}
		if input == "" {
			continue
		}
		if _, err := m.Run(input, family+"-restore", "-w", "--noflush"); err != nil {
			return err
		}
	}
	return nil
}

// withoutChains turns one table's saved rules into the changes that remove some of its chains.
func withoutChains(rules string, goes func(chain string) bool) string {
	var flush, unhook, remove strings.Builder
	for line := range strings.Lines(rules) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		jump := slices.IndexFunc(words[:len(words)-1], func(word string) bool { return word == "-j" || word == "-g" })
		if chain, declared := strings.CutPrefix(words[0], ":"); declared && goes(chain) {
			flush.WriteString(":" + chain + " - [0:0]\n")
			remove.WriteString("-X " + chain + "\n")
		} else if words[0] == "-A" && !goes(words[1]) && jump > 0 && goes(words[jump+1]) {
			unhook.WriteString("-D" + line[len("-A"):])
		}
	}
	return flush.String() + unhook.String() + remove.String()
}
