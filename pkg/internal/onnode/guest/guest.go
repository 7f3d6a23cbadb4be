//go:build linux

// Package guest gives a container node what scripts expect of minikube's, and makes its data outlast the container.
package guest

import (
	"os"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/onnode/machine"
)

// Up runs at every boot, since mounts do not last and the engine writes /etc/hosts anew.
func Up(m machine.Machine, hostIP string) error {
	if err := m.Remove(layout.AllKept); err != nil {
		return err
	}
	// Where the mark is in sight, the mount has failed and pods lack their files. The kubelet starts them again.
	if slices.ContainsFunc(MinikubeFolders, func(folder string) bool { return m.Has(folder + movedMark) }) {
		if err := m.Systemctl("stop", containers); err != nil {
			return err
		}
	}
	if _, err := keep(m); err != nil {
		return err
	}
	if err := dropInstalled(m); err != nil {
		return err
	}
	if err := keepContainerdFolder(m); err != nil {
		return err
	}
	if err := nameHost(m, hostIP); err != nil {
		return err
	}
	// For ping without root. The setting belongs to the node's own network namespace, and a rootless one may refuse it.
	_ = os.WriteFile(m.At("/proc/sys/net/ipv4/ping_group_range"), []byte("0 65535"), 0o644)
	return addUser(m)
}

// Down runs at shutdown, and leaves nothing that only the container holds. It also runs when its unit alone restarts.
func Down(m machine.Machine) error {
	// systemd stops the pods' containers beside this unit, and they may take some seconds.
	if state, _ := m.Run("", "systemctl", "is-system-running"); strings.TrimSpace(state) == "stopping" {
		_ = m.Systemctl("stop", containers) // One that had to be killed counts as a failure.
	}
	if kept, err := keep(m); !kept || err != nil {
		return err
	}
	if err := keepContainerdFolder(m); err != nil {
		return err
	}
	if err := noteInstalled(m); err != nil {
		return err
	}
	return os.WriteFile(m.At(layout.AllKept), nil, 0o644)
}

// nameHost writes in place, since the file is a mount.
func nameHost(m machine.Machine, ip string) error {
	text, err := os.ReadFile(m.At("/etc/hosts"))
	if err != nil {
		return err
	}
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(text)), "\n"), func(line string) bool {
		return strings.HasSuffix(line, "\t"+layout.MinikubeHostAlias)
	})
	return os.WriteFile(m.At("/etc/hosts"), []byte(strings.Join(append(lines, ip+"\t"+layout.MinikubeHostAlias+"\n"), "\n")), 0o644)
}

func addUser(m machine.Machine) error {
	if _, unknown := m.Run("", "id", "docker"); unknown != nil {
		if _, err := m.Run("", "groupadd", "--force", "docker"); err != nil {
			return err
		}
		// sshd refuses a user whose password is locked, but takes one that no password matches.
		if _, err := m.Run("", "useradd", "--create-home", "--shell", "/bin/bash", "--gid", "docker", "--password", "*", "docker"); err != nil {
			return err
		}
	} else if !m.Has("/home/docker") {
		// A restore has brought a /home from before there was one.
		if _, err := m.Run("", "install", "-d", "-o", "docker", "-g", "docker", "/home/docker"); err != nil {
			return err
		}
	}
	return os.WriteFile(m.At("/etc/sudoers.d/docker"), []byte("docker ALL=(ALL) NOPASSWD: ALL\n"), 0o644)
}
