package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
)

func newImagePullCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "pull NAME...",
		Short:             i18n.T("Have every node pull images"),
		Args:              minArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.showLoaded(args, images.Pull(cmd.Context(), a.target(), args))
		},
	}
}

func newImagePushCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "push NAME...",
		Short:             i18n.T("Push images from the cluster to their registries"),
		Args:              minArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.pushImages(cmd.Context(), args) },
	}
}

func (a *app) pushImages(ctx context.Context, names []string) error {
	err := images.Push(ctx, a.target(), names)
	if err == nil {
		a.ui.Success("Pushed %s.", strings.Join(names, ", "))
	}
	return err
}

func newImageTagCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "tag NAME NEW-NAME",
		Short:             i18n.T("Give an image another name"),
		Args:              exactArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return images.Tag(cmd.Context(), a.target(), args[0], args[1])
		},
	}
}

func newImageSaveCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "save NAME [TAR|-]",
		Short:   i18n.T("Copy an image from the cluster to an archive, or else to the local engine"),
		Example: "  dozekube image save app:dev app.tar",
		Args:    rangeArgs(1, 2),
	}
	remote := cmd.Flags().Bool("remote", false, i18n.T("Push it to its registry instead"))
	acceptFlags(cmd, "daemon")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *remote && len(args) == 1 {
			return a.pushImages(cmd.Context(), args)
		}
		err := images.Save(cmd.Context(), a.target(), args[0], strings.Join(args[1:], ""), a.stdout)
		if err == nil {
			a.ui.Success("Saved %s.", args[0])
		}
		return err
	}
	return cmd
}
