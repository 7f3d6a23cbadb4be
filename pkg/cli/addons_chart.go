package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/helm"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/addon/source"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// maxQuestions is how many of a chart's values are asked for in a row. Of more, the user picks.
const maxQuestions = 12

func newAddonsPostRenderCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               helm.PostRenderCommand,
		Short:             i18n.T("Label a chart's objects for Helm"),
		Hidden:            true,
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		// The command that has run Helm has read the user's settings, and its flags may have overruled them.
		Annotations: map[string]string{standalone: ""},
		RunE:        func(*cobra.Command, []string) error { return helm.PostRender(a.stdin, a.stdout) },
	}
}

func (a *app) chartOf(ctx context.Context, target *addon.Addon) (*chart.Archive, error) {
	return helm.New(a.dirs, a.ui, a.offline).ChartOf(ctx, target)
}

// localChart downloads nothing, and returns nil for a chart that is not on this machine.
func (a *app) localChart(ctx context.Context, target *addon.Addon) *chart.Archive {
	archive, _ := helm.New(a.dirs, a.ui, true).ChartOf(ctx, target)
	return archive
}

// chartValueRows lists the saved values that wanted accepts, with a mask in place of each secret.
func (a *app) chartValueRows(ctx context.Context, target *addon.Addon, p *profile.Profile, wanted func(chart.Path) bool) (rows [][]string) {
	saved, err := target.SavedChartValues(p)
	if err != nil {
		a.ui.Warn("%v", err)
	}
	if target.Chart == nil || len(saved) == 0 {
		return nil
	}
	for _, e := range target.ChartSecrets(p, a.localChart(ctx, target)).Masked(saved).Edits() {
		if wanted(e.Path) {
			rows = append(rows, []string{e.Path.String(), oneLine(chart.Format(e.Value))})
		}
	}
	return rows
}

// originRows are the facts of `addons show` on where an addon and its chart came from.
func (a *app) originRows(ctx context.Context, shown *addon.Addon) (rows [][]string) {
	origin, _ := shown.Origin() // A damaged record is reported by the commands that need it.
	if origin != nil && origin.Version != "" {
		rows = [][]string{
			{i18n.T("Source:"), helm.Address{Chart: source.Shown(origin), Repo: origin.Repo}.String()},
			{i18n.T("Version:"), origin.Version},
			{i18n.T("Digest:"), origin.Digest},
		}
	}
	if c := shown.Chart; c != nil {
		name := helm.AddressOf(c).String() + " " + c.Version
		if archive := a.localChart(ctx, shown); archive != nil && !c.IsRemote() {
			name = archive.Name + " " + archive.Version
		}
		rows = append(rows, []string{i18n.T("Chart:"), name}, []string{i18n.T("Helm release:"), c.Namespace + "/" + shown.Name})
	}
	return rows
}

func (a *app) showChartValues(ctx context.Context, shown *addon.Addon, p *profile.Profile) {
	if rows := a.chartValueRows(ctx, shown, p, func(chart.Path) bool { return true }); rows != nil {
		_, _ = fmt.Fprintln(a.stdout)
		a.ui.Table([]string{i18n.T("CHART VALUE"), i18n.T("VALUE")}, rows)
	}
}

// askChartValues asks for each value of a small schema, and else lets the user pick among all of the chart's.
// Only the answers that differ go into the change.
func (a *app) askChartValues(ctx context.Context, target *addon.Addon, p *profile.Profile, change *manager.Change) error {
	values, err := a.chartValues(ctx, target, p)
	if err != nil {
		return err
	}
	fields, described := values.archive.Keys(values.given), values.archive.Fields()
	if len(fields) == 0 {
		return fault.UnknownSetting.New("the chart of %s lists no values", target.Name).
			Next("Give the settings with --set, as in --set %s=VALUE, or in a file with -f.", "KEY")
	}
	choices := []string{i18n.T("(done)")}
	for _, f := range fields {
		choices = append(choices, f.Path.String())
	}
	ask := func(key string) error {
		f := fields[slices.Index(choices[1:], key)]
		current, secret := values.current(f)
		answer, changed, err := a.askChartValue(f, current, secret)
		if changed {
			edit := chart.Edit{Path: f.Path, Value: answer}
			values.given = values.given.With(edit)
			change.EditChart(target.Name, edit)
		}
		return err
	}
	if len(described) > 0 && len(described) <= maxQuestions {
		for _, f := range described {
			if err := ask(f.Path.String()); err != nil {
				return err
			}
		}
		return nil
	}
	for {
		choice, err := a.prompter().Select(i18n.T("Which value? Type to filter."), "", choices, choices[0])
		if err != nil || choice == choices[0] {
			return err
		}
		if err := ask(choice); err != nil {
			return err
		}
	}
}

// askChartValue picks the kind of prompt from the value's type. An empty answer keeps current.
func (a *app) askChartValue(f chart.Field, current any, secret bool) (answer any, changed bool, err error) {
	ask, name, help := a.prompter(), f.Path.String(), strings.Join(strings.Fields(f.Description), " ")
	var shown, text string
	if current != nil {
		shown = chart.Format(current)
	}
	if _, isText := current.(string); isText && strings.ContainsFunc(shown, unicode.IsControl) {
		// A prompt is one line, on which a quoted text can have its line breaks.
		shown, f.Type = strconv.Quote(shown), chart.Any
	}
	validate := func(text string) (err error) {
		if text != "" && text != shown {
			_, err = f.Parse(text)
		}
		return err
	}
	switch {
	case len(f.Choices) > 0:
		var choices []string
		for _, choice := range f.Choices {
			choices = append(choices, chart.Format(choice))
		}
		if !slices.Contains(choices, shown) {
			shown = i18n.T("(leave as it is)")
			choices = slices.Insert(choices, 0, shown)
		}
		text, err = ask.Select(name+":", help, choices, shown)
	case f.Type == chart.Boolean:
		var yes bool
		shown = cmp.Or(shown, "false")
		yes, err = ask.Confirm(name, help, shown == "true")
		text = strconv.FormatBool(yes)
	case secret && shown != "":
		text, err = ask.Secret(i18n.T("%s (Enter keeps the current one):", name), help, validate)
	case secret:
		text, err = ask.Secret(name+":", help, validate)
	default:
		text, err = ask.Input(name+":", help, shown, validate)
	}
	if err != nil || text == "" || text == shown {
		return nil, false, err
	}
	answer, err = f.Parse(text)
	return answer, err == nil, err
}
