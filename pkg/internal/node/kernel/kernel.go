// Package kernel checks the limits that a node shares with all else on its machine, and says how to raise them.
package kernel

import (
	"context"
	"fmt"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// Setting is a value for sysctl.
type Setting struct {
	Key   string
	Value int
}

func (s Setting) String() string { return fmt.Sprintf("%s=%d", s.Key, s.Value) }

// Command makes the setting, and keeps it beyond a reboot.
func (s Setting) Command() string {
	return fmt.Sprintf("echo %s | sudo tee -a /etc/sysctl.d/dozekube.conf && sudo sysctl %[1]s", s)
}

// Advice says how to make the setting in the kernel that a driver's nodes have.
func (s Setting) Advice(ctx context.Context, driver profile.Driver) i18n.Message {
	if !driver.Can().OwnMachines {
		return i18n.M("Raise the limit on that host:\n  %s", s.Command())
	}
	info, _ := engine.For(driver).Info(ctx) // Without it, the advice is for the usual case.
	return s.adviceFor(driver, info)
}

func (s Setting) adviceFor(driver profile.Driver, info engine.Info) i18n.Message {
	command := s.Command()
	switch {
	case info.InVM && driver == profile.Podman:
		command = `podman machine ssh "` + command + `"`
	case info.InVM && info.Rootless:
		return i18n.M("Stop another cluster, or raise the limit in the engine's virtual machine:\n  %s", command)
	case info.InVM:
		// Docker Desktop's machine has no login, and keeps no file.
		return i18n.M("Stop another cluster, or raise the limit until the engine's virtual machine restarts:\n  %s", "docker run --rm --privileged busybox sysctl -w "+s.String())
	}
	return i18n.M("Stop another cluster, or raise the limit:\n  %s", command)
}
