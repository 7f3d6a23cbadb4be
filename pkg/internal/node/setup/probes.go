package setup

import (
	"cmp"
	"net"
	"strconv"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Probe is where a component answers once it has accepted its settings, as seen from its node.
type Probe struct{ Unit, URL string }

// Probes lists those of the components that the API server's own readiness says nothing about.
func Probes(t profile.Tuning, role profile.Role) ([]Probe, error) {
	proxy, err := flagsFor(t, spec.KubeProxy)
	if err != nil {
		return nil, err
	}
	probes := []Probe{{kubeProxy, "http://" + local(cmp.Or(proxy.last("healthzBindAddress"), "127.0.0.1"), "10256") + "/livez"}}
	kubelet, err := flagsFor(t, spec.Kubelet)
	if err != nil {
		return nil, err
	}
	if port := cmp.Or(kubelet.last("healthz-port"), "10248"); port != "0" {
		probes = append(probes, Probe{Kubelet, "http://" + local(kubelet.last("healthz-bind-address"), port) + "/healthz"})
	}
	if role != profile.ControlPlane {
		return probes, nil
	}
	for unit, port := range map[string]int{controllerManager: layout.ControllerManagerPort, scheduler: layout.SchedulerPort} {
		flags, err := flagsFor(t, componentOf[unit])
		if err != nil {
			return nil, err
		}
		if chosen := cmp.Or(flags.last("secure-port"), strconv.Itoa(port)); chosen != "0" {
			probes = append(probes, Probe{unit, "https://" + local(flags.last("bind-address"), chosen) + "/healthz"})
		}
	}
	return probes, nil
}

// local is the address that reaches a server bound to HOST or HOST:PORT.
func local(bound, port string) string {
	if host, own, err := net.SplitHostPort(bound); err == nil {
		bound, port = host, own
	}
	if bound == "" || net.ParseIP(bound).IsUnspecified() {
		bound = "127.0.0.1"
	}
	return net.JoinHostPort(bound, port)
}
