package setup

import (
	"context"
	"fmt"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// volumes are the paths of the node that a component is to see at other places.
func (t tuning) volumes(component spec.Component) (volumes []spec.Mount) {
	for _, e := range t.extras {
		if e.Component != component || e.Key != spec.VolumeKey {
			continue
		}
		volume, _ := spec.ParseVolume(e.Value) // spec.ParseExtra has checked it.
		volumes = append(volumes, volume)
	}
	return volumes
}

// UnitPath writes a volume's path for BindPaths, which knows quotes but no escapes.
func (templateData) UnitPath(p string) string { return `"` + strings.ReplaceAll(p, "%", "%%") + `"` }

// prepareExtras makes the volumes that are missing, as folders, and looks for what kube-proxy's mode needs. Most clusters need neither.
func (n Node) prepareExtras(ctx context.Context, conn remote.Runner) error {
	t, err := tuningOf(n.Profile, n.Node)
	if err != nil {
		return err
	}
	if spec.ProxyMode(t.Tuning) == spec.ProxyIPVS {
		if err := conn.Run(ctx, remote.Cmd{Script: "PATH=$PATH:/usr/sbin:/sbin; ipset list -n >/dev/null"}); err != nil {
			return fault.Node.Wrap(err, "node %s cannot run kube-proxy in the mode ipvs", n.Name).Next("Use %s instead.", spec.ProxyNFTables)
		}
	}
	var script string
	for _, component := range componentOf {
		for _, volume := range t.volumes(component) {
			script += fmt.Sprintf("[ -e %[1]s ] || mkdir -p %[1]s || exit\n", remote.Quote(volume.Host))
		}
	}
	if script == "" || n.Role != profile.ControlPlane {
		return nil
	}
	return conn.Run(ctx, remote.Cmd{Script: script})
}
