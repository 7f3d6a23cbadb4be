package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/state/config"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const (
	autoPauseSetting = "auto-pause"
	intervalSetting  = "auto-pause-interval"
)

// loadSettings layers the variables over the saved defaults.
func (a *app) loadSettings(withDefaults bool) error {
	a.settings = viper.New()
	a.settings.SetEnvPrefix("dozekube")
	a.settings.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	a.settings.AutomaticEnv()
	if !withDefaults {
		return nil
	}
	saved, err := config.Load(a.dirs)
	if err != nil {
		return err
	}
	layer := make(map[string]any, len(saved))
	for name, v := range saved {
		if _, err := a.configParser(name); err != nil { // It may be a newer release's, so it is no error.
			a.ui.Warn("%s: %s", config.Path(a.dirs), err)
		}
		if layer[name] = v.Text; v.List != nil {
			layer[name] = v.List
		}
	}
	return a.settings.MergeConfigMap(layer)
}

// setting resolves a global or `start` flag from the command line, its variable, the cluster
// file, the saved defaults and its own default. A list comes back joined by commas.
func (a *app) setting(cmd *cobra.Command, name string) (string, spec.Source) {
	flag := cmd.Flag(name)
	own := flag.Value.String()
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		own = strings.Join(list.GetSlice(), ",")
	}
	variable, isSet := os.LookupEnv(spec.Variable(name))
	switch {
	case flag.Changed:
		return own, spec.FromFlag
	case isSet && variable == "" && name == intervalSetting:
		// Other empty variables count as unset. Ignoring this one would quietly leave auto-pause off.
		return "", spec.FromVariable
	case variable == "" && minikubeVariable(name) != "":
		return minikubeVariable(name), spec.FromMinikubeVariable
	case variable == "" && a.file.Setting(name) != nil:
		return strings.Join(a.file.Setting(name).Texts, ","), spec.FromFile
	case !a.settings.IsSet(name):
		return own, spec.FromDefault
	case variable != "":
		return a.settings.GetString(name), spec.FromVariable
	}
	if list, ok := a.settings.Get(name).([]string); ok {
		return strings.Join(list, ","), spec.FromConfig
	}
	return a.settings.GetString(name), spec.FromConfig
}

// warnIfOverridden says so if a variable hides the default that was just saved.
func (a *app) warnIfOverridden(name string) {
	for _, source := range []spec.Source{spec.FromVariable, spec.FromMinikubeVariable} {
		if variable := source.Label(name); os.Getenv(variable) != "" {
			a.ui.Warn("%s is set, and comes first", variable)
		}
	}
}

func minikubeVariable(name string) string {
	text := os.Getenv(spec.FromMinikubeVariable.Label(name))
	for other, own := range otherNames {
		if own == name && text == "" {
			text = os.Getenv(spec.FromMinikubeVariable.Label(other))
		}
	}
	return text
}

// settingList is setting for a flag that can be repeated.
func (a *app) settingList(cmd *cobra.Command, name string) ([]string, spec.Source) {
	text, source := a.setting(cmd, name)
	if list, ok := cmd.Flag(name).Value.(pflag.SliceValue); ok && (source == spec.FromFlag || source == spec.FromDefault) {
		return list.GetSlice(), source
	}
	if source == spec.FromFile {
		return a.file.Setting(name).Texts, source
	}
	if list, ok := a.settings.Get(name).([]string); ok && source == spec.FromConfig {
		return list, source
	}
	return splitList(text), source
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// parseSetting resolves a setting and parses it, with an error that names the
// flag, variable or saved default at fault. An empty default gives T's zero value.
func parseSetting[T any](a *app, cmd *cobra.Command, name string, parse func(string) (T, error)) (v T, source spec.Source, err error) {
	text, source := a.setting(cmd, name)
	if text == "" && source == spec.FromDefault {
		return v, source, nil
	}
	if v, err = parse(text); err != nil {
		return v, source, fault.BadValue.Wrap(err, "%s", source.Label(a.settingName(name, source)))
	}
	return v, source, nil
}
