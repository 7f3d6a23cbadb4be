package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/textfile"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxPairsShown keeps a whole file of values out of the closing line.
const maxPairsShown = 20

func newAddonsConfigureCmd(a *app) *cobra.Command {
	var (
		opts   addonOptions
		search string
	)
	cmd := &cobra.Command{
		Use:   "configure [NAME]",
		Short: i18n.T("Change an addon's settings, live"),
		Long:  i18n.T("Change an addon's settings, live. Without --set or --file it asks for each. A change that fails is undone."),
		Example: "  dozekube addons configure auto-pause\n" +
			"  dozekube addons configure auto-pause --set interval=2m\n" +
			"  dozekube addons configure podinfo --search replica\n" +
			"  dozekube addons configure registry-creds -f settings.yaml --dry-run",
		Args:              rangeArgs(0, 1),
		ValidArgsFunction: a.completeOneAddon(isConfigurable),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := a.chooseAddon(a.target().Catalog(), args)
			switch {
			case err != nil:
				return err
			case !cmd.Flags().Changed("search"):
				return a.configureAddon(cmd.Context(), target, opts)
			case opts.scripted():
				return fault.Usage.New("%s only lists values, and takes no new ones", "--search").Next("Leave out %s.", "--search")
			}
			return a.searchChartValues(cmd.Context(), target, search)
		},
	}
	cmd.Flags().StringVar(&search, "search", "", i18n.T("List the chart's values whose keys hold this text, with its comments"))
	_ = cmd.RegisterFlagCompletionFunc("search", cobra.NoFileCompletions)
	opts.settingFlags(a, cmd)
	opts.timeoutFlag(cmd)
	return cmd
}

func isConfigurable(a *addon.Addon) bool { return len(a.Settings) > 0 || a.Chart != nil }

// scripted reports whether the flags give the settings, so that nothing is asked.
func (o *addonOptions) scripted() bool {
	return len(slices.Concat(o.set, o.setString, o.setJSON, o.setFile, o.files)) > 0 || o.resetValues
}

func (a *app) configureAddon(ctx context.Context, target *addon.Addon, opts addonOptions) (err error) {
	if !isConfigurable(target) {
		return fault.UnknownSetting.New("%s has no settings", target.Name)
	}
	// The addon is checked against the cluster even if every answer is the old one.
	change := manager.Change{Values: map[string]map[string]profile.Value{target.Name: {}}}
	switch {
	case opts.scripted():
		err = abandonable(ctx, func() error { return a.readSettings([]*addon.Addon{target}, opts, &change) })
	case a.interactive():
		err = a.askSettings(ctx, target, opts.dryRun, &change)
	case len(target.Settings) == 0:
		err = fault.Usage.New("there is no terminal to ask on").
			Next("Find a value with --search TEXT, and give it with --set KEY=VALUE or in a file with -f.")
	default:
		err = fault.Usage.New("there is no terminal to ask on").
			Next("Give the settings with --set, as in --set %s=VALUE, or in a file with -f.", append(target.SettingNames(), "KEY")[0])
	}
	if err != nil {
		return err
	}
	return a.changeAddons(ctx, change, opts, func(p *profile.Profile) {
		values := change.Values[target.Name]
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(values)) {
			setting, _ := target.Setting(name) // The plan has checked it.
			pairs = append(pairs, name+"="+oneLine(target.Show(p, setting, values[name])))
		}
		given, _ := change.Charts[target.Name].Apply(nil) // The plan has applied it.
		for _, row := range a.chartValueRows(ctx, target, p, given.Has) {
			pairs = append(pairs, row[0]+"="+row[1])
		}
		switch {
		case len(pairs) > maxPairsShown || len(pairs) == 0 && opts.resetValues:
			a.ui.Success("Reconfigured %s.", target.Name)
		case len(pairs) == 0:
			a.ui.Success("The settings of %s are unchanged.", target.Name)
		default:
			a.ui.Success("%s now runs with %s", target.Name, strings.Join(pairs, " "))
		}
	})
}

func (a *app) chooseAddon(cat *addon.Catalog, args []string) (*addon.Addon, error) {
	if len(args) > 0 {
		return cat.Get(beforeValue(args[0]))
	}
	if !a.interactive() {
		return nil, fault.Usage.New("an argument is missing").Next("Usage: dozekube addons configure NAME --set KEY=VALUE")
	}
	if _, err := profile.Load(a.dirs, a.profileName); err != nil {
		return nil, err
	}
	var names []string
	for _, candidate := range cat.All() {
		if isConfigurable(candidate) {
			names = append(names, candidate.Name)
		}
	}
	name, err := a.prompter().Select(i18n.T("Which addon?"), "", names, "")
	if err != nil {
		return nil, err
	}
	return cat.Get(name)
}

