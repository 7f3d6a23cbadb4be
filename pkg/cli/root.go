package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/throwaway"
	"github.com/dozekube/dozekube/pkg/internal/state/home"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

// Annotations of commands.
const (
	// standalone marks a command that reads no settings, and so works whatever state they are in.
	standalone = "standalone"
	// ignoresDefaults marks a command whose global flags do not come from `config set`.
	ignoresDefaults = "ignores-defaults"
	// groupOnly marks a command that only holds others.
	groupOnly = "group"
)

func newRootCmd(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:               "dozekube",
		Short:             i18n.T("Run a Kubernetes cluster for development that sleeps when nobody uses it"),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.prepare(cmd) },
	}
	a.ui.Aim = func(text string) string { return a.aim(root, text) }
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	root.SetHelpCommand(newHelpCmd())
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		if isGroup(cmd) { // cobra turns to help before it checks arguments.
			a.helpErr = subcommandOnly(cmd, cmd.Flags().Args())
		}
		if a.helpErr == nil {
			_, _ = io.WriteString(a.stdout, helpText(cmd, min(ui.Columns(a.stdout), 120)))
		}
	})

	flags := root.PersistentFlags()
	flags.StringVarP(&a.profileName, "profile", "p", a.defaultProfile(), i18n.T("Profile to use"))
	flags.BoolVar(&a.offline, "offline", false, i18n.T("Download nothing"))
	flags.Bool("verbose", false, i18n.T("Also show each step, and all that is waited for"))
	flags.BoolP("help", "h", false, i18n.T("Show help for a command"))
	addLogFlags(root)
	addForeignFlags(flags, foreignGlobals)

	root.AddCommand(clusterCommands(a)...)
	root.AddCommand(addonCommands(a)...)
	root.AddCommand(imageCommands(a)...)
	root.AddCommand(nodeCommands(a)...)
	root.AddCommand(newSnapshotCmd(a), newUsageCmd(a), newPruneCmd(a))
	root.AddCommand(minikubeCommands(a)...)
	root.AddCommand(newKindCmd(a))
	root.AddCommand(newProfileCmd(a), newConfigCmd(a), newVersionCmd(a), newCompletionCmd(a))
	_ = root.RegisterFlagCompletionFunc("profile", a.completeProfiles)
	a.addForeignCommandFlags(root)
	a.finish(root)
	return root
}

// finish gives every command in the tree the same manners.
func (a *app) finish(cmd *cobra.Command) {
	if !cmd.Runnable() {
		// Left alone, cobra answers a mistyped subcommand with help and exit code 0.
		annotate(cmd, groupOnly, standalone)
		cmd.Args = subcommandOnly
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !strings.Contains(cmd.Use, " ") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions // It takes no arguments.
	}
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			if f.Value.Type() == "bool" {
				f.Value = boolValue{f.Value}
			}
		})
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if a.started = true; isDryRun(cmd) {
				return abandonable(cmd.Context(), func() error { return run(cmd, args) })
			}
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		a.finish(sub)
	}
}

func annotate(cmd *cobra.Command, marks ...string) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	for _, mark := range marks {
		cmd.Annotations[mark] = ""
	}
}

func isGroup(cmd *cobra.Command) bool {
	_, ok := cmd.Annotations[groupOnly]
	return ok
}

// prepare resolves the global flags, and checks the profile's name before anything is written.
func (a *app) prepare(cmd *cobra.Command) error {
	if output := cmd.Flag("output"); output != nil && output.Value.String() == "json" {
		i18n.UseEnglish() // JSON never changes with the language, and it may hold the text of an error.
	}
	if _, ok := cmd.Annotations[standalone]; ok {
		return nil
	}
	a.completing = cmd.Name() == cobra.ShellCompRequestCmd
	err := a.resolveGlobals(cmd)
	if a.completing {
		return nil
	}
	cmd.SetContext(profile.WithCommand(cmd.Context(), cmd.CommandPath()))
	if err != nil {
		return err
	}
	a.tidy(cmd.Context())
	return a.refuseSpare(cmd)
}

// tidy clears away what commands that were killed have left.
func (a *app) tidy(ctx context.Context) {
	cluster.Tidy(ctx, a.env())
	throwaway.Tidy(ctx, a.env())
}

func (a *app) resolveGlobals(cmd *cobra.Command) (err error) {
	if err := a.resolveHomeWide(cmd); err != nil {
		return err
	}
	var selectedBy spec.Source
	if a.profileName, selectedBy, err = parseSetting(a, cmd, "profile", parseProfileName); err != nil {
		return err
	}
	_, ignores := cmd.Annotations[ignoresDefaults]
	a.profileKnown = !ignores
	a.followFileBeside(cmd, selectedBy)
	return nil
}

// resolveHomeWide resolves the global flags but for the profile.
func (a *app) resolveHomeWide(cmd *cobra.Command) (err error) {
	if a.dirs, err = home.Locate(); err != nil {
		return err
	}
	_, ignores := cmd.Annotations[ignoresDefaults]
	if err := a.loadSettings(!ignores); err != nil {
		return err
	}
	if a.ui.Verbose, _, err = parseSetting(a, cmd, "verbose", value.ParseBool); err != nil {
		return err
	}
	logs, err := a.wantsLog(cmd)
	if err != nil {
		return err
	}
	a.ui.Verbose = a.ui.Verbose || logs
	a.offline, _, err = parseSetting(a, cmd, "offline", value.ParseBool)
	return err
}

func parseProfileName(name string) (string, error) { return name, profile.ValidateName(name) }
