package cluster

import (
	"context"
	"net"

	"github.com/dozekube/dozekube/pkg/internal/node/driver/sshhost"
	"github.com/dozekube/dozekube/pkg/internal/state/kubeconfig"
)

// apiHost is the name or address by which kubectl knows the API server. kubectl
// may go through a tunnel for a while, which is no reason for a new certificate.
func (o *operation) apiHost() string {
	if host, ok := o.Driver.(*sshhost.Driver); ok {
		return host.APIHost()
	}
	host, _, _ := net.SplitHostPort(o.Driver.APIAddress())
	return host
}

func (c *convergence) writeKubeconfig(context.Context) error {
	admin, err := c.Admin()
	if err != nil {
		return err
	}
	return kubeconfig.Merge(admin, c.useContext)
}

// routeKubectl points the kubeconfig at an SSH host or at a tunnel to it, and
// says how to open the tunnel. For other drivers it does nothing.
func (c *convergence) routeKubectl(ctx context.Context) error {
	host, ok := c.Driver.(*sshhost.Driver)
	if !ok {
		return nil
	}
	before, err := c.Admin()
	if err != nil {
		return err
	}
	tunnel, err := host.ChooseRoute(ctx, before.CA)
	if err != nil {
		return err
	}
	after, err := c.Admin()
	if err != nil {
		return err
	}
	if after.Server != before.Server {
		if err := c.save(); err != nil {
			return err
		}
		if err := kubeconfig.Merge(after, false); err != nil {
			return err
		}
	}
	if tunnel != "" {
		c.UI.Info("This machine cannot reach the API server at %s. To use kubectl, keep this tunnel open:\n  %s", host.APIHost(), tunnel)
	}
	return nil
}
