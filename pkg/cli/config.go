package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/value"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/state/config"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

func newConfigCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: i18n.T("Save defaults for the global flags and the flags of start")}
	cmd.AddCommand(newConfigGetCmd(a), newConfigSetCmd(a), newConfigUnsetCmd(a), newConfigViewCmd(a))
	for _, sub := range cmd.Commands() {
		// These must be able to put right a saved default that stops other commands.
		sub.Annotations = map[string]string{ignoresDefaults: ""}
	}
	return cmd
}

func newConfigGetCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "get KEY",
		Short:             i18n.T("Print a saved default"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeConfig,
		RunE: func(_ *cobra.Command, args []string) error {
			saved, err := config.Load(a.dirs)
			if err != nil {
				return err
			}
			key := ownName(args[0])
			if v, ok := saved[key]; ok {
				_, err = fmt.Fprintln(a.stdout, configText(v))
				return err
			}
			if err := a.checkKey(key); err != nil {
				return err
			}
			return fault.NotSet.New("%s has no saved default", key)
		},
	}
}

func newConfigSetCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "set KEY VALUE",
		Short: i18n.T("Save a default"),
		Long: i18n.T("Save a default. KEY is a global flag or a flag of start, without its dashes. " +
			"A flag, a variable and what a profile has saved all come before it."),
		Example:           "  dozekube config set memory 4g\n  dozekube config set auto-pause-interval 5m",
		Args:              exactArgs(2),
		ValidArgsFunction: a.completeConfig,
		RunE: func(cmd *cobra.Command, args []string) error {
			key := ownName(args[0])
			parse, err := a.configParser(key)
			if foreign, refusal := judgeForeignKey(key, args[1]); foreign && err != nil {
				if refusal == nil {
					a.ui.Info("%s", noEffect(key))
				}
				return refusal
			}
			if err != nil {
				return err
			}
			v, err := parse(args[1])
			if err != nil {
				return fault.BadValue.Wrap(err, "%s", key)
			}
			if err := config.Update(cmd.Context(), a.dirs, func(s config.Settings) error { s[key] = v; return nil }); err != nil {
				return err
			}
			a.ui.Success("The default for %s is now %s.", key, configText(v))
			switch key {
			case "profile", "offline", "keep-context", "wait-timeout", "wait", "force", "v":
			case intervalSetting:
				a.ui.Info("This does not turn auto-pause on, or change a profile's own interval. For that, run: dozekube start --auto-pause-interval=%s", v.Text)
			default:
				a.ui.Info("It applies to clusters that you create from now on.")
			}
			a.warnIfOverridden(key)
			return nil
		},
	}
}

func newConfigUnsetCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "unset KEY",
		Short:             i18n.T("Remove a saved default"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeConfig,
		RunE: func(cmd *cobra.Command, args []string) error {
			key := ownName(args[0])
			err := config.Update(cmd.Context(), a.dirs, func(s config.Settings) error {
				if _, saved := s[key]; !saved {
					return a.checkKey(key)
				}
				delete(s, key)
				return nil
			})
			if err == nil {
				a.ui.Success("%s has no saved default now.", key)
			}
			return err
		},
	}
}

func newConfigViewCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "view", Short: i18n.T("List the saved defaults"), Args: noArgs}
	output := outputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		saved, err := config.Load(a.dirs)
		if err != nil {
			return err
		}
		if extras, ok := saved["extra-config"]; ok && extras.List != nil {
			saved["extra-config"] = profile.Value{List: spec.MaskExtras(extras.List, func(text string) bool { return spec.JudgeExtra(nil, text).Parts != nil })}
		}
		if output.JSON {
			return a.ui.JSON(saved)
		}
		for _, key := range slices.Sorted(maps.Keys(saved)) {
			_, _ = fmt.Fprintf(a.stdout, "- %s: %s\n", key, configText(saved[key]))
		}
		return nil
	}
	return cmd
}

func configText(v profile.Value) string {
	if v.List != nil {
		return strings.Join(v.List, ",")
	}
	return v.Text
}

// configParse checks a default with the parser of its flag, and returns what to store.
type configParse func(text string) (profile.Value, error)

