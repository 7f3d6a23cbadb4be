package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/apply"
	"github.com/dozekube/dozekube/pkg/internal/addon/chart"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/redact"
	"github.com/dozekube/dozekube/pkg/internal/base/ui"
	"github.com/dozekube/dozekube/pkg/internal/cluster/addons"
	"github.com/dozekube/dozekube/pkg/internal/host/tunnel"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// addonProfile reads the profile for a command that only shows things. Before the
// first cluster exists it stands in an empty one, so that the addons can be browsed.
func (a *app) addonProfile() (*profile.Profile, error) {
	p, err := profile.Load(a.dirs, a.profileName)
	if fault.Is(err, fault.NoProfile) {
		a.ui.Info("There is no cluster %s yet. This is what a new one would have.", a.profileName)
		return &profile.Profile{Name: a.profileName}, nil
	}
	return p, err
}

// addonListing is one entry of `addons list -o json`. Fields are only ever added.
type addonListing struct {
	Profile string
	Status  manager.State
	// Digest names the profile's own version of an added addon.
	Digest string `json:",omitempty"`
	// Edited says that the user has changed the addon in the cluster, and Edits says where.
	Edited bool         `json:",omitempty"`
	Edits  []apply.Edit `json:",omitempty"`
}

func newAddonListing(p *profile.Profile, name string, state manager.State, edits []apply.Edit) addonListing {
	return addonListing{Profile: p.Name, Status: state, Digest: p.Addons[name].Digest, Edited: len(edits) > 0, Edits: edits}
}

// addonDetails is the output of `addons show -o json`, with a mask in place of each secret. Fields are only ever added.
type addonDetails struct {
	Name string
	addonListing
	Reason                   string            `json:",omitempty"`
	Settings, Values, Images map[string]string `json:",omitempty"`
}

func newAddonsListCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             i18n.T("List the addons and whether each is on"),
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Collecting its few megabytes would be a fifth of the command's work.
		defer debug.SetGCPercent(debug.SetGCPercent(400))
		p, err := a.addonProfile()
		if err != nil {
			return err
		}
		cat := a.target().Catalog()
		listings := map[string]addonListing{}
		var rows, troubles [][]string
		names := manager.Names(cat, p)
		edited := a.addonEdits(cmd.Context(), p, names...)
		for _, name := range names {
			state, reason := manager.StateOf(cat, p, name)
			listings[name] = newAddonListing(p, name, state, edited.ByAddon[name])
			description := ""
			if found, err := cat.Get(name); err == nil {
				description = i18n.Lookup(found.Description)
			}
			rows = append(rows, []string{name, stateCell(state, edited.ByAddon[name]), description})
			if reason != "" {
				troubles = append(troubles, []string{name, reason})
			}
		}
		if output.JSON {
			return a.ui.JSON(listings)
		}
		a.ui.Table([]string{i18n.T("NAME"), i18n.T("STATUS"), i18n.T("DESCRIPTION")}, rows)
		a.showEdits(edited, maxListedEdits)
		for _, trouble := range troubles {
			a.ui.Warn("%s: %s", trouble[0], trouble[1])
		}
		a.tellOfOtherVersions(cat, p, cat.Added()...)
		return nil
	}
	return cmd
}

