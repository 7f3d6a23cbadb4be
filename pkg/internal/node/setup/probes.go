package setup

import (
	"cmp"
	"net"
	"strconv"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Probe is where a component answers once it has accepted its settings, as seen from its node. One with no URL tells systemd.
type Probe struct{ Unit, URL string }

// Probes lists those of the components that the API server's own readiness says nothing about.
func Probes(p *profile.Profile, n profile.Node) (probes []Probe, err error) {
	t, err := tuningOf(p, n)
	if err != nil {
		return nil, err
	}
	if len(t.fields(spec.Containerd)) > 0 {
		probes = append(probes, Probe{Unit: containerd})
	}
	if spec.ProxyMode(p.Tuning) != spec.ProxyNone {
		probes = append(probes, Probe{kubeProxy, "http://" + local(t.field(spec.KubeProxy, "healthzBindAddress"), "10256") + "/livez"})
	}
	kubelet := t.flags(spec.Kubelet)
	if port := cmp.Or(kubelet.last("healthz-port"), t.field(spec.Kubelet, "healthzPort"), "10248"); port != "0" {
		bound := cmp.Or(kubelet.last("healthz-bind-address"), t.field(spec.Kubelet, "healthzBindAddress"))
		probes = append(probes, Probe{Kubelet, "http://" + local(bound, port) + "/healthz"})
	}
	if n.Role != profile.ControlPlane {
		return probes, nil
	}
	for unit, port := range map[string]int{controllerManager: layout.ControllerManagerPort, scheduler: layout.SchedulerPort} {
		flags := t.flags(componentOf[unit])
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
