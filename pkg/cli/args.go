package cli

import (
	"errors"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
)

// These replace cobra's argument checks, whose errors are English only.

func noArgs(cmd *cobra.Command, args []string) error { return rangeArgs(0, 0)(cmd, args) }

func exactArgs(n int) cobra.PositionalArgs { return rangeArgs(n, n) }

func minArgs(n int) cobra.PositionalArgs { return rangeArgs(n, -1) }

// rangeArgs has no upper bound if most is negative.
func rangeArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fault.Usage.New("an argument is missing").Next("Usage: %s", useLine(cmd))
		case most >= 0 && len(args) > most:
			return fault.Usage.New("unexpected argument %q", beforeValue(args[most])).Next("Usage: %s", useLine(cmd))
		}
		return nil
	}
}

// noLongFlagWithOneDash catches -cpus, which would pass as -c with the value "pus".
func noLongFlagWithOneDash(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if word, _, _ := strings.Cut(f.Shorthand+f.Value.String(), "="); f.Shorthand != "" && word != f.Shorthand && cmd.Flags().Lookup(word) != nil {
			err = fault.Usage.New("unknown flag %s", "-"+word).Next("Did you mean %s?", "--"+word)
		}
	})
	return err
}

// beforeValue hides the value of a stray KEY=VALUE, which may be secret.
func beforeValue(arg string) string {
	if key, _, ok := strings.Cut(arg, "="); ok {
		return key + "=..."
	}
	return arg
}

// subcommandOnly is the argument check of a command that only groups others.
func subcommandOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	word := args[0]
	if advice := insteadOf(strings.TrimPrefix(cmd.CommandPath()+" ", cmd.Root().Name()+" ") + word); advice != nil {
		return advice
	}
	err := fault.Usage.New("unknown command %q", strings.TrimPrefix(cmd.CommandPath()+" ", cmd.Root().Name()+" ")+word)
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if nearest := value.Nearest(word, names); nearest != "" {
		return err.Next("Did you mean %s?", cmd.CommandPath()+" "+nearest)
	}
	for _, parent := range cmd.Commands() { // "enable" for "addons enable"
		if sub, _, _ := parent.Find([]string{word}); sub != parent && !cmd.HasParent() {
			return err.Next("Did you mean %s?", sub.CommandPath())
		}
	}
	return err.Next("Use one of: %s", strings.Join(names, ", "))
}

// insteadOf answers for minikube's commands that dozekube does another way. It is nil for other words.
func insteadOf(command string) *fault.Error {
	err := fault.Usage.New("dozekube has no %s command", command)
	switch command {
	case "podman-env":
		return err.Next("Build with Podman as usual and run dozekube image load NAME, or do both with: dozekube image build -t NAME DIR")
	case "config defaults":
		return err.Next("See the values that a setting takes with: dozekube start --help")
	case "options":
		return err.Next("See the global flags with: dozekube --help")
	case "license":
		return err.Next("List the libraries in this program with: go version -m PROGRAM")
	}
	return nil
}

// flagError rewords what pflag reports.
func flagError(cmd *cobra.Command, err error) error {
	// In "dozekube sttart --cpus 2" the command is at fault, not the flag.
	if words := cmd.Flags().Args(); len(words) > 0 && isGroup(cmd) {
		return subcommandOnly(cmd, words)
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if number := unknown.GetSpecifiedShortnames(); number != "" && unicode.IsDigit(rune(number[0])) {
			return fault.BadValue.New("%q is negative", "-"+number)
		}
		word, typed := unknown.GetSpecifiedName(), "--"+unknown.GetSpecifiedName()
		if shorts := unknown.GetSpecifiedShortnames(); shorts != "" {
			word, _, _ = strings.Cut(shorts, "=")
			typed = "-" + word
		}
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				names = append(names, f.Name)
			}
		})
		failure := fault.Usage.New("unknown flag %s", typed)
		if nearest := value.Nearest(word, names); nearest != "" {
			return failure.Next("Did you mean %s?", "--"+nearest)
		}
		return failure
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return fault.Usage.New("%s needs a value", "--"+missing.GetFlag().Name)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		cause := errors.Unwrap(invalid)
		if _, worded := errors.AsType[*fault.Error](cause); !worded {
			cause = fault.BadValue.New("%q is not valid", beforeValue(invalid.GetValue()))
		}
		return fault.BadValue.Wrap(cause, "%s", "--"+invalid.GetFlag().Name)
	}
	return fault.Usage.New("%s", err)
}

// boolValue makes a flag take the same words as its variable, such as yes and off.
type boolValue struct{ pflag.Value }

func (b boolValue) Set(text string) error {
	on, err := value.ParseBool(text)
	if err != nil {
		return err
	}
	return b.Value.Set(strconv.FormatBool(on))
}

func (boolValue) IsBoolFlag() bool { return true }

// outputFormat is the value of -o.
type outputFormat struct {
	// JSON is set by -o json.
	JSON bool
}

// outputFlag gives cmd the flag -o.
func outputFlag(cmd *cobra.Command) *outputFormat {
	format := new(outputFormat)
	cmd.Flags().VarP(format, "output", "o", i18n.T("Output format: text or json"))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func (f *outputFormat) Set(text string) error {
	switch strings.ToLower(text) {
	case "json":
		f.JSON = true
	case "text", "table", "list": // minikube's names for the plain output of its various commands
		f.JSON = false
	default:
		return fault.BadValue.New("%q is not valid", text).Next("Use one of: %s", "text, json")
	}
	return nil
}

func (f *outputFormat) String() string {
	if f.JSON {
		return "json"
	}
	return "text"
}

func (*outputFormat) Type() string { return "format" }
