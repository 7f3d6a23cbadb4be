package container

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/engine"
	"github.com/dozekube/dozekube/pkg/internal/profile"
)

// procFile is empty on systems other than Linux.
func procFile(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return string(data)
}

// runtimeFlags go before a subcommand that runs something. crun refuses hybrid cgroups.
func (d *containerDriver) runtimeFlags(info engine.Info) []string {
	if d.engine.Name == profile.Podman && !info.InVM && !info.CgroupV2 && info.Runtime == "crun" {
		if runc, err := exec.LookPath("runc"); err == nil {
			return []string{"--runtime=" + runc}
		}
	}
	return nil
}

// limitFlags keep Podman, which runs as our child, from asking for limits that it may not grant.
func (d *containerDriver) limitFlags(info engine.Info) []string {
	if d.engine.Name != profile.Podman || info.InVM {
		return nil
	}
	return inheritedLimits(procFile("self/status"), procFile("self/limits"), procFile("sys/kernel/pid_max"))
}

// inheritedLimits is nil if root can have CAP_SYS_RESOURCE, and else the present hard limits as flags.
func inheritedLimits(status, limits, pidMax string) []string {
	const capSysResource = 1 << 24
	bounding := regexp.MustCompile(`(?m)^CapBnd:\s*(\w+)`).FindStringSubmatch(status)
	if bounding == nil {
		return nil
	}
	if set, err := strconv.ParseUint(bounding[1], 16, 64); err != nil || set&capSysResource != 0 {
		return nil
	}
	var flags []string
	for _, match := range regexp.MustCompile(`(?m)^Max (open files|processes) +\w+ +(\d+)`).FindAllStringSubmatch(limits, -1) {
		name := "nofile"
		hard, _ := strconv.Atoi(match[2])
		if match[1] == "processes" {
			name = "nproc"
			// Podman first lowers its own limit to this, and cannot raise it again.
			if most, err := strconv.Atoi(strings.TrimSpace(pidMax)); err == nil {
				hard = min(hard, most)
			}
		}
		flags = append(flags, "--ulimit", fmt.Sprintf("%s=%d:%[2]d", name, hard))
	}
	return flags
}

// uplinkMTU is the smallest MTU of the host's ways out, or 0 if that is not known.
// With larger packets than that, downloads in a node stall behind many VPNs.
func uplinkMTU() int {
	mtu := 0
	for _, name := range uplinks(procFile("net/route")) {
		if link, err := net.InterfaceByName(name); err == nil && (mtu == 0 || link.MTU < mtu) {
			mtu = link.MTU
		}
	}
	return mtu
}

// uplinks are the interfaces with a route to 0.0.0.0/0, or to the 0.0.0.0/1 by which VPNs override it.
func uplinks(routes string) []string {
	var names []string
	for line := range strings.Lines(routes) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "00000000" {
			names = append(names, fields[0])
		}
	}
	return names
}

// hasModules reports whether the engine's machine has /lib/modules, which a kernel without modules lacks.
func hasModules(info engine.Info) bool {
	_, err := os.Stat("/lib/modules")
	return info.InVM || err == nil
}