func newAddonsShowCmd(a *app) *cobra.Command {
	var output *outputFormat
	cmd := &cobra.Command{
		Use:               "show NAME",
		Short:             i18n.T("Show an addon's status, settings and images"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeOneAddon(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			cat := a.target().Catalog()
			shown, err := cat.Get(args[0])
			if err != nil {
				return err
			}
			p, err := a.addonProfile()
			if err != nil {
				return err
			}
			return abandonable(cmd.Context(), func() error {
				edited := a.addonEdits(cmd.Context(), p, shown.Name)
				if output.JSON {
					return a.ui.JSON(a.detailsOf(cmd.Context(), cat, shown, p, edited.ByAddon[shown.Name]))
				}
				a.showAddon(cmd.Context(), cat, shown, p, edited.ByAddon[shown.Name])
				a.showEdits(edited, math.MaxInt)
				a.tellOfOtherVersions(cat, p, shown.Name)
				return nil
			})
		},
	}
	output = outputFlag(cmd)
	return cmd
}

func (a *app) detailsOf(ctx context.Context, cat *addon.Catalog, shown *addon.Addon, p *profile.Profile, edits []apply.Edit) addonDetails {
	state, reason := manager.StateOf(cat, p, shown.Name)
	details := addonDetails{
		Name: shown.Name, addonListing: newAddonListing(p, shown.Name, state, edits), Reason: redact.Text(reason),
		Settings: map[string]string{}, Values: map[string]string{}, Images: shown.ImageRefs(p),
	}
	for _, s := range shown.Settings {
		details.Settings[s.Name] = shown.Show(p, s, shown.Value(p, s))
	}
	for _, row := range a.chartValueRows(ctx, shown, p, func(chart.Path) bool { return true }) {
		details.Values[row[0]] = row[1]
	}
	return details
}

func (a *app) showAddon(ctx context.Context, cat *addon.Catalog, shown *addon.Addon, p *profile.Profile, edits []apply.Edit) {
	state, reason := manager.StateOf(cat, p, shown.Name)
	var urls []string
	for _, route := range tunnel.Published(p, shown) {
		urls = append(urls, route.URL())
	}
	facts := [][]string{
		{i18n.T("Name:"), shown.Name},
		{i18n.T("Description:"), i18n.Lookup(shown.Description)},
		{i18n.T("Status:"), stateCell(state, edits)},
		{i18n.T("Reason:"), strings.Join(strings.Fields(redact.Text(reason)), " ")},
		{i18n.T("Folder:"), addonFolder(cat, shown)},
		{i18n.T("Requires:"), strings.Join(shown.Requires, ", ")},
		{i18n.T("Conflicts with:"), strings.Join(shown.Conflicts, ", ")},
		{"URL:", strings.Join(urls, " ")},
	}
	facts = append(facts, a.originRows(ctx, shown)...)
	a.ui.Table(nil, slices.DeleteFunc(facts, func(row []string) bool { return row[1] == "" }))

	var settings [][]string
	for _, s := range shown.Settings {
		settings = append(settings, []string{s.Name, settingType(s), settingCell(shown.Show(p, s, shown.Value(p, s))), settingCell(shown.Show(nil, s, s.Default)), i18n.Lookup(s.Description)})
	}
	if len(settings) > 0 {
		_, _ = fmt.Fprintln(a.stdout)
		a.ui.Table([]string{i18n.T("SETTING"), i18n.T("TYPE"), i18n.T("VALUE"), i18n.T("DEFAULT"), i18n.T("DESCRIPTION")}, settings)
	}
	a.showChartValues(ctx, shown, p)
	if len(shown.Images) > 0 {
		_, _ = fmt.Fprintln(a.stdout)
		printAddonImages(a.ui, shown, p, nil)
	}
}

func settingType(s *addon.Setting) string {
	text := string(cmp.Or(s.Items, s.Type))
	switch {
	case len(s.Values) > 0:
		text = strings.Join(s.Values, "|")
	case s.Min != "" || s.Max != "":
		text += " " + s.Min + ".." + s.Max
	}
	if s.Type == addon.TypeList {
		return string(s.Type) + "(" + text + ")"
	}
	return text
}

func settingCell(text string) string {
	if text != "" {
		return oneLine(text)
	}
	return "-"
}

// oneLine quotes text that would not show as it is.
func oneLine(text string) string {
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func newAddonsImagesCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "images NAME",
		Short:             i18n.T("List an addon's images, with their keys for --images"),
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeOneAddon(func(a *addon.Addon) bool { return len(a.Images) > 0 || a.Chart != nil || !a.BuiltIn }),
		RunE: func(cmd *cobra.Command, args []string) error {
			shown, err := a.target().Catalog().Get(args[0])
			if err != nil {
				return err
			}
			p, err := a.addonProfile()
			if err != nil {
				return err
			}
			others, err := addons.OtherImages(cmd.Context(), a.target(), shown, p)
			if err != nil {
				return err
			}
			if len(shown.Images)+len(others) == 0 {
				a.ui.Info("%s uses no images.", shown.Name)
				return nil
			}
			printAddonImages(a.ui, shown, p, others)
			return nil
		},
	}
}

// printAddonImages gives the others no key, as they are changed through a chart's values or in the addon's files.
func printAddonImages(u *ui.UI, shown *addon.Addon, p *profile.Profile, others []string) {
	refs := shown.ImageRefs(p)
	var rows [][]string
	for _, key := range slices.Sorted(maps.Keys(refs)) {
		rows = append(rows, []string{key, refs[key], shown.Images[key]})
	}
	for _, ref := range others {
		rows = append(rows, []string{"-", ref, "-"})
	}
	u.Table([]string{i18n.T("KEY"), i18n.T("IMAGE"), i18n.T("DEFAULT")}, rows)
}
