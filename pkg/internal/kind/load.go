package kind

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
)

func (p *program) newLoadImageCmd() *cobra.Command {
	return p.newLoadCmd("docker-image IMAGE...", i18n.T("Load images from Docker or Podman"), images.Engine)
}

func (p *program) newLoadArchiveCmd() *cobra.Command {
	return p.newLoadCmd("image-archive TAR...", i18n.T("Load images from archives"), images.Archive)
}

func (p *program) newLoadCmd(use, short string, from images.Origin) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.MinimumNArgs(1)}
	name, nodes := nameFlag(cmd, defaultName), cmd.Flags().StringSlice("nodes", nil, i18n.T("Nodes that are to get them (default: all)"))
	cmd.RunE = p.opened(func(ctx context.Context, sources []string) error {
		c, err := p.need(*name)
		if err != nil {
			return err
		}
		loaded, err := images.Load(ctx, p.host.Target(c.Name), images.Loading{Sources: slices.Compact(sources), From: from, Nodes: *nodes, Stdin: cmd.InOrStdin()})
		if err == nil {
			p.env.UI.Success("Loaded %s.", strings.Join(loaded, ", "))
		}
		return err
	})
	return cmd
}
