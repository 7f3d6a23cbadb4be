package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
	"github.com/dozekube/dozekube/pkg/internal/host/mount"
)

func newCopyCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "cp [NODE:]FILE [NODE:]PATH",
		Short:   i18n.T("Copy a file to a node, from one, or between two"),
		Example: "  dozekube cp setup.sh /home/docker/\n  dozekube cp dozekube:/etc/hosts hosts.txt\n  dozekube cp a.txt m02:/tmp/a.txt",
		Args:    exactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return access.Copy(cmd.Context(), a.target(), args[0], args[1])
		},
	}
}

func newMountCmd(a *app) *cobra.Command {
	var (
		user, group string
		options     []string
	)
	cmd := &cobra.Command{
		Use:     "mount HOST:NODE",
		Short:   i18n.T("Show a folder of this machine on the nodes, until Ctrl-C"),
		Example: "  dozekube mount ./src:/src",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := mount.Parse(args[0])
			if err != nil {
				return err
			}
			m.User, m.Group, m.ReadOnly = user, group, slices.Contains(options, "ro")
			for _, option := range options {
				if option != "ro" && option != "rw" {
					a.ui.Info("%s is an option of 9p, which this mount does not use.", option)
				}
			}
			return access.Mount(cmd.Context(), a.target(), m, func() { a.ui.Info("%s is mounted at %s until you press Ctrl-C.", m.Host, m.Node) })
		},
	}
	cmd.Flags().StringVar(&user, "uid", "docker", i18n.T("User that owns the files on the node"))
	cmd.Flags().StringVar(&group, "gid", "docker", i18n.T("Group that owns the files on the node"))
	cmd.Flags().StringSliceVar(&options, "options", nil, i18n.T("ro, for a mount that cannot be written to"))
	return cmd
}
