package converge

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/setup"
	"github.com/dozekube/dozekube/pkg/internal/session"
)

// upgradeNodes is startKubernetes for a cluster that changes its version. A kubelet must never be
// newer than the API server, so the control plane goes first. The first node to fail spares the others.
func (c *run) upgradeNodes(ctx context.Context) error {
	for _, n := range c.Nodes {
		progress := c.UI.Step("Upgrading node %s to Kubernetes %s", n.Name, c.Profile.KubernetesVersion)
		if err := progress.End(c.upgradeNode(ctx, n)); err != nil {
			return err
		}
	}
	return nil
}

func (c *run) upgradeNode(ctx context.Context, n *session.Node) error {
	conn, err := n.Conn(ctx)
	if err != nil {
		return err
	}
	if err := c.syncNode(ctx, n, conn); err != nil {
		return err
	}
	if err := c.waitForAPI(ctx); err != nil {
		return err
	}
	return c.await(ctx, setup.Units, func(ctx context.Context, client *kube.Client) error {
		if err := c.probeComponents(ctx, n, conn); err != nil {
			return err
		}
		why := "not registered"
		err := kube.Until(ctx, client, kube.Nodes, "", named(n.Name), func(all []*corev1.Node) (bool, error) {
			for _, node := range all {
				why = "kubelet " + node.Status.NodeInfo.KubeletVersion
			}
			return why == "kubelet "+c.Profile.KubernetesVersion, nil
		})
		if err != nil {
			return fault.Node.Wrap(errors.New(why), "node %s did not become ready", n.Name)
		}
		return nil
	})
}
