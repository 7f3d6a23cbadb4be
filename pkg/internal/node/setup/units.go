package setup

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// The units of a node.
const (
	network           = "dozekube-network.service"
	bridge            = "dozekube-bridge.service"
	keepRules         = "dozekube-rules.service"
	guest             = layout.GuestUnit
	dnsSearch         = "dozekube-dns-search.service"
	images            = "dozekube-images.service"
	pullsSocket       = "dozekube-pulls.socket"
	pulls             = "dozekube-pulls.service"
	trim              = "dozekube-trim.service"
	earlyDNS          = "dozekube-early-dns.service"
	containerd        = "containerd.service"
	etcd              = "etcd.service"
	APIServer         = "kube-apiserver.service"
	controllerManager = "kube-controller-manager.service"
	scheduler         = "kube-scheduler.service"
	Kubelet           = "kubelet.service"
	kubeProxy         = "kube-proxy.service"
)

// EarlyUnits start as soon as their files are there.
func EarlyUnits(role profile.Role) []string {
	all := []string{layout.Target, network, images, containerd}
	if role == profile.ControlPlane {
		all = append(all, etcd, APIServer, Kubelet)
	}
	return all
}

// startedUnits adds to EarlyUnits what is only for a machine that is ours, or only for one that is not.
func startedUnits(p *profile.Profile, role profile.Role) []string {
	if !p.Driver.Can().OwnMachines {
		return append(EarlyUnits(role), keepRules)
	}
	units := slices.Concat([]string{pullsSocket}, EarlyUnits(role), []string{guest})
	if isBridged(p) {
		units = append(units, bridge)
	}
	if len(p.Tuning.DNSSearch) > 0 {
		units = append(units, dnsSearch)
	}
	return units
}

// lateUnits first start when the API is ready. Any sooner they would be refused,
// and their back-off would outlast the wait.
func lateUnits(role profile.Role) []string {
	if role == profile.ControlPlane {
		return []string{controllerManager, scheduler, kubeProxy}
	}
	return []string{Kubelet, kubeProxy}
}

// Units are all that a node of this role runs.
func Units(role profile.Role) []string { return slices.Concat(EarlyUnits(role), lateUnits(role)) }

// StartLateUnits starts the units that need the API.
func StartLateUnits(ctx context.Context, node remote.Runner, role profile.Role) error {
	late := remote.Quote(lateUnits(role)...)
	return node.Run(ctx, remote.Cmd{Script: "systemctl --no-block start " + late + " && systemctl -q enable --no-reload " + late})
}

// StartWatchers starts those of a control plane's late units that need only the default roles.
// The controller manager would ask whether the API server is healthy, and again only after a second.
func StartWatchers(ctx context.Context, node remote.Runner) error {
	return node.Run(ctx, remote.Cmd{Script: "systemctl --no-block start " + scheduler + " " + kubeProxy})
}

// HasEarlyDNS reports whether pods reach the name server before the kubelet has reported it ready.
// The route is a rule of the one node, which is ours, beside those of kube-proxy's default mode.
func HasEarlyDNS(p *profile.Profile) bool {
	return len(p.Nodes) == 1 && p.Driver.Can().OwnMachines && !p.OwnCNI && spec.ProxyMode(p.Tuning) == spec.ProxyIPTables
}

// AwaitEarlyDNS returns when that route is there, or false if its time is over.
func AwaitEarlyDNS(ctx context.Context, node remote.Runner) bool {
	return node.Run(ctx, remote.Cmd{Script: "systemctl start " + earlyDNS + ` && [ "$(systemctl show -P SubState ` + earlyDNS + `)" = running ]`}) == nil
}

// AwaitStart returns when a unit's start has ended, well or badly. A failure shows in the waits that follow.
func AwaitStart(ctx context.Context, node remote.Runner, unit string) error {
	return node.Run(ctx, remote.Cmd{Script: "systemctl start " + unit + " 2>/dev/null || true"})
}

// ListFailed is a script that lists the units which systemd has given up.
const ListFailed = "systemctl list-units --failed --plain --no-legend"

// OwnUnits picks dozekube's and its addons' units from the output of ListFailed.
func OwnUnits(ctx context.Context, node remote.Runner, listed string) (failed []string, err error) {
	installed, err := fileset.InstalledOn(ctx, node)
	for line := range strings.Lines(listed) {
		unit, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		file := unit
		if template, _, isInstance := strings.Cut(unit, "@"); isInstance {
			file = template + "@" + path.Ext(unit)
		}
		if strings.HasPrefix(unit, "dozekube") || slices.Contains(installed, layout.UnitDir+"/"+file) {
			failed = append(failed, unit)
		}
	}
	return failed, err
}
