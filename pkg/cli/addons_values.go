package cli

import (
	"context"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// chartValues are the values of an addon's chart as they stand in a profile.
type chartValues struct {
	archive *chart.Archive
	secrets chart.Secrets
	// given are those that the addon and the user have set.
	given chart.Values
}

func (a *app) chartValues(ctx context.Context, target *addon.Addon, p *profile.Profile) (*chartValues, error) {
	archive, err := a.chartOf(ctx, target)
	if err != nil {
		return nil, err
	}
	given, err := target.RenderChartValues(p)
	return &chartValues{archive, target.ChartSecrets(p, archive), given}, err
}

// current returns the value of a key, and whether it must stay out of sight.
func (v *chartValues) current(f chart.Field) (value any, secret bool) {
	if value = f.Default; v.given.Has(f.Path) {
		value = v.given.At(f.Path)
	}
	edit := chart.Edit{Path: f.Path, Value: value}
	return value, v.secrets.Has(edit) || v.secrets.In(chart.Values{}.With(edit)) != nil
}

// searchChartValues lists the values whose keys hold a text, in any letter case.
func (a *app) searchChartValues(ctx context.Context, target *addon.Addon, text string) error {
	if target.Chart == nil {
		return fault.Usage.New("%s is for an addon with a Helm chart", "--search").Next("See its settings with: dozekube addons show %s", target.Name)
	}
	p, err := a.addonProfile()
	if err != nil {
		return err
	}
	values, err := a.chartValues(ctx, target, p)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, f := range values.archive.Keys(values.given) {
		if !strings.Contains(strings.ToLower(f.Path.String()), strings.ToLower(text)) {
			continue
		}
		value, secret := values.current(f)
		shown := oneLine(chart.Format(value))
		if secret && value != nil && value != "" {
			shown = redact.Mask
		}
		rows = append(rows, []string{f.Path.String(), shown, strings.Join(strings.Fields(f.Description), " ")})
	}
	if rows == nil {
		return fault.UnknownSetting.New("the chart of %s has no value with %q in its key", target.Name, text).Next("Search for a shorter text.")
	}
	a.ui.Table([]string{i18n.T("CHART VALUE"), i18n.T("VALUE"), i18n.T("DESCRIPTION")}, rows)
	return nil
}