func (a *app) configParser(key string) (configParse, error) {
	parsers := a.configParsers()
	if parse, ok := parsers[key]; ok {
		return parse, nil
	}
	keys := slices.Sorted(maps.Keys(parsers))
	err := fault.BadValue.New("unknown key %q", beforeValue(key))
	if nearest := value.Nearest(key, keys); nearest != "" {
		return nil, err.Next("Did you mean %s?", nearest)
	}
	return nil, err.Next("Use one of: %s", strings.Join(keys, ", "))
}

// checkKey passes the keys that `config set` takes, whether or not it saves them.
func (a *app) checkKey(key string) error {
	if foreign, _ := judgeForeignKey(key, ""); foreign {
		return nil
	}
	_, err := a.configParser(key)
	return err
}

// configParsers has an entry for each global flag and each flag of start.
func (a *app) configParsers() map[string]configParse {
	catalog := addon.Open(a.dirs)
	parsers := map[string]configParse{
		"profile":            asTyped(parseProfileName),
		"offline":            canonical(value.ParseBool),
		"verbose":            canonical(value.ParseBool),
		autoPauseSetting:     canonical(value.ParseBool),
		"v":                  canonical(parseLogLevel),
		"isolated":           canonical(value.ParseBool),
		"keep-context":       canonical(value.ParseBool),
		"driver":             canonical(parseDriver),
		"container-runtime":  canonical(parseRuntime),
		"kubernetes-version": canonical(parseVersion),
		"nodes":              canonical(parseNodeCount),
		"cpus":               asTyped(value.ParseCPUs),
		"memory":             asTyped(parseNodeMemory),
		"wait-timeout":       canonical(parseWait),
		"ports":              listOf(spec.ParsePort),
		networkFlag:          asTyped(notEmpty(spec.ParseNetworkName)),
		"mount-string":       listOf(spec.ParseMount),
		"addons": listOf(func(name string) (string, error) {
			_, err := catalog.Get(name)
			return name, err
		}),
		intervalSetting: func(text string) (profile.Value, error) { return cluster.ParseInterval(catalog, text) },
		sshAddressFlag:  asTyped(notEmpty(parseSSHAddress)),
		sshPortFlag:     asTyped(notEmpty(parseSSHPort)),
		sshUserFlag:     asTyped(notEmpty(parseSSHUser)),
		sshKeyFlag:      canonical(notEmpty(parseSSHKey)),
	}
	maps.Copy(parsers, minikubeParsers())
	return parsers
}

func notEmpty[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (v T, err error) {
		if strings.TrimSpace(text) == "" {
			return v, fault.BadValue.New("the value is empty")
		}
		return parse(text)
	}
}

func asTyped[T any](parse func(string) (T, error)) configParse {
	return func(text string) (profile.Value, error) {
		_, err := parse(text)
		return profile.Value{Text: strings.TrimSpace(text)}, err
	}
}

func canonical[T any](parse func(string) (T, error)) configParse {
	return func(text string) (profile.Value, error) {
		v, err := parse(text)
		return profile.Value{Text: fmt.Sprint(v)}, err
	}
}

func listOf[T any](parse func(string) (T, error)) configParse {
	return func(text string) (profile.Value, error) { return listFrom(splitList(text), parse) }
}

func listFrom[T any](items []string, parse func(string) (T, error)) (list profile.Value, err error) {
	for _, item := range items {
		v, err := parse(item)
		if err != nil {
			return list, err
		}
		list.List = append(list.List, fmt.Sprint(v))
	}
	if list.List == nil {
		return list, fault.BadValue.New("the value is empty")
	}
	return list, nil
}

func (a *app) completeConfig(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var words []string
	switch {
	case len(args) == 0:
		words = slices.Sorted(maps.Keys(a.configParsers()))
	case len(args) == 1 && cmd.Name() == "set":
		start, _, _ := cmd.Root().Find([]string{"start"})
		if complete, ok := start.GetFlagCompletionFunc(args[0]); ok {
			return complete(start, nil, "")
		}
		if flag := start.Flag(args[0]); flag != nil && flag.Value.Type() == "bool" {
			words = []string{"true", "false"}
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
