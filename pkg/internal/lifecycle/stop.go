package lifecycle

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/layout"
	"github.com/dozekube/dozekube/pkg/internal/profile"
	"github.com/dozekube/dozekube/pkg/internal/remote"
)

// stopScript thaws, since systemd cannot stop a frozen unit. The kubelet goes
// before the containers, so that it restarts none and the API records no failures.
// Each container gets five seconds to save its data, and crictl alone would give them in turn.
const stopScript = `
[ -e ` + layout.UnitDir + `/` + layout.Target + ` ] || exit 0
systemctl stop auto-pause.service 2>/dev/null
[ ! -x ` + layout.BinDir + `/auto-pause ] || auto-pause release
systemctl stop ` + kubelet + `
if [ -S ` + layout.ContainerdSocket + ` ] && containers=$(crictl ps -q 2>/dev/null); then
  echo "$containers" | xargs -r -n 1 -P 64 crictl stop -t 5 >/dev/null
fi
systemctl stop ` + layout.Slice

// Stop stops every node and keeps all data.
func Stop(ctx context.Context, c *cluster.Cluster) error {
	return c.EachNode(func(n *cluster.Node) error {
		step := c.UI.Step("Stopping node %s", n.Name)
		// The driver can stop even a node that does not take this gentler part.
		if conn, err := n.Conn(ctx); err == nil {
			_ = conn.Run(ctx, remote.Cmd{Script: stopScript})
		}
		n.Disconnect()
		return step.End(c.Driver.Stop(ctx, n.Node))
	})
}

// Delete removes the machines. The caller removes the profile afterwards,
// so that a failure leaves what is needed to try again.
func Delete(ctx context.Context, c *cluster.Cluster) error {
	err := c.EachNode(func(n *cluster.Node) error {
		return c.UI.Step("Deleting node %s", n.Name).End(c.Driver.Delete(ctx, n.Node))
	})
	if err != nil {
		return err
	}
	return c.Driver.Cleanup(ctx)
}

// RemoveNode deletes a drained worker's machine, its Node object and its
// certificates, and saves the profile without it. c is stale afterwards.
func RemoveNode(ctx context.Context, c *cluster.Cluster, n *cluster.Node, save func() error) error {
	n.Disconnect()
	if err := c.UI.Step("Deleting node %s", n.Name).End(c.Driver.Delete(ctx, n.Node)); err != nil {
		return err
	}
	client, err := c.Kube()
	if err != nil {
		return err
	}
	if err := client.Dynamic.Resource(kube.Nodes).Delete(ctx, n.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fault.ControlPlane.Wrap(err, "node %s", n.Name)
	}
	if err := c.PKI.ForgetNode(n.Name); err != nil {
		return err
	}
	var rest []profile.Node
	for _, other := range c.Profile.Nodes {
		if other.Name != n.Name {
			rest = append(rest, other)
		}
	}
	c.Profile.Nodes = rest
	return save()
}
