package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
)

func newAddonsUpdateCmd(a *app) *cobra.Command {
	var (
		opts    addonOptions
		version string
	)
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: i18n.T("Fetch an added addon from its source again, show what changes, and apply it"),
		Example: "dozekube addons update podinfo --dry-run\n" +
			"dozekube addons update podinfo --version 6.9.0",
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeAddedAddons,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.updateAddon(cmd.Context(), args[0], version, opts)
		},
	}
	cmd.Flags().StringVar(&version, "version", "", i18n.T("Chart version or git reference"))
	_ = cmd.RegisterFlagCompletionFunc("version", cobra.NoFileCompletions)
	opts.dryRunFlag(cmd)
	opts.timeoutFlag(cmd)
	return cmd
}

func (a *app) updateAddon(ctx context.Context, name, version string, opts addonOptions) error {
	outcome, err := addons.Update(ctx, a.target(), addons.UpdateRequest{
		Name: name, Source: a.sourceOptions(source.Options{Version: version}), Timeout: time.Duration(opts.timeout), DryRun: opts.dryRun, Show: a.showEffects,
	})
	switch {
	case outcome.UpToDate != nil:
		a.ui.Success("%s is up to date at %s.", name, outcome.UpToDate)
	case err != nil || opts.dryRun:
		return err
	case outcome.Live:
		a.ui.Success("Updated %s.", name)
	case outcome.Dormant != "":
		a.ui.Success("Updated %s. Turn it on with: dozekube addons enable %s", name, name)
	default:
		a.ui.Success("Saved. The cluster is stopped, so the change applies at the next start.")
	}
	return nil
}
