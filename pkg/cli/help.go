package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
)

func newHelpCmd() *cobra.Command {
	return &cobra.Command{
		Use:         "help [COMMAND]",
		Short:       i18n.T("Show help for a command"),
		Annotations: map[string]string{standalone: ""},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if topic, _, err := cmd.Root().Find(args); err == nil {
				for _, row := range commandRows(topic) {
					names = append(names, cobra.CompletionWithDesc(row[0], row[1]))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil && isGroup(topic) {
				err = subcommandOnly(topic, rest)
			}
			if err != nil {
				return err
			}
			return topic.Help()
		},
	}
}

// helpText replaces cobra's templates, whose headings and "(default ...)" are English only.
// It is wrapped to the given width, unless that is 0.
func helpText(cmd *cobra.Command, columns int) string {
	var text strings.Builder
	section := func(heading string, rows [][2]string) {
		if len(rows) == 0 {
			return
		}
		width := 0
		for _, row := range rows {
			width = max(width, ui.Width(row[0]))
		}
		fmt.Fprintf(&text, "\n%s\n", heading)
		for _, row := range rows {
			meaning := strings.ReplaceAll(ui.Wrap(row[1], columns-width-5), "\n", "\n"+ui.Pad("", width+5))
			fmt.Fprintln(&text, strings.TrimRight("  "+ui.Pad(row[0], width+3)+meaning, " "))
		}
	}
	fmt.Fprintln(&text, ui.Wrap(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)), columns))
	fmt.Fprintf(&text, "\n%s\n", i18n.T("Usage: %s", useLine(cmd)))
	if len(cmd.Aliases) > 0 {
		section(i18n.T("Aliases:"), [][2]string{{strings.Join(cmd.Aliases, ", ")}})
	}
	var examples [][2]string
	for line := range strings.Lines(strings.Trim(cmd.Example, "\n")) {
		examples = append(examples, [2]string{strings.TrimPrefix(strings.TrimRight(line, "\n"), "  ")})
	}
	section(i18n.T("Examples:"), examples)
	var others []string
	section(i18n.T("Commands:"), slices.DeleteFunc(commandRows(cmd), func(row [2]string) bool {
		sub, _, _ := cmd.Find(row[:1])
		_, isSecondary := sub.Annotations[secondary]
		if isSecondary {
			others = append(others, sub.Name())
		}
		return isSecondary
	}))
	if len(others) > 0 {
		fmt.Fprintf(&text, "\n%s\n", ui.Wrap(i18n.T("Also, as in minikube: %s", strings.Join(others, ", ")), columns))
	}
	common, further := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if _, last := f.Annotations[furtherFlag]; last {
			further.AddFlag(f)
		} else {
			common.AddFlag(f)
		}
	})
	section(i18n.T("Flags:"), flagRows(common))
	section(i18n.T("Global flags:"), flagRows(cmd.InheritedFlags()))
	section(i18n.T("Further flags:"), flagRows(further))
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\n%s\n", i18n.T("For more about a command, run: %s COMMAND --help", cmd.CommandPath()))
	}
	return text.String()
}

func useLine(cmd *cobra.Command) string {
	if isGroup(cmd) {
		return cmd.CommandPath() + " COMMAND"
	}
	return strings.TrimSuffix(cmd.UseLine(), " [flags]")
}

func commandRows(cmd *cobra.Command) (rows [][2]string) {
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			rows = append(rows, [2]string{sub.Name(), sub.Short})
		}
	}
	return rows
}

func flagRows(flags *pflag.FlagSet) (rows [][2]string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		name := "    --" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", --" + f.Name
		}
		placeholder, usage := pflag.UnquoteUsage(f)
		if placeholder == "stringArray" {
			placeholder = "string"
		}
		switch f.DefValue {
		case "", "false", "0", "0s", "[]":
		default:
			usage = i18n.T("%s (default: %s)", usage, f.DefValue)
		}
		rows = append(rows, [2]string{strings.TrimRight(name+" "+placeholder, " "), usage})
	})
	return rows
}
