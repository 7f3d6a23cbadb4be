package cli

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func addonCommands(a *app) []*cobra.Command {
	addons := &cobra.Command{Use: "addons", Aliases: []string{"addon"}, Short: i18n.T("Enable, configure and write addons")}
	addons.AddCommand(
		newAddonsListCmd(a), newAddonsShowCmd(a), newAddonsImagesCmd(a), newAddonsOpenCmd(a),
		newAddonsEnableCmd(a), newAddonsDisableCmd(a), newAddonsConfigureCmd(a), newAddonsUpdateCmd(a), newAddonsPostRenderCmd(a),
	)
	addons.AddCommand(addonAuthorCommands(a)...)
	return []*cobra.Command{addons, newServiceCmd(a)}
}

// addonOptions are the flags that the commands which change addons share.
type addonOptions struct {
	set, setString, files []string
	setJSON, setFile      []string
	resetValues           bool
	timeout               addonTimeout
	dryRun                bool
}

func (o *addonOptions) timeoutFlag(cmd *cobra.Command) {
	o.timeout = addonTimeout(manager.DefaultTimeout)
	cmd.Flags().Var(&o.timeout, "timeout", i18n.T("How long to wait for each addon"))
	_ = cmd.RegisterFlagCompletionFunc("timeout", cobra.NoFileCompletions)
}

func (o *addonOptions) settingFlags(a *app, cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&o.set, "set", nil, i18n.T("A setting or a chart's value as KEY=VALUE; may be repeated"))
	cmd.Flags().StringArrayVar(&o.setString, "set-string", nil, i18n.T("A chart's value that is text, even if it looks like a number"))
	cmd.Flags().StringArrayVarP(&o.files, "file", "f", nil, i18n.T("YAML or JSON file of settings or a chart's values, or - for standard input"))
	cmd.Flags().StringArrayVar(&o.setJSON, "set-json", nil, i18n.T("A chart's value as KEY=JSON"))
	cmd.Flags().StringArrayVar(&o.setFile, "set-file", nil, i18n.T("A chart's value from a file, as KEY=PATH"))
	// Helm's name for --file shares its list, so that the files keep their order.
	cmd.Flags().Var(cmd.Flags().Lookup("file").Value, "values", "")
	_ = cmd.Flags().MarkHidden("values")
	cmd.Flags().BoolVar(&o.resetValues, "reset-values", false, i18n.T("First drop the chart's values that were saved earlier"))
	o.dryRunFlag(cmd)
	_ = cmd.RegisterFlagCompletionFunc("set", a.completeAddonSettings)
	_ = cmd.RegisterFlagCompletionFunc("set-string", cobra.NoFileCompletions)
	_ = cmd.RegisterFlagCompletionFunc("set-json", cobra.NoFileCompletions)
}

func (o *addonOptions) dryRunFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, i18n.T("Show what would change, and change nothing"))
}

type addonTimeout time.Duration

func (t *addonTimeout) Set(text string) error {
	d, err := value.ParseDuration(text)
	if err == nil && d == 0 {
		err = fault.BadValue.New("%q is less than the minimum, %s", text, "1ms")
	}
	*t = addonTimeout(d)
	return err
}

func (t *addonTimeout) String() string { return time.Duration(*t).String() }

func (*addonTimeout) Type() string { return "duration" }

func newAddonsEnableCmd(a *app) *cobra.Command {
	var (
		opts   addonOptions
		images []string
		reset  bool
	)
	cmd := &cobra.Command{
		Use:   "enable NAME...",
		Short: i18n.T("Turn addons on, and wait until they work"),
		Example: "  dozekube addons enable ingress metrics-server\n" +
			"  dozekube addons enable registry --set storage-size=20Gi --images Registry=registry:3",
		Args:              minArgs(1),
		ValidArgsFunction: a.completeAddons,
		RunE: func(cmd *cobra.Command, args []string) error {
			names := addonNames(args)
			cat := a.target().Catalog().Renewed(names...)
			change := manager.Change{Enable: names, Reset: reset}
			addons := make([]*addon.Addon, len(names))
			for i, name := range names {
				var err error
				if addons[i], err = cat.Get(name); err != nil {
					return err
				}
			}
			if err := abandonable(cmd.Context(), func() error { return a.readSettings(addons, opts, &change) }); err != nil {
				return err
			}
			if err := change.AddImages(addons, images); err != nil {
				return err
			}
			if a.interactive() && !opts.dryRun {
				if err := a.askMissingSettings(addons, &change); err != nil {
					return err
				}
			}
			return a.changeAddons(cmd.Context(), change, opts, func(p *profile.Profile) {
				for _, enabled := range addons {
					for _, route := range tunnel.Published(p, enabled) {
						a.ui.Info("%s answers at %s", enabled.Name, route.URL())
					}
				}
				a.ui.Success("Enabled %s.", strings.Join(names, ", "))
			})
		},
	}
	opts.settingFlags(a, cmd)
	opts.timeoutFlag(cmd)
	cmd.Flags().BoolVar(&reset, "reset", false, i18n.T("Drop your edits to the addon's objects and to its Helm release"))
	cmd.Flags().StringSliceVar(&images, "images", nil, i18n.T("Other images to use, as KEY=REF; an empty REF restores the default"))
	_ = cmd.RegisterFlagCompletionFunc("images", a.completeAddonImages)
	return cmd
}

