package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
)

// addonAuthorCommands are the addon commands that need no cluster.
func addonAuthorCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newAddonsNewCmd(a), newAddonsLintCmd(a), newAddonsAddCmd(a), newAddonsRemoveCmd(a)}
}

func newAddonsNewCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "new NAME",
		Short:             i18n.T("Write a working addon into the folder NAME, to start from"),
		Example:           "dozekube addons new greeter",
		Args:              exactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			dir := filepath.Clean(args[0])
			if err := addon.Open(a.dirs).Scaffold(filepath.Base(dir), dir); err != nil {
				return err
			}
			a.ui.Success("Created %s. Install it with: dozekube addons add %s", dir, dir)
			return nil
		},
	}
}

func completeAddonFolder(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func newAddonsLintCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "lint DIR",
		Short:             i18n.T("Check an addon's folder, without a cluster"),
		Example:           "dozekube addons lint ./greeter",
		Args:              exactArgs(1),
		ValidArgsFunction: completeAddonFolder,
		RunE: func(cmd *cobra.Command, args []string) error {
			checked, err := source.Lint(cmd.Context(), addon.Open(a.dirs), args[0], a.sourceOptions(source.Options{}))
			if err == nil {
				err = checked.Report(a.ui)
			}
			if err != nil {
				return err
			}
			a.ui.Success("%s has no errors.", checked.Addon.Name)
			return nil
		},
	}
}

func newAddonsAddCmd(a *app) *cobra.Command {
	var (
		opts    source.Options
		release string
	)
	cmd := &cobra.Command{
		Use:   "add SOURCE",
		Short: i18n.T("Check an addon and install a copy of it, in place of any earlier one"),
		Example: "dozekube addons add ./greeter\n" +
			"dozekube addons add https://example.com/team/addons.git#v1.2:greeter\n" +
			"dozekube addons add https://github.com/stefanprodan/podinfo#6.9.2:kustomize\n" +
			"dozekube addons add ./install.yaml --name argocd --namespace argocd\n" +
			"dozekube addons add podinfo --repo https://stefanprodan.github.io/podinfo --namespace podinfo\n" +
			"dozekube addons add oci://ghcr.io/stefanprodan/charts/podinfo --version 6.9.0\n" +
			"dozekube addons add --release podinfo --namespace podinfo",
		Args: func(cmd *cobra.Command, args []string) error {
			if release != "" && len(args) == 0 {
				return nil
			}
			return exactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if release != "" {
				return a.takeOverRelease(cmd.Context(), release, args, opts)
			}
			return a.addAddon(cmd.Context(), args[0], opts)
		},
	}
	cmd.Flags().StringVar(&release, "release", "", i18n.T("Take over this Helm release of the cluster, with its values and without a restart"))
	cmd.Flags().StringVar(&opts.Name, "name", "", i18n.T("Name of the addon, for a source that has no addon.yaml"))
	cmd.Flags().StringVarP(&opts.Namespace, "namespace", "n", "", i18n.T("Namespace to install into, for a source that has no addon.yaml"))
	cmd.Flags().StringVar(&opts.Repo, "repo", "", i18n.T("URL of the repository that has the chart SOURCE"))
	cmd.Flags().StringVar(&opts.Version, "version", "", i18n.T("Chart version or git reference"))
	for _, flag := range []string{"name", "namespace", "repo", "version", "release"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions)
	}
	return cmd
}

// sourceOptions adds to a command's flags what every fetch needs.
func (a *app) sourceOptions(opts source.Options) source.Options {
	opts.Dirs, opts.UI, opts.Offline, opts.Prompt = a.dirs, a.ui, a.offline, a.interactive()
	return opts
}

func (a *app) addAddon(ctx context.Context, from string, opts source.Options) error {
	name, replaced, err := addons.Add(ctx, a.target(), from, a.sourceOptions(opts))
	switch {
	case err != nil:
		return err
	case replaced:
		a.ui.Success("Replaced %s. Apply it with: dozekube addons enable %s", name, name)
	default:
		a.ui.Success("Added %s. Turn it on with: dozekube addons enable %s", name, name)
	}
	return nil
}

func newAddonsRemoveCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME",
		Short:             i18n.T("Uninstall an addon that you added"),
		Example:           "dozekube addons remove greeter",
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeAddedAddons,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.removeAddon(cmd.Context(), args[0]) },
	}
}

func (a *app) completeAddedAddons(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completionCatalog(cmd).Added(), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) removeAddon(ctx context.Context, name string) error {
	err := addons.Remove(ctx, a.target(), name)
	if err == nil {
		a.tellOfLeft(filepath.Join(a.dirs.Addons(), name))
		a.ui.Success("Removed %s.", name)
	}
	return err
}