// readSettings reads the files in order and then the flags, so that the last word wins.
func (a *app) readSettings(addons []*addon.Addon, opts addonOptions, change *manager.Change) error {
	if opts.resetValues {
		if err := change.ResetCharts(addons); err != nil {
			return err
		}
	}
	if len(opts.files) > 0 && len(addons) > 1 {
		return fault.Usage.New("%s could be meant for more than one of these addons", "--file").Next("Enable them one at a time.")
	}
	for _, name := range opts.files {
		var (
			text []byte
			err  error
		)
		if name == "-" {
			name = "stdin"
			text, err = textfile.Decode(name, a.stdin)
		} else {
			text, err = textfile.Read(name)
		}
		if err != nil {
			return err
		}
		if err := change.AddFile(addons[0], name, text); err != nil {
			return err
		}
	}
	if err := change.AddChartValues("--set-json", addons, opts.setJSON, chart.ParseSetJSON); err != nil {
		return err
	}
	if err := change.AddSettings(addons, opts.set); err != nil {
		return err
	}
	if err := change.AddChartValues("--set-string", addons, opts.setString, chart.ParseSetString); err != nil {
		return err
	}
	return change.AddChartValues("--set-file", addons, opts.setFile, chart.ParseSetFile)
}

// askSettings holds no lock, so a question left open blocks no other command.
// Only the answers that differ go into the change.
func (a *app) askSettings(ctx context.Context, target *addon.Addon, dryRun bool, change *manager.Change) error {
	p, err := profile.Load(a.dirs, a.profileName)
	if err != nil {
		return err
	}
	if target.Enabled(p) && !dryRun {
		// Nobody should answer questions only to be refused.
		if err := a.target().RefuseIfPaused(ctx); err != nil {
			return err
		}
	}
	if len(target.Settings) == 0 {
		return a.askChartValues(ctx, target, p, change)
	}
	answers := map[string]profile.Value{}
	for _, s := range target.Settings {
		current, valid := currentSetting(target, s, p)
		if answers[s.Name] = current; valid && !s.HasEffect(answers) {
			continue
		}
		answer, err := a.askSetting(s, current, target.AsksUnseen(p, s))
		if err != nil {
			return err
		}
		if answers[s.Name] = answer; !valid || s.Format(answer) != s.Format(current) {
			change.Set(target.Name, s.Name, answer)
		}
	}
	return nil
}

// currentSetting gives the default in place of a saved value that is no longer valid.
func currentSetting(target *addon.Addon, s *addon.Setting, p *profile.Profile) (_ profile.Value, valid bool) {
	saved, ok := p.Addons[target.Name].Values[s.Name]
	if !ok {
		return s.Default, true
	}
	if checked, err := s.Check(saved); err == nil {
		return checked, true
	}
	return s.Default, false
}

// askMissingSettings asks for the required settings that have no value yet.
func (a *app) askMissingSettings(addons []*addon.Addon, change *manager.Change) error {
	p, err := profile.Load(a.dirs, a.profileName)
	if err != nil {
		return err
	}
	for _, target := range addons {
		for _, s := range target.Missing(p) {
			if _, given := change.Values[target.Name][s.Name]; given {
				continue
			}
			answer, err := a.askSetting(s, s.Default, target.AsksUnseen(p, s))
			if err != nil {
				return err
			}
			change.Set(target.Name, s.Name, answer)
		}
	}
	return nil
}

// askSetting picks the kind of prompt from the setting's type. An empty answer keeps current.
func (a *app) askSetting(s *addon.Setting, current profile.Value, secret bool) (profile.Value, error) {
	ask, help, shown := a.prompter(), i18n.Lookup(s.Description), s.Offer(current)
	if s.Recommended != "" {
		help = strings.TrimSpace(help + " " + i18n.T("Recommended: %s", s.Recommended))
	}
	message := s.Name + ":"
	parse := func(text string) (profile.Value, error) {
		answer := current
		// Not every value survives being shown and read back, as a list element with a line break does not.
		if text != "" && text != shown {
			var err error
			if answer, err = s.Parse(text); err != nil {
				return answer, err
			}
		}
		if s.Required && s.Format(answer) == "" {
			return answer, fault.BadValue.New("%s needs a value", s.Name)
		}
		return answer, nil
	}
	validate := func(text string) error {
		_, err := parse(text)
		return err
	}
	var (
		text string
		err  error
	)
	switch {
	case secret:
		if shown != "" {
			message = i18n.T("%s (Enter keeps the current one):", s.Name)
		}
		text, err = ask.Secret(message, help, validate)
	case s.Type == addon.TypeEnum:
		text, err = ask.Select(message, help, s.Values, shown)
	case s.Type == addon.TypeBool:
		var yes bool
		yes, err = ask.Confirm(s.Name, help, shown == "true")
		text = strconv.FormatBool(yes)
	default:
		text, err = ask.Input(message, help, shown, validate)
	}
	if err != nil {
		return profile.Value{}, err
	}
	return parse(text)
}
