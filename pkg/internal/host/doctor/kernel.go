package doctor

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/node/kernel"
)

// Kernel checks the Linux kernel that container nodes would share. root is its file system.
func Kernel(root fs.FS) []Finding {
	findings := []Finding{cgroups(root)}
	for _, limit := range []struct {
		ample  kernel.Setting
		needed int
	}{
		// All nodes and their pods draw on these.
		{kernel.InotifyInstances, 512},
		{kernel.InotifyWatches, 65536},
		{kernel.Setting{Key: "kernel.keys.root_maxkeys", Value: 2000}, 1000},
	} {
		text, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(limit.ample.Key, ".", "/"))
		have, err := strconv.Atoi(strings.TrimSpace(string(text)))
		switch {
		case err != nil: // The kernel lacks the feature, and so the limit.
		case have < limit.needed:
			findings = append(findings, Finding{"limits", Warning,
				i18n.T("%s is %d, which a few nodes can use up", limit.ample.Key, have),
				i18n.M("Raise it with: %s", limit.ample.Command())})
		default:
			findings = append(findings, fine("limits", fmt.Sprintf("%s = %d", limit.ample.Key, have)))
		}
	}
	return findings
}

func cgroups(root fs.FS) Finding {
	const check = "cgroups"
	controllers, err := fs.ReadFile(root, "sys/fs/cgroup/cgroup.controllers")
	if err != nil {
		if _, err := fs.Stat(root, "sys/fs/cgroup/unified"); err == nil {
			return fine(check, "v1 + v2")
		}
		return Finding{check, Warning, i18n.T("this machine has only cgroup v1, so a cluster may not be able to sleep"),
			i18n.M("Add %s to the kernel's command line, and reboot.", "systemd.unified_cgroup_hierarchy=1")}
	}
	for _, name := range []string{"cpu", "memory", "pids"} {
		if !slices.Contains(strings.Fields(string(controllers)), name) {
			return Finding{check, Blocking, i18n.T("the %s controller is off", name),
				i18n.M("Add %s to the kernel's command line, and reboot.", "cgroup_enable="+name)}
		}
	}
	return fine(check, "v2")
}
