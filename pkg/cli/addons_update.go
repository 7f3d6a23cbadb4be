package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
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
		ValidArgsFunction: completeAddedAddons,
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
	catalog := addon.Open(a.dirs)
	installed, err := catalog.Get(name)
	if err != nil {
		return err
	}
	read, err := source.ReadAgain(ctx, catalog, installed, a.sourceOptions(source.Options{Version: version}))
	if err == nil {
		err = read.Report(a.ui)
	}
	if err != nil {
		return err
	}
	// ReadAgain has read the one and made the other.
	from, _ := installed.Origin()
	to, _ := read.Addon.Origin()
	if *from == *to {
		a.ui.Success("%s is up to date at %s.", name, describeOrigin(to))
		return nil
	}
	diff, err := addons.PreviewUpdate(ctx, a.target(), installed, read.Addon)
	if err != nil {
		return err
	}
	a.ui.Info("%s moves from %s to %s.", name, describeOrigin(from), describeOrigin(to))
	if _, err := a.stdout.Write(diff); err != nil || opts.dryRun {
		return err
	}
	if err := read.WarnOfReach(a.ui); err != nil {
		return err
	}
	outcome, err := addons.Update(ctx, a.target(), installed, read.Addon, time.Duration(opts.timeout))
	switch {
	case err != nil:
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

// describeOrigin shortens the digest as git and Docker do.
func describeOrigin(o *addon.Origin) string {
	digest := strings.TrimPrefix(o.Digest, "sha256:")
	digest = digest[:min(len(digest), 12)]
	if o.Version == "" {
		return digest
	}
	return o.Version + " (" + digest + ")"
}
