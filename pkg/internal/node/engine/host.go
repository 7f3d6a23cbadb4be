package engine

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// RuntimeFlags go before a subcommand that runs something. crun refuses hybrid cgroups.
func (e *Engine) RuntimeFlags(info Info) []string {
	if e.Name == profile.Podman && !info.InVM && !info.CgroupV2 && info.Runtime == "crun" {
		if runc, err := exec.LookPath("runc"); err == nil {
			return []string{"--runtime=" + runc}
		}
	}
	return nil
}

// LimitFlags keep Podman, which runs as our child, from asking for limits that it may not grant.
func (e *Engine) LimitFlags(info Info) []string {
	if e.Name != profile.Podman || info.InVM {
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

// procFile is empty on systems other than Linux.
func procFile(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return string(data)
}
