package kind

import (
	"context"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
)

func (p *program) newGetClustersCmd() *cobra.Command {
	return &cobra.Command{
		Use:   "clusters",
		Short: i18n.T("List the clusters that these commands have made"),
		Args:  cobra.NoArgs,
		RunE: p.opened(func(context.Context, []string) error {
			clusters, err := p.clusters()
			if err != nil {
				return err
			} else if len(clusters) == 0 {
				p.say("No kind clusters found.")
			}
			return p.print(namesOf(clusters)...)
		}),
	}
}

func namesOf(clusters []cluster) (names []string) {
	for _, c := range clusters {
		names = append(names, c.name())
	}
	return names
}

func (p *program) newGetNodesCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: i18n.T("List the nodes of a cluster"), Args: cobra.NoArgs}
	name, all := nameFlag(cmd, defaultName), cmd.Flags().BoolP("all-clusters", "A", false, i18n.T("List those of every cluster"))
	cmd.RunE = p.opened(func(context.Context, []string) error {
		clusters, err := p.clusters()
		var nodes []string
		for _, c := range clusters {
			if *all || c.name() == *name {
				nodes = append(nodes, c.nodes()...)
			}
		}
		switch {
		case err != nil:
			return err
		case nodes == nil && *all:
			p.say("No kind nodes for any cluster.")
		case nodes == nil:
			p.say("No kind nodes found for cluster %q.", *name)
		}
		return p.print(nodes...)
	})
	return cmd
}

func (p *program) newGetKubeconfigCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "kubeconfig", Short: i18n.T("Print a kubeconfig for this cluster alone, with the administrator's key"), Args: cobra.NoArgs}
	name, internal := nameFlag(cmd, defaultName), internalFlag(cmd)
	cmd.RunE = p.opened(func(context.Context, []string) error {
		c, err := p.need(*name)
		if err != nil {
			return err
		}
		text, err := access.Kubeconfig(p.host.Target(c.Name), c.apiAddress(*internal))
		if err != nil {
			return err
		}
		return p.print(string(text))
	})
	return cmd
}

func internalFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("internal", false, i18n.T("Give the address at which containers on the cluster's network reach it"))
}

// apiAddress is empty for the one in the cluster's own context.
func (c cluster) apiAddress(internal bool) string {
	port := c.Network().APIPort
	if internal {
		return net.JoinHostPort(c.Nodes[0].MachineName(), strconv.Itoa(port))
	}
	if address := c.Tuning.ListenAddress; address.IsValid() && !address.IsUnspecified() {
		return net.JoinHostPort(address.String(), strconv.Itoa(c.Published[port]))
	}
	return ""
}