func newAddonsDisableCmd(a *app) *cobra.Command {
	var opts addonOptions
	cmd := &cobra.Command{
		Use:               "disable NAME...",
		Short:             i18n.T("Turn addons off, and wait until they are gone"),
		Args:              minArgs(1),
		ValidArgsFunction: a.completeEnabledAddons,
		RunE: func(cmd *cobra.Command, args []string) error {
			names := addonNames(args)
			return a.changeAddons(cmd.Context(), manager.Change{Disable: names}, opts, func(*profile.Profile) {
				a.ui.Success("Disabled %s.", strings.Join(names, ", "))
			})
		},
	}
	opts.timeoutFlag(cmd)
	return cmd
}

// addonNames also takes "a,b", as `start --addons` does.
func addonNames(args []string) []string {
	var names []string
	for _, arg := range args {
		for name := range strings.SplitSeq(strings.Trim(arg, ", "), ",") {
			// A stray KEY=VALUE is no addon, and its value must stay out of the error that says so.
			names = append(names, beforeValue(strings.TrimSpace(name)))
		}
	}
	return names
}

// changeAddons plans and applies a change, or shows it. It calls live only once a running cluster has the change.
func (a *app) changeAddons(ctx context.Context, change manager.Change, opts addonOptions, live func(*profile.Profile)) error {
	if opts.dryRun {
		return a.showAddonChange(ctx, change)
	}
	outcome, err := addons.Change(ctx, a.target(), change, time.Duration(opts.timeout))
	switch off := outcome.Dormant; {
	case err != nil:
		return err
	case outcome.Live:
		live(outcome.Profile)
	case off != "":
		a.ui.Success("Saved. %s is off, so the change applies when you run: dozekube addons enable %s", off, off)
	default:
		a.ui.Success("Saved. The cluster is stopped, so the change applies at the next start.")
	}
	return nil
}

func (a *app) showAddonChange(ctx context.Context, change manager.Change) error {
	effects, err := addons.Preview(ctx, a.target(), change)
	if err != nil {
		return err
	}
	maps.DeleteFunc(effects.Dropped, func(_ string, edits []apply.Edit) bool { return len(edits) == 0 })
	if len(effects.Diff)+len(effects.Recreations)+len(effects.Dropped) == 0 {
		a.ui.Info("Nothing would change.")
	}
	return a.showEffects(effects)
}

// showEffects puts first what the user must not miss.
func (a *app) showEffects(effects addons.Effects) error {
	out := bytes.NewBuffer(effects.Diff.Summary())
	for _, name := range slices.Sorted(maps.Keys(effects.Dropped)) {
		for _, edit := range effects.Dropped[name] {
			fmt.Fprintln(out, i18n.T("Your edit of %s would be dropped.", redact.Text(edit.String())))
		}
	}
	for _, r := range effects.Recreations {
		fmt.Fprintln(out, i18n.T("%s would be recreated.", r.Ref))
		for _, kept := range r.Kept {
			fmt.Fprintln(out, " ", i18n.T("%s and its data would be kept.", kept))
		}
	}
	text, leftOut := effects.Diff.Text(a.ui.Verbose)
	if len(text) > 0 {
		fmt.Fprintf(out, "\n%s", text)
	}
	_, err := out.WriteTo(a.stdout)
	if leftOut > 0 {
		a.ui.Info("%d more lines of the difference are left out. To see them all, add --verbose.", leftOut)
	}
	return err
}
