package container

import (
	"errors"
	"strings"
	"testing"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/engine"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func TestARootlessEngineIsToldWhatItLacks(t *testing.T) {
	able := engine.Info{Rootless: true, CgroupV2: true, CanLimit: true}
	publishing := func(port string) *profile.Profile {
		return &profile.Profile{Driver: profile.Podman, Ports: []string{port}, Nodes: make([]profile.Node, 1)}
	}
	for advice, err := range map[string]error{
		"systemd.unified_cgroup_hierarchy=1":                  checkRootless(publishing("8080:80"), engine.Info{Rootless: true}, 1024),
		"Delegate=cpu cpuset io memory pids":                  checkRootless(publishing("8080:80"), engine.Info{Rootless: true, CgroupV2: true, UsesSystemd: true}, 1024),
		"dbus-user-session":                                   checkRootless(publishing("8080:80"), engine.Info{Rootless: true, CgroupV2: true}, 1024),
		"sudo sysctl net.ipv4.ip_unprivileged_port_start=443": checkRootless(publishing("443:443"), able, 1024),
		"sudo modprobe -a ip_tables":                          withModuleAdvice(able, errors.New("netavark: iptables: Protocol not supported")),
	} {
		if !fault.Is(err, fault.RootlessEngine) || !strings.Contains(fault.From(err).NextStep(), advice) {
			t.Errorf("got %v, want the advice %q", err, advice)
		}
	}
	if err := checkRootless(publishing("443:443"), able, 80); err != nil {
		t.Errorf("a port above the lowered limit: %v", err)
	}
	if err := withModuleAdvice(engine.Info{}, errors.New("iptables")); fault.Is(err, fault.RootlessEngine) {
		t.Errorf("an engine that runs as root: %v", err)
	}
}
