//go:build linux

// Package halt tears a node down.
package halt

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

const podsSlice = "kubepods.slice"

// IsSetUp reports whether the node has ever had anything to run.
func IsSetUp(m machine.Machine) bool { return m.Has(layout.UnitDir + "/" + layout.Target) }

// stopKubelet thaws first, since systemd cannot stop a frozen unit. The kubelet goes
// before the containers, so that it restarts none and the API records no failures.
// What fails here shows when the units are stopped.
func stopKubelet(m machine.Machine) {
	_ = m.Systemctl("stop", "auto-pause.service")
	_, _ = m.Run("", layout.Program, "auto-pause", "release")
	_ = m.Systemctl("stop", "kubelet.service")
}

// Stop ends Kubernetes, and gives each container five seconds to save its data.
func Stop(m machine.Machine) error {
	if !IsSetUp(m) {
		return nil
	}
	stopKubelet(m)
	if m.Has(layout.ContainerdSocket) {
		containers, _ := m.Run("", "crictl", "ps", "-q")
		// crictl alone would give them their time in turn.
		var group errgroup.Group
		group.SetLimit(64)
		for _, id := range strings.Fields(containers) {
			group.Go(func() error {
				_, err := m.Run("", "crictl", "stop", "-t", "5", id)
				return err
			})
		}
		_ = group.Wait() // The driver ends what is left.
	}
	return m.Systemctl("stop", layout.Slice)
}

// Halt ends all that the node runs. Pods get no time, since they have had it, have only just started, or lose their data anyway.
func Halt(m machine.Machine) error {
	if !IsSetUp(m) {
		return nil
	}
	stopKubelet(m)
	_ = m.Systemctl("kill", "-s", "KILL", podsSlice)
	members, err := m.List(layout.UnitDir + "/" + layout.Target + ".wants")
	if err != nil {
		return err
	}
	for i, link := range members {
		members[i] = path.Base(link)
	}
	// Naming the target's members makes systemctl wait for them too.
	if err := m.Systemctl(slices.Concat([]string{"stop", podsSlice, layout.Target, layout.Slice, "dozekube-dockerd.service"}, members)...); err != nil {
		return err
	}
	// The shims outlive containerd by design.
	for _, tree := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if pids, _ := os.ReadFile(m.At(tree + "/system.slice/containerd.service/cgroup.procs")); len(pids) > 0 {
			kill(pids)
		}
	}
	_ = m.Systemctl(append([]string{"reset-failed", "cri-containerd-*"}, members...)...) // Some are not loaded.
	return nil
}

// ForGood is Halt, after which nothing starts at a boot either, until the next start.
func ForGood(m machine.Machine) error {
	if !IsSetUp(m) {
		return nil
	}
	if err := m.Systemctl("-q", "disable", "--no-reload", layout.Target); err != nil {
		return err
	}
	return Halt(m)
}

func kill(pids []byte) {
	for _, text := range strings.Fields(string(pids)) {
		// A process of another PID namespace is listed as 0.
		if pid, _ := strconv.Atoi(text); pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
		}
	}
}
