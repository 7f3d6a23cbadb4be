package kind

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
)

func (p *program) newExportKubeconfigCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "kubeconfig", Short: i18n.T("Put the cluster's context in a kubeconfig, and make it the current one"), Args: cobra.NoArgs}
	name, path, internal := nameFlag(cmd, defaultName), kubeconfigFlag(cmd), internalFlag(cmd)
	cmd.RunE = p.opened(func(context.Context, []string) error {
		c, err := p.need(*name)
		if err != nil {
			return err
		}
		if err := access.ExportKubeconfig(p.host.Target(c.Name), c.apiAddress(*internal), *path); err != nil {
			return err
		}
		p.say("Set kubectl context to %q", c.ContextName())
		return nil
	})
	return cmd
}

func (p *program) newExportLogsCmd() *cobra.Command {
	cmd := &cobra.Command{Use: "logs [DIR]", Short: i18n.T("Write the logs of the nodes and their pods to a folder, by default a temporary one"), Args: cobra.MaximumNArgs(1)}
	name := nameFlag(cmd, defaultName)
	cmd.RunE = p.opened(func(ctx context.Context, args []string) error {
		c, err := p.need(*name)
		if err != nil {
			return err
		}
		dir, err := logsFolder(args)
		if err != nil {
			return fault.LocalFile.Wrap(err, "cannot write %s", dir)
		}
		p.say("Exporting logs for cluster %q to:", *name)
		if err := p.print(dir); err != nil {
			return err
		}
		return access.ExportLogs(ctx, p.host.Target(c.Name), dir)
	})
	return cmd
}

// logsFolder makes the folder, with the one file that is kind's alone.
func logsFolder(args []string) (dir string, err error) {
	if len(args) == 0 {
		dir, err = os.MkdirTemp("", "")
	} else {
		dir, err = args[0], os.MkdirAll(args[0], 0o755)
	}
	if err != nil {
		return dir, err
	}
	return dir, os.WriteFile(filepath.Join(dir, "kind-version.txt"), []byte(versionLine()+"\n"), 0o644)
}
