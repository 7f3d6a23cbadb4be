package converge

import (
	"context"
)

func (c *run) writeKubeconfig(context.Context) error {
	admin, err := c.Admin()
	if err != nil {
		return err
	}
	return c.Kubeconfigs().Merge(admin, c.UseContext)
}

// routeKubectl points the kubeconfig at a tunnel if the API server needs one, and says how to open it.
func (c *run) routeKubectl(ctx context.Context) error {
	before, err := c.Admin()
	if err != nil {
		return err
	}
	tunnel, err := c.Driver.ChooseRoute(ctx, before.CA)
	if err != nil {
		return err
	}
	after, err := c.Admin()
	if err != nil {
		return err
	}
	if after.Server != before.Server {
		if err := c.Save(); err != nil {
			return err
		}
		if err := c.Kubeconfigs().Merge(after, false); err != nil {
			return err
		}
	}
	if tunnel != "" {
		c.UI.Info("This machine cannot reach the API server at %s. To use kubectl, keep this tunnel open:\n  %s", c.Driver.APIHost(), tunnel)
	}
	return nil
}
