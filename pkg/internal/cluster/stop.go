package cluster

import (
	"context"

	"github.com/dozekube/dozekube/pkg/internal/base/layout"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// stopScript thaws, since systemd cannot stop a frozen unit. The kubelet goes
// before the containers, so that it restarts none and the API records no failures.
// Each container gets five seconds to save its data, and crictl alone would give them in turn.
const stopScript = `
[ -e ` + layout.UnitDir + `/` + layout.Target + ` ] || exit 0
systemctl stop auto-pause.service 2>/dev/null
[ ! -x ` + layout.BinDir + `/auto-pause ] || auto-pause release
systemctl stop ` + setup.Kubelet + `
if [ -S ` + layout.ContainerdSocket + ` ] && containers=$(crictl ps -q 2>/dev/null); then
  echo "$containers" | xargs -r -n 1 -P 64 crictl stop -t 5 >/dev/null
fi
systemctl stop ` + layout.Slice

// Stop stops every node and keeps all data.
func (t Target) Stop(ctx context.Context) error {
	return t.change(ctx, func(o *operation) []step { return []step{{"stop the nodes", o.stopNodes}} })
}

func (o *operation) stopNodes(ctx context.Context) error {
	return o.EachNode(func(n *session.Node) error { return o.stopNode(ctx, n) })
}

func (o *operation) stopNode(ctx context.Context, n *session.Node) error {
	step := o.UI.Step("Stopping node %s", n.Name)
	// The driver can stop even a node that does not take this gentler part.
	if conn, err := n.Conn(ctx); err == nil {
		_ = conn.Run(ctx, remote.Cmd{Script: stopScript})
	}
	n.Disconnect()
	return step.End(o.Driver.Stop(ctx, n.Node))
}
