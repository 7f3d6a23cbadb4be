package kind

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	core "github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func (p *program) newDeleteCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: i18n.T("Delete a cluster and its data, if it exists"), Args: cobra.NoArgs}
	name, kubeconfig := nameFlag(cmd, defaultName), kubeconfigFlag(cmd)
	cmd.RunE = p.opened(func(ctx context.Context, _ []string) error {
		clusters, err := p.clusters()
		if err != nil {
			return err
		}
		p.say("Deleting cluster %q ...", *name)
		return p.delete(ctx, clusters, *name, *kubeconfig)
	})
	return cmd
}

func (p *program) newDeleteManyCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "clusters [NAME...]", Short: i18n.T("Delete clusters and their data")}
	all, kubeconfig := cmd.Flags().BoolP("all", "A", false, i18n.T("Delete every cluster that kind get clusters lists")), kubeconfigFlag(cmd)
	cmd.RunE = p.opened(func(ctx context.Context, names []string) error {
		if !*all && len(names) == 0 {
			return fault.Usage.New("%s", "no cluster names provided")
		}
		clusters, err := p.clusters()
		if err != nil {
			return err
		}
		if *all {
			names = namesOf(clusters)
		}
		for _, name := range names {
			err = errors.Join(err, p.delete(ctx, clusters, name, *kubeconfig))
		}
		if err == nil {
			p.say("Deleted clusters: %q", names)
		}
		return err
	})
	return cmd
}

func (p *program) delete(ctx context.Context, clusters []cluster, name, kubeconfig string) error {
	c, found := named(clusters, name)
	if !found {
		p.warnOfNamesake(name, kubeconfig)
		return nil
	}
	_, err := core.Delete(ctx, p.host.Target(c.Name), false)
	if err == nil && kubeconfig != "" { // It may have been exported there.
		files := p.env.KubeconfigsOf(c.Profile)
		files.Path = kubeconfig
		err = files.Remove(c.Name, c.ID)
	}
	if err != nil {
		return fault.Unexpected.Wrap(err, "%s", fmt.Sprintf("failed to delete cluster %q", name))
	}
	p.say("Deleted nodes: %q", c.nodes())
	return nil
}

// warnOfNamesake keeps the user from believing that a cluster of the real kind has gone.
func (p *program) warnOfNamesake(name, kubeconfig string) {
	files := p.env.KubeconfigsOf(&profile.Profile{Kubeconfig: kubeconfig, Names: profile.Names{Context: contextOf(name)}})
	if fault.Is(files.Check("", ""), fault.ContextTaken) {
		p.env.UI.Warn("the context %s belongs to another program, engine or home, so it and its cluster stay", contextOf(name))
	}
}
